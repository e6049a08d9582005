package graph

import (
	"sort"
	"strings"

	"github.com/foldgraph/foldgraph/internal/leaf/charset"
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
	text, invalidIn := charset.Decode(data)
	text, _, hasZero := strings.Cut(text, "\x00")
	var previous rune
	for _, r := range text {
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
	end := d.position(len(d.text))
	switch {
	case hasZero:
		return nil, d.errorAt(end,
			"the file has a zero byte here, as UTF-16 without a byte order mark has; save it as UTF-8")
	case invalidIn != "":
		return nil, d.errorAt(end, "the file is not valid %s text here; save it as UTF-8", invalidIn)
	}
	return d, nil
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

// hasAt reports whether an ASCII word begins at an index.
func (d *document) hasAt(index int, word string) bool {
	return index+len(word) <= len(d.text) && string(d.text[index:index+len(word)]) == word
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
