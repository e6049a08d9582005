package events

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner reads compact JSON, as this package writes it, several times faster
// than the library. It gives up on anything else, and explains nothing: the
// caller then asks the library, which decides what is valid.
type scanner struct {
	rest   []byte
	gaveUp bool

	size int    // of the input
	head string // a copy of its beginning, which the names there share
}

func newScanner(data []byte, shared int) *scanner {
	return &scanner{rest: data, size: len(data), head: string(data[:min(len(data), shared)])}
}

func (s *scanner) giveUp() { s.rest, s.gaveUp = nil, true }

// finished reports whether all was read.
func (s *scanner) finished() bool { return !s.gaveUp && len(s.rest) == 0 }

func (s *scanner) peek() byte {
	if len(s.rest) == 0 {
		return 0
	}
	return s.rest[0]
}

// take passes over text, if that comes next.
func (s *scanner) take(text string) bool {
	if len(s.rest) < len(text) || string(s.rest[:len(text)]) != text {
		return false
	}
	s.rest = s.rest[len(text):]
	return true
}

func (s *scanner) need(text string) {
	if !s.take(text) {
		s.giveUp()
	}
}

// items calls item at each member of a list or an object.
func (s *scanner) items(open, end string, item func()) {
	if s.need(open); s.take(end) {
		return
	}
	for more := !s.gaveUp; more; more = s.take(",") {
		item()
	}
	s.need(end)
}

// bytes reads a string. The result may be part of the input.
func (s *scanner) bytes() []byte {
	quoted := s.rest
	s.need(`"`)
	if end := bytes.IndexByte(s.rest, '"'); end >= 0 && needsNoEscape(s.rest[:end]) {
		s.rest = s.rest[end+1:]
		return quoted[1 : end+1]
	}
	end := 0
	for ; end < len(s.rest) && s.rest[end] != '"'; end++ {
		if s.rest[end] == '\\' {
			end++
		}
	}
	if end < len(s.rest) {
		if text, err := jsontext.AppendUnquote(make([]byte, 0, end), quoted[:end+2]); err == nil {
			s.rest = s.rest[end+1:]
			return text
		}
	}
	s.giveUp()
	return nil
}

// needsNoEscape reports whether text is valid UTF-8 with no control character or backslash.
func needsNoEscape(text []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	rest, found := text, uint64(0)
	for ; len(rest) >= 8; rest = rest[8:] {
		// A subtraction borrows into the high bit of a byte that is less than its operand.
		word := binary.LittleEndian.Uint64(rest)
		slashes := word ^ ones*'\\'
		found |= (word-ones*' ')&^word | (slashes-ones)&^slashes
	}
	for _, c := range rest {
		if c < ' ' || c == '\\' {
			return false
		}
	}
	return found&highs == 0 && utf8.Valid(text)
}

func (s *scanner) text() string { return string(s.bytes()) }

// name is text for an event's own fields. It saves a copy, and keeps the head alive.
func (s *scanner) name() string {
	start := s.size - len(s.rest) + 1
	text := s.bytes()
	if end := s.size - len(s.rest) - 1; end <= len(s.head) && end-start == len(text) && !s.gaveUp {
		return s.head[start:end]
	}
	return string(text)
}

// whole reads an integer that is short enough to fit, or reads nothing.
func (s *scanner) whole() (n int64, ok bool) {
	digits, negative := bytes.CutPrefix(s.rest, []byte("-"))
	end := 0
	for ; end < len(digits) && digits[end]-'0' <= 9; end++ {
		n = n*10 + int64(digits[end]-'0')
	}
	if end == 0 || end > 18 || digits[0] == '0' && (end > 1 || negative) || end < len(digits) && !endsNumber(digits[end]) {
		return 0, false
	}
	if s.rest = digits[end:]; negative {
		n = -n
	}
	return n, true
}

func endsNumber(c byte) bool { return c == ',' || c == '}' || c == ']' }

func (s *scanner) int() int {
	n, ok := s.whole()
	if !ok || n != int64(int(n)) {
		s.giveUp()
	}
	return int(n)
}

func (s *scanner) number() any {
	if n, ok := s.whole(); ok {
		return n
	}
	end := 0
	for end < len(s.rest) && !endsNumber(s.rest[end]) && s.rest[end] > ' ' {
		end++
	}
	if text := jsontext.Value(s.rest[:end]); text.Kind() == '0' && text.IsValid() {
		if n, err := parseNumber(string(text)); err == nil {
			s.rest = s.rest[end:]
			return n
		}
	}
	s.giveUp()
	return nil
}

func (s *scanner) time() (t Time) {
	if t.UnmarshalText(s.bytes()) != nil {
		s.giveUp()
	}
	return t
}

func (s *scanner) value(depth int) any {
	switch c := s.peek(); {
	case c == '"':
		return s.text()
	case c == '{':
		return s.object(depth)
	case c == '[' && depth > 0:
		list := []any{}
		s.items("[", "]", func() { list = append(list, s.value(depth-1)) })
		return list
	case s.take("null"):
		return nil
	case s.take("true"):
		return true
	case s.take("false"):
		return false
	}
	return s.number()
}

func (s *scanner) object(depth int) map[string]any {
	if depth == 0 {
		s.giveUp()
	}
	object, keys := map[string]any{}, 0
	s.items("{", "}", func() {
		key := s.text()
		s.need(":")
		object[key] = s.value(depth - 1)
		keys++
	})
	if keys != len(object) {
		s.giveUp()
	}
	return object
}
