package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// The layouts of an export. Readers refuse a later one.
const (
	threadFormat    = 1
	selectionFormat = 2
)

// The kinds of line in an export.
const (
	lineHeader     = "export"
	lineThread     = "thread" // the events that follow are this thread's
	lineDefinition = "definition"
	lineWrite      = "write"
	lineManifest   = "manifest" // in a selection, it ends a thread and its subgraphs
	lineTrailer    = "end"
	// Any other is a record, under its own type.
	lineUnreadable = "record"
)

// line is one line of an export.
type line struct {
	Type    string           `json:"type"`
	Format  int              `json:"v,omitzero"`
	Thread  string           `json:"thread,omitzero"`
	Version string           `json:"version,omitzero"`
	Time    events.Time      `json:"time,omitzero"`
	Digest  events.Digest    `json:"digest,omitzero"`
	Threads []exportedThread `json:"threads,omitzero"`

	Selection *views.Selection `json:"selection,omitzero"`
	Count     int              `json:"count,omitzero"` // of a selection's manifests

	// The stored bytes are in one of these, or are empty.
	Data   jsontext.Value `json:"data,omitzero"`
	Text   string         `json:"text,omitzero"`
	Base64 []byte         `json:"base64,omitzero"`
}

// exportedThread is what the trailer says of a thread.
type exportedThread struct {
	Thread string        `json:"thread"`
	Events int           `json:"events"`
	Head   events.Digest `json:"head"`
	Proof  string        `json:"proof,omitzero"` // of its last sealed head
}

