package ops

import (
	"cmp"
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/views"
)

// where lists the threads that meet a user's condition, of all or among some.
func (e *Engine) where(ctx context.Context, condition string, among ...string) ([]string, error) {
	if e.index == nil {
		return nil, index.ErrNone
	}
	return e.index.Where(ctx, condition, among...)
}

func (e *Engine) meets(ctx context.Context, condition, thread string) (bool, error) {
	found, err := e.where(ctx, condition, thread)
	return len(found) > 0, err
}

// threadsWhere is for those who may read the whole store, since a condition can.
func (e *Engine) threadsWhere(ctx context.Context, request ThreadsRequest) iter.Seq2[Summary, error] {
	filter := request.Filter
	err := cmp.Or(permit(request.Caller, readStore), filter.Check())
	if err == nil {
		filter.Threads, err = e.where(ctx, request.Where, filter.Threads...)
	}
	var threads []Summary
	if err == nil && len(filter.Threads) > 0 {
		threads, err = index.Summaries(ctx, e.index, filter)
	}
	if err != nil {
		return failing[Summary](err)
	}
	return func(yield func(Summary, error) bool) {
		for _, thread := range threads {
			if !yield(thread, nil) {
				return
			}
		}
	}
}

// MatchRequest asks whether a thread meets a condition on the index's table threads.
type MatchRequest struct {
	Caller
	Thread, Where string
}

// Matches is for one who has listed threads, and is about to read one of them.
func (e *Engine) Matches(ctx context.Context, request MatchRequest) (bool, error) {
	if err := e.admit(ctx, request.Caller, readStore, request.Thread); err != nil {
		return false, err
	}
	return e.meets(ctx, request.Where, request.Thread)
}

// bind gives a selection what evaluates its condition.
func (e *Engine) bind(selection *views.Selection) error {
	switch {
	case selection.Where == "":
		return nil
	case e.index == nil:
		return index.ErrNone
	}
	selection.Index = e.index
	return nil
}
