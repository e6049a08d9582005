package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Fault is one thing wrong with a definition, or in [Graph.Warnings], one thing
// that may be. Lines and columns count from 1, and are 0 where there is no file.
type Fault struct {
	File    string `json:"file,omitzero"`
	Line    int    `json:"line,omitzero"`
	Column  int    `json:"column,omitzero"`
	Message string `json:"message"`
}

// String gives "file:line:column: message", safe to print on a terminal.
func (f Fault) String() string {
	switch {
	case f.Line > 0:
		return printable(fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message))
	case f.File != "":
		return printable(f.File + ": " + f.Message)
	}
	return printable(f.Message)
}

// Faults is the error for a bad definition: all that is wrong, in file order.
type Faults []Fault

// Error gives one fault a line.
func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// sorted puts the faults of the file first, and drops repeats, which a subgraph
// that is included twice gives.
func (fs Faults) sorted(first string) Faults {
	rank := func(f Fault) string {
		if f.File == first {
			return ""
		}
		return f.File
	}
	slices.SortStableFunc(fs, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	seen := map[Fault]bool{}
	return slices.DeleteFunc(fs, func(f Fault) bool {
		repeat := seen[f]
		seen[f] = true
		return repeat
	})
}

// position is a place in a file, in characters. It is zero where there is no file.
type position struct{ line, column int }

func (p position) fault(file, format string, args ...any) Fault {
	return Fault{File: file, Line: p.line, Column: p.column, Message: fmt.Sprintf(format, args...)}
}

// printable spells out the characters that a terminal would act on.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// oneOf lists choices in prose: "a, b or c".
func oneOf[T ~string](words []T) string {
	var b strings.Builder
	for i, word := range words {
		switch {
		case i == 0:
		case i == len(words)-1:
			b.WriteString(" or ")
		default:
			b.WriteString(", ")
		}
		b.WriteString(string(word))
	}
	return b.String()
}
