package index

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
)

// Scope is the threads that someone sees. Its zero value is all of them.
type Scope struct {
	Owner  string   // if it is set, only this user's
	Graphs []string // if there are any, only theirs, and those that Maker has made and that have had no run
	Maker  string
}

const (
	// listedWaits is the column waiting after [views.AsListed].
	listedWaits = `iif(status = 'cancelled', '[]', waiting)`
	// waitName is what [views.Page] calls one of those.
	waitName = `concat_ws(' ', value ->> 'kind', value ->> 'name')`
)

// Page is [views.Listing.Page] from an index. It reads the summaries of that page alone.
func Page(ctx context.Context, ix Index, scope Scope, q views.PageQuery) (views.Page, error) {
	seen, err := scope.conditions()
	if err != nil {
		return views.Page{}, err
	}
	filters, err := filtersOf(q)
	if err != nil {
		return views.Page{}, err
	}
	p, err := countsOf(ctx, ix, seen, filters)
	if err != nil {
		return views.Page{}, err
	}
	p.Waits, err = waitsAmong(ctx, ix, seen)
	if err != nil {
		return views.Page{}, err
	}
	for status, count := range p.Counts {
		if q.Status == "" || status == q.Status {
			p.Total += count
		}
	}
	p.Offset = views.PageStart(q.Offset, q.Size, p.Total)

	filters.add("status IS NOT NULL AND "+seen.String(), seen.args...)
	if q.Status != "" {
		filters.add("status = ?", string(q.Status))
	}
	order := fmt.Sprintf(`instr(%s, '"kind":"%s"') = 0, %s LIMIT %d OFFSET %d`,
		listedWaits, question, latest, q.Size, p.Offset)
	p.Threads, err = summariesWhere(ctx, ix, filters, order)
	for i, thread := range p.Threads {
		p.Threads[i] = views.AsListed(thread)
	}
	return p, err
}

func (s Scope) conditions() (*conditions, error) {
	where := new(conditions)
	where.add("parent IS NULL")
	if s.Owner != "" {
		where.add("user_name = ?", s.Owner)
	}
	graphs, err := events.Marshal(s.Graphs)
	if len(s.Graphs) > 0 {
		where.add("graph IN (SELECT value FROM json_each(?)) OR graph IS NULL AND ? IN (user_name, actor)",
			string(graphs), s.Maker)
	}
	return where, err
}

// filtersOf has all the filters but the status.
func filtersOf(q views.PageQuery) (*conditions, error) {
	where := new(conditions)
	where.add("true")
	for word := range strings.FieldsSeq(q.Search) {
		where.add(`concat_ws(' ', thread, graph, (
			SELECT group_concat(concat_ws(' ', value ->> 'node', value ->> 'name'), ' ') FROM json_each(`+listedWaits+`)
		)) GLOB ?`, globFor(word))
	}
	if q.Graph != "" {
		where.add("graph = ?", q.Graph)
	}
	if q.WaitsFor != "" {
		where.add("EXISTS (SELECT 1 FROM json_each("+listedWaits+") WHERE "+waitName+" = ?)", q.WaitsFor)
	}
	ids, err := events.Marshal(q.Among)
	if q.Among != nil {
		where.add("thread IN (SELECT value FROM json_each(?))", string(ids))
	}
	return where, err
}

// globFor matches a text that has the word in any case. SQLite's LIKE knows the cases of ASCII alone.
func globFor(word string) string {
	var pattern strings.Builder
	for _, r := range word {
		if r == '^' { // it would negate a set
			pattern.WriteRune(r)
			continue
		}
		pattern.WriteString("[" + string(r))
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			pattern.WriteRune(other)
		}
		pattern.WriteByte(']')
	}
	return "*" + pattern.String() + "*"
}

// countsOf returns a page with its Counts, Graphs and Unreadable.
func countsOf(ctx context.Context, ix Index, seen, filters *conditions) (views.Page, error) {
	query := fmt.Sprintf(`SELECT graph, status, count(*), count(*) FILTER (WHERE %s)
		FROM threads WHERE %s GROUP BY graph, status ORDER BY graph`, filters, seen)
	found, err := ix.Select(ctx, query, slices.Concat(filters.args, seen.args)...)
	if err != nil {
		return views.Page{}, err
	}
	p := views.Page{Counts: map[events.Status]int{}}
	for _, values := range found.Rows {
		row := rowReader{values: values}
		graph, status, all, matching := row.text(), events.Status(row.text()), row.integer(), row.integer()
		if status == "" {
			p.Unreadable += all
			continue
		}
		if graph != "" {
			p.Graphs = append(p.Graphs, graph)
		}
		if matching > 0 {
			p.Counts[status] += matching
		}
	}
	p.Graphs = slices.Compact(p.Graphs)
	return p, nil
}

func waitsAmong(ctx context.Context, ix Index, seen *conditions) (names []string, _ error) {
	found, err := ix.Select(ctx, fmt.Sprintf(`SELECT DISTINCT %s
		FROM (SELECT waiting FROM threads WHERE %s LIKE '[{%%' AND %s), json_each(waiting) ORDER BY 1`,
		waitName, listedWaits, seen), seen.args...)
	if err != nil {
		return nil, err
	}
	for _, values := range found.Rows {
		row := rowReader{values: values}
		names = append(names, row.text())
	}
	return names, nil
}