// Export writes a thread, its subgraphs and their definitions as JSON Lines,
// and returns the thread's head. After an error the output has no trailer.
func Export(ctx context.Context, log *views.Log, prover Prover, w io.Writer, thread string) (events.Digest, error) {
	if _, err := log.Reader().Header(ctx, thread); err != nil {
		return "", err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	e := &exporter{log: log, prover: prover, out: out, definitions: out, defined: map[string]bool{}}
	if err := writeLine(out, line{Type: lineHeader, Format: threadFormat, Thread: thread}, nil); err != nil {
		return "", err
	}
	if err := e.family(ctx, thread, lineTrailer); err != nil {
		return "", err
	}
	return e.exported[0].Head, out.Flush()
}

// Exported counts a selection's threads, without their subgraphs.
type Exported struct {
	Threads int
	Deleted int // which are left out
}

// ExportSelection is [Export] for each thread of a selection, in the order of their IDs, as one file.
func ExportSelection(
	ctx context.Context, log *views.Log, prover Prover, w io.Writer, selection views.Selection,
) (*Exported, error) {
	if err := selection.Check(); err != nil {
		return nil, err
	}
	selected, err := log.Select(ctx, selection)
	if err != nil {
		return nil, err
	}
	if len(selected.Unreadable) > 0 {
		return nil, fmt.Errorf("a thread may belong to the selection, and cannot be read: %w", selected.Unreadable[0])
	}
	out := bufio.NewWriterSize(w, 64<<10)
	if err := writeLine(out, line{Type: lineHeader, Format: selectionFormat, Selection: &selection}, nil); err != nil {
		return nil, err
	}
	var held bytes.Buffer // a family, until it is known to be whole
	e := &exporter{log: log, prover: prover, out: &held, definitions: out, defined: map[string]bool{}}
	count := &Exported{Deleted: len(selected.Deleted)}
	for _, thread := range selected.Threads {
		matches, err := selection.Matches(ctx, thread)
		if err != nil {
			return nil, err
		}
		if !matches {
			continue
		}
		held.Reset()
		err = e.family(ctx, thread, lineManifest)
		if errors.Is(err, history.ErrNoThread) || errors.Is(err, errDeletedMeanwhile) {
			if _, gone := log.Reader().Header(ctx, thread); errors.Is(gone, history.ErrNoThread) {
				count.Deleted++
				continue
			}
		}
		if err == nil {
			_, err = held.WriteTo(out)
		}
		if err != nil {
			return nil, err
		}
		count.Threads++
	}
	if err := writeLine(out, line{Type: lineTrailer, Count: count.Threads}, nil); err != nil {
		return nil, err
	}
	return count, out.Flush()
}

type exporter struct {
	log              *views.Log
	prover           Prover
	out, definitions io.Writer
	defined          map[string]bool
	exported         []exportedThread // of the present family
}

var errDeletedMeanwhile = errors.New("it was deleted meanwhile")

// family writes a thread and its subgraphs, and lists them in a line of the type last.
func (e *exporter) family(ctx context.Context, thread, last string) error {
	e.exported = nil
	for waiting := []string{thread}; len(waiting) > 0; {
		children, err := e.thread(ctx, waiting[0])
		if err != nil {
			return fmt.Errorf("exporting the thread %q: %w", waiting[0], err)
		}
		waiting = append(waiting[1:], children...)
	}
	return writeLine(e.out, line{Type: last, Threads: e.exported}, nil)
}

// thread copies events without checking them, so that damage can be handed on
// as evidence. It returns the thread's subgraphs.
func (e *exporter) thread(ctx context.Context, id string) (children []string, err error) {
	if err := writeLine(e.out, line{Type: lineThread, Thread: id}, nil); err != nil {
		return nil, err
	}
	proof, err := e.prover.Prove(ctx, id) // before the events, so that they reach its head
	if err != nil {
		return nil, err
	}
	reader, key := e.log.Reader(), events.KeyOf(id)
	stored := e.log.Source().Read(ctx, key, streams.Query{})
	if len(e.exported) == 0 { // the first thread's owner, if it has one, is not in the file
		stored = reader.WithoutOwner(key, stored)
	}
	written, outline := exportedThread{Thread: id, Proof: proof}, fold.NewOutline(reader.Definition)
	var subgraphs []fold.Subgraph
	for event, err := range history.DecodeAhead(history.Entries(key, stored)) {
		tombstone := event.Record != nil && event.Record.IsTombstone()
		switch {
		case err != nil:
			return nil, err
		case written.Events == 0 && (event.Write || tombstone):
			continue // left of an earlier thread of that ID
		case tombstone:
			return nil, errDeletedMeanwhile
		case event.Record != nil:
			if err := e.define(ctx, event.Record.Definition()); err != nil {
				return nil, err
			}
			effects, err := outline.Step(event.Decoded)
			if streams.IsTransient(err) {
				return nil, err
			}
			subgraphs = append(subgraphs, effects.Children...)
		}
		if err := e.event(event.Decoded, &written); err != nil {
			return nil, err
		}
	}
	// A deletion removes events from under a reader, and leaves it no other sign.
	if _, err := reader.Header(ctx, id); errors.Is(err, history.ErrNoThread) || streams.IsTransient(err) {
		return nil, err
	}
	e.exported = append(e.exported, written)
	return e.log.SubgraphThreads(ctx, id, subgraphs)
}

func (e *exporter) event(event events.Decoded, written *exportedThread) error {
	l := line{Type: lineWrite, Time: event.Time, Digest: event.Digest}
	written.Events++
	if !event.Write {
		l.Type, written.Head = recordLineType(event.Record), event.Digest
	}
	return writeLine(e.out, l, event.Data)
}

// recordLineType keeps a forged record from passing for another kind of line.
func recordLineType(r *events.Record) string {
	if r == nil {
		return lineUnreadable
	}
	name := string(r.Type)
	if slices.Contains([]string{lineHeader, lineThread, lineDefinition, lineWrite, lineManifest, lineTrailer}, name) {
		return lineUnreadable
	}
	return name
}

func (e *exporter) define(ctx context.Context, version string) error {
	if version == "" || e.defined[version] {
		return nil
	}
	data, err := e.log.Source().Definition(ctx, version)
	if err != nil {
		return fmt.Errorf("reading the definition %s: %w", version, err)
	}
	e.defined[version] = true
	return writeLine(e.definitions, line{Type: lineDefinition, Version: version, Digest: events.DigestOf(data)}, data)
}

// writeLine puts stored bytes in a line as they are, if they are a JSON object on one
// line. Otherwise it quotes them, or encodes what is not fit for a terminal.
func writeLine(out io.Writer, l line, stored []byte) error {
	var inline []byte
	switch {
	case !utf8.Valid(stored) || bytes.ContainsFunc(stored, drivesTerminal):
		l.Base64 = stored
	case isOneObject(stored):
		inline = stored
	default:
		l.Text = string(stored)
	}
	text, err := events.Marshal(l)
	if err != nil {
		return err
	}
	text = escapeForTerminal(text)
	if inline != nil { // an encoder would respace it
		text = append(append(append(text[:len(text)-1], `,"data":`...), inline...), '}')
	}
	_, err = out.Write(append(text, '\n'))
	return err
}

func isOneObject(data []byte) bool {
	var object map[string]any
	return bytes.HasPrefix(data, []byte("{")) && bytes.HasSuffix(data, []byte("}")) &&
		!bytes.ContainsAny(data, "\r\n") && events.Unmarshal(data, &object) == nil
}

func drivesTerminal(r rune) bool {
	if r < 0x7f {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r'
	}
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escapeForTerminal escapes what JSON allows in a string, and a terminal would obey.
func escapeForTerminal(text []byte) []byte {
	if !bytes.ContainsFunc(text, drivesTerminal) {
		return text
	}
	var safe []byte
	for _, r := range string(text) {
		if drivesTerminal(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}
