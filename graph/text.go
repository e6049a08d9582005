package graph

import (
	"bytes"
	"encoding/binary"
	"sort"
	"unicode/utf16"
	"unicode/utf8"
)

// document is a file's text as an editor shows it: no byte order mark, and LF
// at the end of each line.
type document struct {
	file  string
	text  []rune
	lines []int // the index in text at which each line starts
	// duplicates are the keys written twice. Parsing goes on, to find the other faults.
	duplicates Faults
}

// decodeText reads UTF-8 or UTF-16. Text that is neither is refused, never altered.
func decodeText(file string, data []byte) (*document, error) {
	d := &document{file: file, lines: []int{0}}
	next, encoding := detectEncoding(data)
	for previous := rune(0); len(data) > 0; {
		r, size := next(data)
		if size == 0 || r == 0 {
			return nil, d.errorAt(d.position(len(d.text)), "the file is not valid %s text here; save it as UTF-8", encoding)
		}
		data = data[size:]
		switch {
		case r == '\uFEFF' && len(d.text) == 0, r == '\n' && previous == '\r':
		case r == '\n', r == '\r':
			d.text = append(d.text, '\n')
			d.lines = append(d.lines, len(d.text))
		default:
			d.text = append(d.text, r)
		}
		previous = r
	}
	return d, nil
}

// runeDecoder gives the first character of data, with size 0 if it is invalid.
type runeDecoder func(data []byte) (r rune, size int)

// detectEncoding follows YAML's rule: a byte order mark, or else the zero half
// of a first character that is ASCII.
func detectEncoding(data []byte) (next runeDecoder, name string) {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}), len(data) > 1 && data[0] != 0 && data[1] == 0:
		return nextUTF16(binary.LittleEndian), "UTF-16"
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}), len(data) > 1 && data[0] == 0:
		return nextUTF16(binary.BigEndian), "UTF-16"
	}
	return nextUTF8, "UTF-8"
}

func nextUTF8(data []byte) (rune, int) {
	r, size := utf8.DecodeRune(data)
	if r == utf8.RuneError && size == 1 {
		return 0, 0
	}
	return r, size
}

func nextUTF16(order binary.ByteOrder) runeDecoder {
	return func(data []byte) (rune, int) {
		if len(data) < 2 {
			return 0, 0
		}
		r := rune(order.Uint16(data))
		if !utf16.IsSurrogate(r) {
			return r, 2
		}
		if len(data) >= 4 {
			if r = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); r != utf8.RuneError {
				return r, 4
			}
		}
		return 0, 0
	}
}

func (d *document) position(index int) position {
	line := sort.SearchInts(d.lines, index+1)
	return position{line, index - d.lines[line-1] + 1}
}

func (d *document) index(p position) int {
	if p.line < 1 || p.line > len(d.lines) {
		return len(d.text)
	}
	return min(d.lines[p.line-1]+max(p.column, 1)-1, len(d.text))
}

// at returns the character at an index, or 0 past the end.
func (d *document) at(index int) rune {
	if index >= len(d.text) {
		return 0
	}
	return d.text[index]
}

// skip returns the first index from the given one whose character is not passed over.
func (d *document) skip(index int, over func(rune) bool) int {
	for index < len(d.text) && over(d.text[index]) {
		index++
	}
	return index
}

func (d *document) errorAt(p position, format string, args ...any) error {
	return Faults{p.fault(d.file, format, args...)}
}

func isBlank(r rune) bool { return r == ' ' || r == '\t' || r == '\n' || r == '\r' }
