package report

import (
	"fmt"
	"html/template"
	"strings"
	"unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

const (
	// A value is cut after so many bytes. What a person saw or said has more room than other data.
	seenBytes = 20_000
	dataBytes = 2_000
	nameBytes = 1_000
	longBytes = 600
	// itemBytes is what each item of a list or an object counts as, besides its text.
	itemBytes = 16
	// deepest is how far tables nest. Below that a value is written as JSON.
	deepest = 4
)

var functions = template.FuncMap{
	"spell":  func(text string) []piece { return spell(phrase.Clip(text, nameBytes), "") },
	"plural": plural,
	"day":    func(t events.Time) string { return t.Std().Format("2 Jan 2006") },
	"clock":  func(t events.Time) string { return t.Std().Format("15:04:05") },
	"stamp":  stamp,
}

func stamp(t events.Time) string { return t.Std().Format("2 Jan 2006, 15:04:05 UTC") }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// piece is a run of a user's text, and the code of the hidden character that ends it, if one does.
type piece struct{ Text, Code string }

// spell splits a text at each character that does not show, or that reorders others, except for those in keep.
func spell(text, keep string) (pieces []piece) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	from := 0
	for at, r := range text {
		if isHidden(r) && !strings.ContainsRune(keep, r) {
			pieces = append(pieces, piece{text[from:at], fmt.Sprintf("U+%04X", r)})
			from = at + len(string(r))
		}
	}
	return append(pieces, piece{Text: text[from:]})
}

func isHidden(r rune) bool {
	// The joiners are part of the spelling of Persian, of Indic scripts and of emoji.
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) && !unicode.Is(unicode.Join_Control, r)
}

// value is a JSON value as the page lays it out. It has one of Text, Literal and Items.
type value struct {
	Name    string // within an object
	Text    []piece
	Literal string // a number, or our word for what is no text
	Items   []*value
	IsList  bool
	Inline  bool   // it is a list of short items
	Long    bool   // so a page may break inside it
	Cut     string // says how much is left out
}

// layOut shows about so many bytes of a value.
func layOut(v any, bytes int) *value {
	l := layout{left: bytes}
	laid := l.value(v, 0)
	laid.Long = bytes-l.left > longBytes
	return laid
}

type layout struct{ left int }

func (l *layout) value(v any, depth int) *value {
	l.left -= itemBytes
	switch v := v.(type) {
	case nil:
		return &value{Literal: "none"}
	case string:
		return l.text(v)
	case []any:
		if depth < deepest {
			return l.list(v, depth)
		}
	case map[string]any:
		if depth < deepest {
			return l.object(v, depth)
		}
	}
	encoded, _ := events.AppendValue(nil, v) // stored values always encode
	if len(encoded) <= 2*itemBytes && !strings.ContainsAny(string(encoded), `"[{`) {
		return &value{Literal: string(encoded)}
	}
	return l.text(string(encoded))
}

func (l *layout) text(text string) *value {
	if text == "" {
		return &value{Literal: "empty text"}
	}
	const least = 200 // so that a long value does not crowd out its neighbours
	kept := phrase.Prefix(text, max(l.left, least))
	l.left -= len(kept)
	laid := &value{Text: spell(strings.ReplaceAll(kept, "\r\n", "\n"), "\n\t")}
	if len(kept) < len(text) {
		laid.Cut = plural(len([]rune(text[len(kept):])), "more character")
	}
	return laid
}

func (l *layout) list(items []any, depth int) *value {
	if len(items) == 0 {
		return &value{Literal: "empty list"}
	}
	laid := &value{IsList: true, Inline: true}
	for i, item := range items {
		if i > 0 && l.left <= 0 {
			laid.Cut = plural(len(items)-i, "more item")
			break
		}
		laid.Items = append(laid.Items, l.value(item, depth+1))
		laid.Inline = laid.Inline && laid.Items[i].Literal != ""
	}
	return laid
}

// object goes on past the limit for a while, since a long text must not hide the amount beside it.
func (l *layout) object(object events.Object, depth int) *value {
	if len(object) == 0 {
		return &value{Literal: "empty"}
	}
	const outermostFields = 100
	laid := new(value)
	for i, name := range object.Names() {
		if i > 0 && l.left <= 0 && (depth > 0 || i >= outermostFields) {
			laid.Cut = plural(len(object)-i, "more field")
			break
		}
		item := l.value(object[name], depth+1)
		item.Name = phrase.Clip(name, 200)
		l.left -= len(item.Name)
		laid.Items = append(laid.Items, item)
	}
	return laid
}
