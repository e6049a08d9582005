package graph

import (
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/foldgraph/foldgraph/internal/script"
)

// sourceMap says where in the user's files the scripts of a graph stand.
type sourceMap struct {
	File      string                `json:"file,omitzero"`
	Scripts   map[string]placement  `json:"scripts,omitempty"`   // by path, such as nodes/greet/script
	Subgraphs map[string]*sourceMap `json:"subgraphs,omitempty"` // by node
}

// placement maps a script's text to its file. Indentation, folding and escapes
// shift it as it goes, so there is an anchor wherever the shift changes.
type placement []script.Anchor

// implies reports whether an anchor follows from the last one.
func (p placement) implies(next script.Anchor) bool {
	if len(p) == 0 {
		return false
	}
	last := p[len(p)-1]
	return next.FileLine-next.Line == last.FileLine-last.Line &&
		next.FileColumn-next.Column == last.FileColumn-last.Column
}

func (r *reader) sourceMap() *sourceMap {
	m := &sourceMap{
		File: strings.ToValidUTF8(r.file, "\uFFFD"), Scripts: r.placements, Subgraphs: map[string]*sourceMap{},
	}
	for name, n := range r.graph.Nodes {
		if n.Subgraph != nil && n.Subgraph.sources != nil {
			m.Subgraphs[name] = n.Subgraph.sources
		}
	}
	if len(m.Scripts)+len(m.Subgraphs) == 0 {
		return nil
	}
	return m
}

// place lines a scalar's text up with the file. However it is quoted or folded,
// the characters that are not blank appear in both, in the same order.
func (d *document) place(text string, start position) placement {
	index, quote := d.scalarStart(start)
	var anchors placement
	at := position{1, 0}
	for _, r := range text {
		at.column++
		if r == '\n' {
			at = position{at.line + 1, 0}
		}
		if isBlank(r) {
			continue
		}
		size, blank := d.unit(index, quote)
		for blank {
			index += size
			size, blank = d.unit(index, quote)
		}
		inFile := d.position(min(index, len(d.text)))
		anchor := script.Anchor{Line: at.line, Column: at.column, FileLine: inFile.line, FileColumn: inFile.column}
		if !anchors.implies(anchor) {
			anchors = append(anchors, anchor)
		}
		index += size
	}
	if anchors == nil {
		return placement{{Line: 1, Column: 1, FileLine: start.line, FileColumn: start.column}}
	}
	return anchors
}

// scalarStart passes over a scalar's anchor, tag, block header and opening quote.
func (d *document) scalarStart(start position) (index int, quote rune) {
	restOfLine := func(r rune) bool { return r != '\n' }
	for index = d.index(start); ; index = d.skip(index, isBlank) {
		switch r := d.at(index); r {
		case '&', '!':
			index = d.skip(index, func(r rune) bool { return !isBlank(r) })
		case '#':
			index = d.skip(index, restOfLine)
		case '|', '>':
			return d.skip(index, restOfLine), 0
		case '"', '\'':
			return index + 1, r
		default:
			return index, 0
		}
	}
}

// unit measures how one character of a scalar is written at an index.
func (d *document) unit(index int, quote rune) (size int, blank bool) {
	r, next := d.at(index), d.at(index+1)
	if quote == '\'' && r == '\'' {
		return 2, false
	}
	if quote != '"' || r != '\\' {
		return 1, isBlank(r)
	}
	digits := 0
	switch next {
	case 'x':
		digits = 2
	case 'u':
		digits = 4
	case 'U':
		digits = 8
	default:
		return 2, isBlank(next) || strings.ContainsRune("nrt", next)
	}
	code, _ := strconv.ParseInt(string(d.text[index+2:min(index+2+digits, len(d.text))]), 16, 32)
	if utf16.IsSurrogate(rune(code)) {
		return 2 * (2 + digits), false
	}
	return 2 + digits, isBlank(rune(code))
}
