package httpapi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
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
	candidates, err := a.candidates(x, q)
	if err != nil {
		return err
	}
	found, err := a.matches(x, q, candidates)
	if err != nil {
		return err
	}
	return x.reply(pick(found, keys))
}

// candidates lists threads in the query's order, without folding any.
func (a *API) candidates(x *exchange, q threadQuery) (all []candidate, err error) {
	request := ops.ThreadsRequest{Caller: x.caller(), Filter: ops.Filter{Threads: q.ids, TopLevel: true}}
	for thread, err := range a.engine.Threads(x.ctx, request) {
		if unlessUnlisted(err) != nil {
			return nil, err
		}
		status := threadStatus(thread.Status, thread.Queued)
		if err == nil && (q.status == "" || q.status == status) {
			all = append(all, candidate{thread.Thread, status, thread.LastActivity})
		}
	}
	if q.by == "created_at" {
		err = inParallel(x.ctx, len(all), func(ctx context.Context, i int) (err error) {
			all[i].time, err = a.engine.Created(ctx, x.about(all[i].id))
			return unlessUnlisted(err)
		})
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

// unlessUnlisted drops an error that only leaves its own thread out of a search.
func unlessUnlisted(err error) error {
	if code := ops.Code(err); code == ops.UnknownThread || code == ops.Damaged {
		return nil
	}
	return err
}

// matches folds candidates until the page is full.
func (a *API) matches(x *exchange, q threadQuery, candidates []candidate) (found []object, _ error) {
	if len(q.metadata)+len(q.values) == 0 {
		candidates, q.offset = candidates[min(q.offset, len(candidates)):], 0
	}
	for batch := range slices.Chunk(candidates, min(readsAtOnce, q.end())) {
		threads := make([]*views.Thread, len(batch))
		err := inParallel(x.ctx, len(batch), func(ctx context.Context, i int) (err error) {
			threads[i], err = a.engine.Thread(ctx, x.about(batch[i].id))
			return unlessUnlisted(err)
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
				continue
			}
			found = append(found, threadJSON(t))
			if len(found) == q.limit {
				return found, nil
			}
		}
	}
	return found, nil
}

func (q threadQuery) admits(t *views.Thread) bool {
	return (q.status == "" || q.status == threadStatus(t.Header.Status, t.Header.Queued)) &&
		events.Contains(threadMetadata(t), q.metadata) &&
		(len(q.values) == 0 || events.Contains(valuesAt(t.Checkpoint), q.values))
}

func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
