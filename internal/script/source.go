package script

import (
	"fmt"

	"go.starlark.net/syntax"
)

// Source is a script's text, and where it stands in the user's file.
type Source struct {
	Text string `json:"text"`
	File string `json:"file,omitzero"`
	// Anchors are in the order of the text. With none, the text is the whole file.
	Anchors []Anchor `json:"anchors,omitzero"`
}

// Anchor says that the character at Line and Column of a script stands at
// FileLine and FileColumn. The text up to the next anchor follows it line for
// line, shifted by as many columns, so a YAML literal block needs only one.
// Lines and columns count from 1, and columns count characters.
type Anchor struct {
	Line       int `json:"line"`
	Column     int `json:"column"`
	FileLine   int `json:"file_line"`
	FileColumn int `json:"file_column"`
}

// Position is a place in the user's file.
type Position struct {
	File   string
	Line   int
	Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Fault is a reason why a script does not compile.
type Fault struct {
	Position
	Message string
}

func (f Fault) Error() string { return f.String() + ": " + f.Message }

// Literal is a name that a script spells out.
type Literal struct {
	Position
	Name string
}

func (s *Source) locate(at syntax.Position) Position {
	line, column := max(int(at.Line), 1), max(int(at.Col), 1)
	anchor := Anchor{Line: 1, Column: 1, FileLine: 1, FileColumn: 1}
	for i, next := range s.Anchors {
		if i > 0 && (next.Line > line || next.Line == line && next.Column > column) {
			break
		}
		anchor = next
	}
	position := Position{
		File:   s.File,
		Line:   max(anchor.FileLine+line-anchor.Line, 1),
		Column: max(anchor.FileColumn+column-anchor.Column, 1),
	}
	if position.File == "" {
		position.File = "script"
	}
	return position
}
