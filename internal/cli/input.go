package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// maxInputBytes leaves a value room for escapes and indentation, and stops an endless input.
const maxInputBytes = 8 * events.MaxValueBytes

var errInputTooLarge = fmt.Errorf("it is larger than the limit of %d MiB for one value", events.MaxValueBytes>>20)

// Value reads a string flag that holds JSON. It is absent if the flag was not given.
func (a *App) Value(cmd *cobra.Command, name string) (events.Optional, error) {
	flag := cmd.Flag(name)
	if !flag.Changed {
		return events.Optional{}, nil
	}
	value, err := a.ReadJSON(cmd.Context(), "--"+name, flag.Value.String())
	return events.Some(value), err
}

// Object is [App.Value] for a JSON object. It is nil if the flag was not given.
func (a *App) Object(cmd *cobra.Command, name string) (map[string]any, error) {
	given, err := a.Value(cmd, name)
	if err != nil || !given.Present {
		return nil, err
	}
	object, ok := given.Value.(map[string]any)
	if !ok {
		return nil, refusal.WrongCall(`--%s: want a JSON object, such as {"name": "value"}, got %s`, name, events.Kind(given.Value))
	}
	return object, nil
}

// ReadJSON parses what [App.ReadText] reads.
func (a *App) ReadJSON(ctx context.Context, what, argument string) (any, error) {
	text, err := a.ReadText(ctx, what, argument)
	if err != nil {
		return nil, err
	}
	if len(text) > events.MaxValueBytes && leastSize(text) > events.MaxValueBytes { // decoding it could take 50 times as much
		return nil, refusal.WrongCall("%s: %w", sourceOf(what, argument), errInputTooLarge)
	}
	value, err := events.ParseValue([]byte(text))
	if err != nil {
		return nil, refusal.WrongCall("%s%s", sourceOf(what, argument), explainJSON(text, err))
	}
	return value, nil
}

// leastSize is a lower bound on the [events.Size] of the value in a JSON text. It counts
// no white space, and a byte for each escape and for each number or literal.
func leastSize(text string) (size int) {
	quoted, inWord := false, false
	for at := 0; at < len(text); at++ {
		c, wasWord := text[at], inWord
		inWord = false
		switch {
		case quoted && c == '\\' && strings.HasPrefix(text[at+1:], "u"):
			at += len("u0000")
		case quoted && c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case quoted, c == ',', c == ':', c == '[', c == ']', c == '{', c == '}':
		case c <= ' ':
			continue
		default:
			if inWord = true; wasWord {
				continue
			}
		}
		size++
	}
	return size
}

// ReadText returns an argument that is text, @file, or - for standard input.
// What is the flag or argument, for messages. Errors are wrong calls.
func (a *App) ReadText(ctx context.Context, what, argument string) (string, error) {
	data := []byte(argument)
	if path, isFile := strings.CutPrefix(argument, "@"); isFile || argument == "-" {
		var err error
		if data, err = a.readAll(ctx, what, path); err != nil {
			return "", err
		}
	}
	text, encoding, valid := charset.Decode(data)
	if !valid {
		return "", refusal.WrongCall("%s%s: the text is not valid %s here; save it as UTF-8", sourceOf(what, argument), placeOf(text, len(text)), encoding)
	}
	return text, nil
}

// OpenInput opens a file, or standard input for "-". Errors are wrong calls.
// A read that waits for a terminal or a pipe ends with the command's context.
func (a *App) OpenInput(what, path string) (io.ReadCloser, error) {
	return a.openInput(cmp.Or(a.Root.Context(), context.Background()), what, path)
}

func (a *App) openInput(ctx context.Context, what, path string) (io.ReadCloser, error) {
	if path == "-" {
		if a.stdinUser != "" {
			return nil, refusal.WrongCall("%s and %s both read standard input; give one of them as @file", a.stdinUser, what)
		}
		a.stdinUser = what
		return interruptible(ctx, io.NopCloser(a.Stdin)), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(what, path, err)
	}
	switch info, err := file.Stat(); {
	case err == nil && info.IsDir():
		_ = file.Close()
		return nil, unreadable(what, path, errors.New("it is a directory"))
	case err == nil && info.Mode().IsRegular():
		return file, nil
	}
	return interruptible(ctx, file), nil
}

// interruptible reads on a goroutine of its own, which the end of ctx leaves behind.
func interruptible(ctx context.Context, input io.ReadCloser) io.ReadCloser {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer input.Close()
		defer stop()
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	return reader
}

func unreadable(what, path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return refusal.WrongCall("%s: cannot read %q: %w", what, path, err)
}

func (a *App) readAll(ctx context.Context, what, path string) ([]byte, error) {
	input, err := a.openInput(ctx, what, path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	switch data, err := io.ReadAll(io.LimitReader(input, maxInputBytes+1)); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, unreadable(what, path, err)
	case len(data) > maxInputBytes:
		return nil, unreadable(what, path, errInputTooLarge)
	default:
		return data, nil
	}
}

func sourceOf(what, argument string) string {
	if path, isFile := strings.CutPrefix(argument, "@"); isFile {
		return what + ": " + path
	}
	return what
}

// placeOf gives ":line:column" for a byte offset, as an editor counts them.
func placeOf(text string, offset int) string {
	before := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text[:min(offset, len(text))])
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf(":%d:%d", 1+strings.Count(before, "\n"), 1+utf8.RuneCountInString(line))
}

// explainJSON gives the place and the cause of a fault, and the likely fix.
func explainJSON(text string, err error) string {
	trimmed := strings.TrimSpace(text)
	if trimmed == "" {
		return ": it is empty; want JSON, @file, or - for standard input"
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
			err = semantic.Err
		}
		return ": " + err.Error()
	}
	offset := min(int(syntax.ByteOffset), len(text))
	cause, fix := syntax.Err.Error(), ""
	switch rest := strings.TrimSpace(text[offset:]); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		cause = "it ends too soon"
	case errors.Is(err, jsontext.ErrDuplicateName):
		cause = fmt.Sprintf("the key %q is given twice", syntax.JSONPointer.LastToken())
	case strings.HasPrefix(rest, "'"):
		fix = "; JSON has double quotes"
	case strings.HasPrefix(rest, "/"), strings.HasPrefix(rest, "#"):
		fix = "; JSON has no comments"
	case strings.HasPrefix(rest, "True"), strings.HasPrefix(rest, "False"), strings.HasPrefix(rest, "None"):
		fix = "; write true, false or null"
	case isFile(trimmed):
		fix = "; to read that file, write @" + trimmed
	case !strings.ContainsAny(trimmed, `"{[`):
		fix = "; a text needs double quotes, as in " + ShellQuote(`"`+clip(trimmed, 40)+`"`)
	case !strings.Contains(trimmed, `"`) && strings.Contains(trimmed, ":"):
		fix = `; if the shell took the double quotes, put single ones around it all, as in '{"a": 1}'`
	}
	return fmt.Sprintf("%s: not JSON: %s%s", placeOf(text, offset), cause, fix)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
