package memory

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// maxLineBytes holds the largest item with its text escaped as ASCII.
const maxLineBytes = 4 * events.MaxValueBytes

// eachLine visits the lines of a file that are not blank, as UTF-8.
func eachLine(ctx context.Context, file io.Reader, visit func(number int, line []byte) error) error {
	err := scanLines(ctx, file, visit)
	if errors.Is(err, charset.ErrInvalidUTF16) {
		return refusal.WrongCall("%w", err)
	}
	return err
}

func scanLines(ctx context.Context, file io.Reader, visit func(number int, line []byte) error) error {
	lines := bufio.NewScanner(charset.NewReader(file))
	lines.Buffer(nil, maxLineBytes)
	lines.Split(splitLines)
	number := 1
	for ; lines.Scan(); number++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		// Files that were joined have a byte order mark at each seam.
		line := bytes.TrimSpace(charset.TrimMark(lines.Bytes()))
		if len(line) == 0 {
			continue
		}
		if err := visit(number, line); err != nil {
			return fmt.Errorf("line %d: %w", number, cmp.Or(lines.Err(), err))
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return refusal.WrongCall("line %d: the item is over the limit of %d MiB; split it",
			number, events.MaxValueBytes>>20)
	case err != nil:
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

// splitLines ends a line at LF, CRLF or CR.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		end = len(data)
	}
	// The last byte before end may be the first half of a CRLF.
	if cr := bytes.IndexByte(data[:max(end-1, 0)], '\r'); cr >= 0 {
		return cr + 1, data[:cr], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// put is what a line asks for.
type put struct {
	namespace Namespace
	key       string
	value     any
	options   PutOptions
}

func (l *loader) parseLine(line []byte) (*draft, error) {
	var parsed any
	err := events.Unmarshal(line, &parsed)
	switch {
	case line[0] == '[' && (len(line) == 1 || bytes.HasPrefix(bytes.TrimSpace(line[1:]), []byte("{"))):
		return nil, refusal.WrongCall("a JSON array begins here, and JSON Lines has one object on each line; " +
			"convert the file, as with jq -c '.[]'")
	case string(line) == "{":
		return nil, refusal.WrongCall("this object goes on over several lines, and JSON Lines has each on one; " +
			"convert the file, as with jq -c '.'")
	case err != nil:
		return nil, refusal.WrongCall("want one JSON object on each line: %w", err)
	}
	fields, ok := parsed.(map[string]any)
	if !ok {
		return nil, refusal.WrongCall("want one JSON object on each line, not %s", events.Kind(parsed))
	}
	p := put{namespace: l.options.Namespace, options: PutOptions{Writer: l.options.Writer}}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := p.set(name, fields[name]); err != nil {
			return nil, refusal.WrongCall("%.40q: %w", name, err)
		}
	}
	if _, ok := fields["value"]; !ok {
		return nil, refusal.WrongCall(`an item needs a "value"`)
	}
	p.options.Model = cmp.Or(p.options.Model, l.options.Model)
	return l.memory.draftPut(p.namespace, p.key, p.value, p.options)
}

func (p *put) set(name string, value any) (err error) {
	if value == nil {
		return nil
	}
	switch name {
	case "namespace":
		p.namespace, err = NamespaceOf(value)
	case "key":
		p.key, err = stringOf(value)
	case "value":
		p.value, err = value, events.CheckValue(value)
	case "text":
		p.options.Text, err = stringOf(value)
	case "vector":
		p.options.Vector, err = VectorOf(value)
	case "model":
		p.options.Model, err = stringOf(value)
	case "ttl":
		p.options.TTL, err = clock.DurationOf(events.Rounded(value))
	case "revision", "score", "created_at", "updated_at", "expires_at", "writer":
		// An item as a get or a search printed it can be loaded again.
	default:
		err = errors.New("unknown field; a line has namespace, key, value, text, vector, model and ttl")
	}
	return err
}

func stringOf(value any) (string, error) {
	text, ok := value.(string)
	if !ok {
		return "", fmt.Errorf("want a string, not %s", events.Kind(value))
	}
	return text, nil
}
