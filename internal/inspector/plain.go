package inspector

import (
	"cmp"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

const (
	plainBytes = 8 << 10
	// shortBytes is the most that a short value has. No text is cut to less.
	shortBytes = 200
	// itemBytes is what an item counts for beside its text, so that a limit bounds their number too.
	itemBytes = 40
)

// plain is a value for someone who does not read JSON. A number comes as text, so that it is not rounded.
type plain struct {
	Key   string  `json:"key,omitzero"`
	Kind  string  `json:"kind"`
	Text  string  `json:"text,omitzero"`
	Items []plain `json:"items,omitempty"`
	Cut   bool    `json:"cut,omitzero"` // something in it is left out
}

// plainOf stops after about limit bytes. An object's short values come first, so that a long one hides none of them.
func plainOf(v any, limit int) *plain { return new(spend(v, &limit)) }

func spend(v any, left *int) plain {
	p := plain{Kind: events.Kind(v)}
	*left -= itemBytes
	add := func(key string, value any) (more bool) {
		if *left <= 0 {
			p.Cut = true
			return false
		}
		*left -= len(key)
		item := spend(value, left)
		item.Key = key
		p.Items, p.Cut = append(p.Items, item), p.Cut || item.Cut
		return true
	}
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			if !add("", item) {
				break
			}
		}
	case map[string]any:
		for _, key := range readingOrder(v) {
			if !add(key, v[key]) {
				break
			}
		}
	case string:
		p.Text = phrase.Prefix(v, max(*left/2, shortBytes)) // half is kept for what follows
		p.Cut = len(p.Text) < len(v)
	default:
		p.Text = preview(v).JSON
	}
	*left -= len(p.Text)
	return p
}

func readingOrder(object map[string]any) []string {
	rank := func(key string) int {
		text, _ := object[key].(string)
		kind := events.Kind(object[key])
		switch {
		case key == "question":
			return 0
		case len(text) > shortBytes:
			return 3
		case kind == "list" || kind == "object":
			return 2
		}
		return 1
	}
	return slices.SortedFunc(maps.Keys(object), func(a, b string) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b))
	})
}
