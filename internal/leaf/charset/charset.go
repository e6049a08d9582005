// Package charset reads text as people really save it: in UTF-8, or in the UTF-16
// that a redirect on Windows may write, with or without a byte order mark.
package charset

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const mark = "\uFEFF"

// TrimMark drops the byte order mark from UTF-8.
func TrimMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte(mark)) }

// Decode returns the text without its byte order mark, and names its encoding. If
// data is not valid in that, it returns the text before the fault.
func Decode(data []byte) (text, encoding string, valid bool) {
	if order := utf16Order(data); order != nil {
		text, valid = decodeUTF16(data, order)
		return strings.TrimPrefix(text, mark), "UTF-16", valid
	}
	text, valid = decodeUTF8(TrimMark(data))
	return text, "UTF-8", valid
}

// NewReader gives a stream as UTF-8 without a byte order mark. It leaves invalid
// UTF-8 for a parser to refuse.
func NewReader(in io.Reader) io.Reader {
	buffered := bufio.NewReader(in)
	start, err := buffered.Peek(2)
	if err != nil {
		return io.MultiReader(bytes.NewReader(start), failedReader{err})
	}
	var unmarked transform.Transformer = transform.Nop
	switch utf16Order(start) {
	case binary.LittleEndian:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case binary.BigEndian:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(buffered, unicode.BOMOverride(unmarked))
}

// failedReader repeats the error that Peek took from a stream.
type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// utf16Order is nil for UTF-8. It follows YAML's rule: a byte order mark, or else
// the zero half of a first character that is ASCII.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0:
		return binary.BigEndian
	}
	return nil
}

func decodeUTF8(data []byte) (string, bool) {
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			return string(data[:at]), false
		}
		at += size
	}
	return string(data), true
}

func decodeUTF16(data []byte, order binary.ByteOrder) (string, bool) {
	var text strings.Builder
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); r == utf8.RuneError {
				break
			}
			data = data[2:]
		}
		text.WriteRune(r)
	}
	return text.String(), len(data) == 0
}
