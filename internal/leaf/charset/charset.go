// Package charset reads text as people really save it: in UTF-8, or with a byte
// order mark in the UTF-16 that a redirect on Windows may write.
package charset

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrInvalidUTF16 is what a reader returns at a fault in UTF-16.
var ErrInvalidUTF16 = errors.New("the text is not valid UTF-16 here; save it as UTF-8")

// TrimMark drops the byte order mark from UTF-8.
func TrimMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

// Decode returns the text without its byte order mark. If data is not valid, it
// returns the text before the fault, and names the encoding that it is not valid in.
func Decode(data []byte) (text, invalidIn string) {
	decoded, err := io.ReadAll(transform.NewReader(NewReader(bytes.NewReader(data)), encoding.UTF8Validator))
	switch {
	case errors.Is(err, ErrInvalidUTF16):
		return string(decoded), "UTF-16"
	case err != nil:
		return string(decoded), "UTF-8"
	}
	return string(decoded), ""
}

// NewReader gives a stream as UTF-8 without a byte order mark. It leaves invalid
// UTF-8 for a parser to refuse.
func NewReader(in io.Reader) io.Reader {
	return transform.NewReader(in, strict{unicode.BOMOverride(transform.Nop)})
}

// strict fails where the UTF-16 decoder would put U+FFFD in place of a fault.
type strict struct{ transform.Transformer }

func (s strict) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = s.Transformer.Transform(dst, src, atEOF)
	copied := bytes.HasSuffix(src[:read], dst[:written])
	if at := bytes.Index(dst[:written], []byte("\uFFFD")); at >= 0 && !copied {
		return at, read, ErrInvalidUTF16
	}
	return written, read, err
}
