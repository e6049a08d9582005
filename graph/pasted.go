package graph

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// This file names the faults of text that was pasted from a web page or a chat.
// The parser's own complaints about them point elsewhere.

// isOddSpace spots the characters that look like a space or like nothing, and are neither to YAML or JSON.
func isOddSpace(r rune) bool {
	return r != ' ' && unicode.Is(unicode.Zs, r) || r == '\u200B' || r == '\uFEFF'
}

func (d *document) oddSpaceError(index int) error {
	name := fmt.Sprintf("the character %U", d.at(index))
	if d.at(index) == '\u00A0' {
		name = "a no-break space (U+00A0)"
	}
	return d.errorAt(d.position(index),
		"here is %s, which looks like a space and is not one; "+
			"replace each with a plain space, or put a text that needs it in quotes", name)
}

// withPlainSpaces returns the document with its odd spaces replaced, or nil if it has none.
func (d *document) withPlainSpaces() *document {
	if !slices.ContainsFunc(d.text, isOddSpace) {
		return nil
	}
	plain := &document{file: d.file, text: slices.Clone(d.text), lines: d.lines}
	for i, r := range plain.text {
		if isOddSpace(r) {
			plain.text[i] = ' '
		}
	}
	return plain
}

func (f Fault) samePlace(other Fault) bool {
	return f.File == other.File && f.Line == other.Line && f.Column == other.Column
}

// likelyOddSpace prefers one that follows a blank or punctuation, since one inside prose may be meant.
func (d *document) likelyOddSpace() int {
	for i, r := range d.text {
		if isOddSpace(r) && (i == 0 || strings.ContainsRune(" \n:-,{[", d.text[i-1])) {
			return i
		}
	}
	return slices.IndexFunc(d.text, isOddSpace)
}

// checkSpaces refuses unquoted text that YAML would misread without complaint: one
// whose odd space was meant as indentation, or as the blank after a dash or a key's colon.
func (d *document) checkSpaces(n *yaml.Node, isKey bool) error {
	if n.Style != 0 {
		return nil
	}
	text := []rune(n.Value)
	for i, r := range text {
		if !isOddSpace(r) {
			continue
		}
		atEdge := i == 0 || i == len(text)-1
		if atEdge || i == 1 && text[0] == '-' || isKey && text[i-1] == ':' {
			return d.oddSpaceError(d.skip(d.index(positionOf(n)), func(r rune) bool { return !isOddSpace(r) }))
		}
	}
	return nil
}

// fenceError is not nil if a line opens or closes a Markdown code block.
func (d *document) fenceError() error {
	for _, start := range d.lines {
		if d.hasAt(start, "```") || d.hasAt(start, "~~~") {
			return d.errorAt(d.position(start),
				"this line is a Markdown code fence; keep only the lines between the fences")
		}
	}
	return nil
}
