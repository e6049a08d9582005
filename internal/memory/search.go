package memory

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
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
		return Results{}, refusal.WrongCall("the query is not valid UTF-8")
	}
	filter, err := compileFilter(query.Filter)
	if err != nil {
		return Results{}, err
	}
	query.Model, err = m.modelOf(query.Vector, query.Model)
	if err != nil {
		return Results{}, err
	}
	all, err := m.items(ctx, prefix)
	if err != nil {
		return Results{}, err
	}
	defer all.release()
	r, err := m.rank(ctx, prefix, all, query)
	if err != nil {
		return Results{}, err
	}
	items, err := m.page(ctx, r, filter, cmp.Or(query.Limit, defaultLimit), query.Offset)
	return Results{Items: items, Ranking: r.by, Skipped: r.skipped}, err
}

type ranked struct {
	by          Ranking
	hits        hits
	skipped     int
	queryVector *queryVector // scores the estimated hits
}

// next takes the best hit. An estimated score is an upper bound, so a hit that is
// on top with its exact score beats all others.
func (r *ranked) next() hit {
	for r.hits[0].estimated {
		r.hits[0].score, r.hits[0].estimated = r.queryVector.cosine(&r.hits[0].entry.vector), false
		heap.Fix(&r.hits, 0)
	}
	return heap.Pop(&r.hits).(hit)
}

func (m *Memory) rank(ctx context.Context, prefix Namespace, all hits, query Query) (ranked, error) {
	if query.Vector == nil && strings.TrimSpace(query.Text) == "" {
		return ranked{by: ByName, hits: all}, nil
	}
	if query.Vector != nil {
		return rankByCosine(prefix, all, query.Vector, query.Model)
	}
	// Items that were all put without an embedder can still be found by their words.
	wordsOnly := len(all) > 0 && !slices.ContainsFunc(all, func(h hit) bool { return h.entry.hasVector() })
	if m.embedder == nil || wordsOnly {
		return m.rankByKeywords(ctx, all, query.Text)
	}
	vectors, err := m.embed(ctx, []string{query.Text})
	if err != nil {
		return ranked{}, err
	}
	return rankByCosine(prefix, all, vectors[0], m.embedder.Model())
}

// page decodes and filters only as many of the best hits as it needs.
func (m *Memory) page(ctx context.Context, r ranked, filter events.Filter, limit, offset int) ([]Item, error) {
	items := []Item{}
	heap.Init(&r.hits)
	for len(items) < limit && len(r.hits) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		best := r.next()
		if filter == nil && offset > 0 {
			offset--
			continue
		}
		c, err := m.log.content(ctx, best.entry.record())
		switch {
		case errors.Is(err, ErrNotFound): // deleted since the search began
		case err != nil:
			return nil, err
		case !filter.Matches(c.Value):
		case offset > 0:
			offset--
		default:
			item := best.entry.record().item(c)
			if r.by != ByName {
				item.Score = new(best.score)
			}
			items = append(items, item)
		}
	}
	return items, nil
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
		return nil, refusal.WrongCall("the greatest depth cannot be negative, and this one is %d", query.MaxDepth)
	}
	all, err := m.items(ctx, query.Prefix)
	if err != nil {
		return nil, err
	}
	defer all.release()
	found := []Namespace{}
	for _, h := range slices.CompactFunc(all, func(a, b hit) bool { return a.entry.space == b.entry.space }) {
		if ns := h.entry.space.namespace; ns.hasSuffix(query.Suffix) {
			found = append(found, slices.Clone(ns[:min(len(ns), cmp.Or(query.MaxDepth, len(ns)))]))
		}
	}
	slices.SortFunc(found, slices.Compare)
	found = slices.CompactFunc(found, slices.Equal)
	found = found[min(query.Offset, len(found)):]
	return found[:min(len(found), cmp.Or(query.Limit, len(found)))], nil
}

func compileFilter(source map[string]any) (events.Filter, error) {
	value, err := jsonValue(source)
	if err != nil {
		return nil, refusal.WrongCall("the filter is not JSON: %w", err)
	}
	object, _ := value.(map[string]any)
	filter, err := events.CompileFilter(object)
	if err != nil {
		return nil, refusal.WrongCall("%w", err)
	}
	return filter, nil
}
