package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
)

// JSON encodes v on one line, with exact numbers and no control character.
func JSON(v any) ([]byte, error) {
	data, err := events.Marshal(v)
	return EscapeJSON(data), err
}

// EscapeJSON escapes, in encoded JSON, the control characters that JSON allows in
// a string: DEL, C1 and the like. The value stays the same.
func EscapeJSON(data []byte) []byte {
	var escaped []byte
	from := 0
	for at := 0; at < len(data); at++ {
		if c := data[at]; c != 0x7F && c != 0xC2 && c != 0xE2 { // no other byte starts one
			continue
		}
		if r, size := utf8.DecodeRune(data[at:]); drivesTerminal(r) {
			escaped = fmt.Appendf(append(escaped, data[from:at]...), `\u%04x`, r)
			from = at + size
		}
	}
	if from == 0 {
		return data
	}
	return append(escaped, data[from:]...)
}

// Print writes v to standard output as JSON: indented on a terminal, else on one line.
func (a *App) Print(v any) error { return a.print(v, IsTerminal(a.Stdout)) }

// PrintLine writes v to standard output as one line of JSON.
func (a *App) PrintLine(v any) error { return a.print(v, false) }

func (a *App) print(v any, indent bool) error {
	if !IsTerminal(a.Stdout) {
		return a.stream(v)
	}
	data, err := events.Marshal(v)
	if err == nil && indent {
		err = (*jsontext.Value)(&data).Indent(jsontext.WithIndent("  "))
	}
	if err != nil {
		return fmt.Errorf("encoding the result: %w", err)
	}
	return a.console.above(a.Stdout, string(append(EscapeJSON(data), '\n')))
}

// stream prints a line without holding it, since a result may have the size of a state.
func (a *App) stream(v any) error {
	out := escaper{bufio.NewWriter(a.Stdout)}
	if err := events.MarshalTo(out, v); err != nil {
		return cmp.Or(out.buffered.Flush(), fmt.Errorf("encoding the result: %w", err))
	}
	return cmp.Or(out.buffered.WriteByte('\n'), out.buffered.Flush())
}

// escaper applies [EscapeJSON] to what is written.
type escaper struct{ buffered *bufio.Writer }

func (e escaper) Write(data []byte) (int, error) {
	_, err := e.buffered.Write(EscapeJSON(data))
	return len(data), err
}
