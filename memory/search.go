package memory

import (
	"cmp"
	"container/heap"
	"context"
	"slices"
	"strings"
	"unicode/utf8"
)

const defaultLimit = 5

// Query selects items. With neither Text nor Vector it lists them by namespace
// and key.
type Query struct {
	// Text ranks by meaning if there is an embedder, and by keywords if not.
	Text string
	// Vector ranks by cosine, in place of Text.
	Vector []float32
	// Model names the model that made Vector. The default is the embedder's.
	Model string
	// Filter matches fields of the value: {"kind": "brief", "day": {"$gte": 3}}.
	// The operators are $eq, $ne, $gt, $gte, $lt and $lte.
	Filter map[string]any
	Limit  int // 0 means 5
	Offset int
}

// Ranking says how a search ordered its items.
type Ranking string

// The rankings.
const (
	ByName     Ranking = "name"     // a listing, without scores
	ByCosine   Ranking = "cosine"   // scores from -1 to 1
	ByKeywords Ranking = "keywords" // BM25; only items that share a word with the query
)

// Results are what a search found.
type Results struct {
	Items   []Item  `json:"items"` // best first
	Ranking Ranking `json:"ranking"`
	// Skipped counts the items under the prefix that a search by cosine could
	// not compare, as they have no vector of the query's model and length.
	Skipped int `json:"skipped,omitzero"`
}

// Search returns the items under a namespace prefix that best match a query.
func (m *Memory) Search(ctx context.Context, prefix Namespace, query Query) (Results, error) {
	if err := cmp.Or(prefix.check(), checkPage(query.Limit, query.Offset)); err != nil {
		return Results{}, err
	}
	if !utf8.ValidString(query.Text) {
		return Results{}, invalid("the query is not valid UTF-8")
	}
	filter, err := compileFilter(query.Filter)
	if err != nil {
		return Results{}, err
	}
	if query.Model, err = m.modelOf(query.Vector, query.Model); err != nil {
		return Results{}, err
	}
	entries, err := m.entries(ctx, prefix)
	if err != nil {
		return Results{}, err
	}
	r, err := m.rank(ctx, prefix, entries, query)
	if err != nil {
		return Results{}, err
	}
	items, err := m.page(ctx, r, filter, cmp.Or(query.Limit, defaultLimit), query.Offset)
	return Results{Items: items, Ranking: r.by, Skipped: r.skipped}, err
}

type ranked struct {
	by      Ranking
	hits    hits
	skipped int
}

func (m *Memory) rank(ctx context.Context, prefix Namespace, entries []*entry, query Query) (ranked, error) {
	if query.Vector == nil && strings.TrimSpace(query.Text) == "" {
		all := make(hits, len(entries))
		for i, e := range entries {
			all[i].entry = e
		}
		return ranked{by: ByName, hits: all}, nil
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.Unranked })
	if query.Vector != nil {
		return rankByCosine(prefix, entries, query.Vector, query.Model)
	}
	// Items that were all put without an embedder can still be found by their words.
	wordsOnly := len(entries) > 0 && !slices.ContainsFunc(entries, func(e *entry) bool { return e.vector.length() > 0 })
	if m.embedder == nil || wordsOnly {
		return m.rankByKeywords(ctx, entries, query.Text)
	}
	vectors, err := m.embed(ctx, []string{query.Text})
	if err != nil {
		return ranked{}, err
	}
	return rankByCosine(prefix, entries, vectors[0], m.embedder.Model())
}

// page decodes and filters only as many of the best hits as it needs.
func (m *Memory) page(ctx context.Context, r ranked, filter filter, limit, offset int) ([]Item, error) {
	items := []Item{}
	heap.Init(&r.hits)
	for len(items) < limit && len(r.hits) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		best := heap.Pop(&r.hits).(hit)
		if filter == nil && offset > 0 {
			offset--
			continue
		}
		c, err := m.log.content(ctx, &best.entry.record)
		switch {
		case err != nil:
			return nil, err
		case !filter.matches(c.Value):
		case offset > 0:
			offset--
		default:
			item := best.entry.item(c)
			if r.by != ByName {
				item.Score = new(best.score)
			}
			items = append(items, item)
		}
	}
	return items, nil
}

type hit struct {
	entry *entry
	score float64
}

// hits is a heap with the best on top. Names break ties, so pages never overlap.
type hits []hit

func (h hits) Len() int      { return len(h) }
func (h hits) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *hits) Push(x any)   { *h = append(*h, x.(hit)) }

func (h hits) Less(i, j int) bool {
	if h[i].score != h[j].score {
		return h[i].score > h[j].score
	}
	a, b := h[i].entry, h[j].entry
	return cmp.Or(slices.Compare(a.Namespace, b.Namespace), strings.Compare(a.Key, b.Key)) < 0
}

func (h *hits) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// NamespaceQuery selects namespaces.
type NamespaceQuery struct {
	Prefix, Suffix Namespace
	MaxDepth       int // cuts the matches to this many segments; 0 leaves them whole
	Limit          int // 0 means all
	Offset         int
}

// Namespaces returns, in order, the namespaces that hold an item.
func (m *Memory) Namespaces(ctx context.Context, query NamespaceQuery) ([]Namespace, error) {
	if err := cmp.Or(query.Prefix.check(), query.Suffix.check(), checkPage(query.Limit, query.Offset)); err != nil {
		return nil, err
	}
	if query.MaxDepth < 0 {
		return nil, invalid("the greatest depth cannot be negative, and this one is %d", query.MaxDepth)
	}
	entries, err := m.entries(ctx, query.Prefix)
	if err != nil {
		return nil, err
	}
	found := []Namespace{}
	// The items of one namespace are adjacent.
	for _, e := range slices.CompactFunc(entries, func(a, b *entry) bool { return slices.Equal(a.Namespace, b.Namespace) }) {
		if ns := e.Namespace; ns.hasSuffix(query.Suffix) {
			found = append(found, slices.Clone(ns[:min(len(ns), cmp.Or(query.MaxDepth, len(ns)))]))
		}
	}
	slices.SortFunc(found, slices.Compare)
	found = slices.CompactFunc(found, slices.Equal)
	found = found[min(query.Offset, len(found)):]
	return found[:min(len(found), cmp.Or(query.Limit, len(found)))], nil
}
