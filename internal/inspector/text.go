package inspector

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

const (
	previewBytes = 1200
	wholeBytes   = 128 << 20
	lineBytes    = 44 // a list or object that is this short stays on one line
)

// text is a value as indented JSON. The page never parses a value, so no
// integer is rounded on its way.
type text struct {
	JSON  string `json:"json"`
	Cut   bool   `json:"cut,omitzero"`  // JSON is only its beginning
	Late  bool   `json:"late,omitzero"` // JSON lacks its beginning
	Kind  string `json:"kind"`
	Items int    `json:"items,omitzero"` // of a list or an object
}

func preview(v any) *text { return render(v, previewBytes) }

// render stops after about limit bytes, so a preview of a large value is cheap.
func render(v any, limit int) *text {
	p := printer{limit: limit}
	p.value(v, 0)
	t := &text{JSON: phrase.Prefix(string(p.out), limit), Cut: p.full(), Kind: events.Kind(v)}
	switch v := v.(type) {
	case []any:
		t.Items = len(v)
	case map[string]any:
		t.Items = len(v)
	}
	return t
}

// fromDifference renders two values from a little before the place where they first differ.
func fromDifference(a, b any) (x, y *text) {
	x, y = render(a, wholeBytes), render(b, wholeBytes)
	from := len(phrase.Prefix(x.JSON, max(0, sharedBytes(x.JSON, y.JSON)-lineBytes)))
	for _, t := range []*text{x, y} {
		rest := t.JSON[from:]
		t.JSON, t.Late, t.Cut = phrase.Prefix(rest, editBytes), from > 0, len(rest) > editBytes
	}
	return x, y
}

func sharedBytes(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

type printer struct {
	out     []byte
	limit   int
	oneLine bool
}

func (p *printer) full() bool { return len(p.out) > p.limit }

func (p *printer) value(v any, depth int) {
	switch v := v.(type) {
	case []any:
		if !p.short(v) {
			p.items("[]", len(v), depth, func(i int) { p.value(v[i], depth+1) })
		}
	case map[string]any:
		if !p.short(v) {
			keys := slices.Sorted(maps.Keys(v))
			p.items("{}", len(v), depth, func(i int) {
				p.value(keys[i], depth)
				p.out = append(p.out, ": "...)
				p.value(v[keys[i]], depth+1)
			})
		}
	case string:
		p.out, _ = events.AppendValue(p.out, phrase.Prefix(v, p.limit+utf8.UTFMax)) // stored values always encode
	default:
		p.out, _ = events.AppendValue(p.out, v)
	}
}

// short prints v on one line, if it fits one.
func (p *printer) short(v any) bool {
	if object, isObject := v.(map[string]any); p.oneLine || isObject && len(object) > lineBytes {
		return false
	}
	line := printer{limit: lineBytes, oneLine: true}
	if line.value(v, 0); line.full() {
		return false
	}
	p.out = append(p.out, line.out...)
	return true
}

func (p *printer) items(brackets string, count, depth int, item func(int)) {
	p.out = append(p.out, brackets[0])
	for i := 0; i < count && !p.full(); i++ {
		if i > 0 {
			p.out = append(p.out, ',')
		}
		if i > 0 && p.oneLine {
			p.out = append(p.out, ' ')
		}
		p.newline(depth + 1)
		item(i)
	}
	p.newline(depth)
	p.out = append(p.out, brackets[1])
}

func (p *printer) newline(depth int) {
	if !p.oneLine {
		p.out = append(append(p.out, '\n'), strings.Repeat("  ", depth)...)
	}
}
