package httpapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// readsAtOnce is how many threads a search reads side by side.
const readsAtOnce = 16

type threadQuery struct {
	metadata, values object
	ids              []string
	status, by       string
	ascending        bool
	page
}

// candidate is a thread that its last record does not rule out.
type candidate struct {
	id, status string
	time       events.Time // that it is sorted by
}

func (a *API) searchThreads(x *exchange) error {
	q := threadQuery{
		metadata: x.in.object("metadata"), values: x.in.object("values"), ids: x.in.texts("ids"),
		status:    x.in.choice("status", "", "idle", "busy", "interrupted", "error"),
		by:        x.in.choice("sort_by", "updated_at", "created_at", "thread_id", "status"),
		ascending: x.in.choice("sort_order", "desc", "asc") == "asc", page: x.in.page(10),
	}
	keys := x.in.choices("select", threadKeys...)
	if err := x.in.done(); err != nil {
		return err
	}
	candidates, err := a.candidates(x.ctx, q)
	if err != nil {
		return err
	}
	found, err := a.matches(x.ctx, q, candidates)
	if err != nil {
		return err
	}
	return x.reply(pick(found, keys))
}

// candidates lists threads in the query's order, without folding any.
func (a *API) candidates(ctx context.Context, q threadQuery) (all []candidate, err error) {
	for thread, err := range a.log.Threads(ctx, views.Filter{Threads: q.ids, TopLevel: true}) {
		if err != nil && !unlisted(err) {
			return nil, err
		}
		if status := threadStatus(thread.Status, thread.Queued); err == nil && (q.status == "" || q.status == status) {
			all = append(all, candidate{thread.Thread, status, thread.LastActivity})
		}
	}
	if q.by == "created_at" {
		err = inParallel(ctx, len(all), func(ctx context.Context, i int) error { return a.dateByCreation(ctx, &all[i]) })
	}
	slices.SortFunc(all, func(p, r candidate) int {
		order := cmp.Compare(p.time, r.time)
		switch q.by {
		case "thread_id":
			order = 0
		case "status":
			order = strings.Compare(p.status, r.status)
		}
		return cmp.Or(order, strings.Compare(p.id, r.id))
	})
	if !q.ascending {
		slices.Reverse(all)
	}
	return all, err
}

// unlisted reports an error that leaves one thread out of a search, and spares the others.
func unlisted(err error) bool {
	return errors.Is(err, history.ErrNoThread) || problemOf(err).code == "damaged"
}

// dateByCreation finds the first record that bears the thread's own name: a fork
// begins with its source's.
func (a *API) dateByCreation(ctx context.Context, c *candidate) error {
	for event, err := range a.stack.Store.Read(ctx, events.KeyOf(c.id), streams.Query{Want: streams.Records}) {
		if err != nil && !unlisted(err) {
			return err
		}
		if h, err := events.ParseHeader(event.Data); err == nil && h.Thread == c.id && h.Type != events.TypeDelete {
			c.time = h.Time
			break
		}
	}
	return nil
}

// matches folds candidates until the page is full.
func (a *API) matches(ctx context.Context, q threadQuery, candidates []candidate) (found []object, _ error) {
	if len(q.metadata)+len(q.values) == 0 {
		candidates, q.offset = candidates[min(q.offset, len(candidates)):], 0
	}
	for batch := range slices.Chunk(candidates, min(readsAtOnce, q.end())) {
		threads := make([]*history.Thread, len(batch))
		err := inParallel(ctx, len(batch), func(ctx context.Context, i int) (err error) {
			if threads[i], err = a.open(ctx, batch[i].id); err != nil && !unlisted(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, t := range threads {
			if t == nil || !q.admits(t) {
				continue
			}
			if q.offset > 0 {
				q.offset--
			} else if found = append(found, threadJSON(t)); len(found) == q.limit {
				return found, nil
			}
		}
	}
	return found, nil
}

func (q threadQuery) admits(t *history.Thread) bool {
	return (q.status == "" || q.status == threadStatus(t.Header().Status, t.Header().Queued)) && events.Contains(threadMetadata(t), q.metadata) &&
		(len(q.values) == 0 || events.Contains(valuesOf(t), q.values))
}

func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
