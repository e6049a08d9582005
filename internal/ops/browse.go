package ops

import (
	"context"
	"iter"
	"time"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/views"
)

// Thread folds a thread, and returns it with its open tasks and its metadata.
func (e *Engine) Thread(ctx context.Context, request ThreadRequest) (*views.Thread, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return nil, err
	}
	return e.views.Thread(ctx, request.Thread)
}

// Call returns one start or resume of a thread, or nil if it has none of that ID.
func (e *Engine) Call(ctx context.Context, request CallRequest) (*views.Call, error) {
	if err := e.admit(ctx, request.Caller, readThreads, request.Thread); err != nil {
		return nil, err
	}
	return e.views.Call(ctx, request.Thread, request.Call)
}

// Calls lists a page of a thread's starts and resumes, the latest first. Only [Engine.Call] gives their cursors.
func (e *Engine) Calls(ctx context.Context, request ThreadRequest, page views.CallPage) ([]*views.Call, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return nil, err
	}
	// A short thread is soon folded, and then does not wait for an index that is behind or being built.
	header, err := e.reader.Header(ctx, request.Thread)
	if err == nil && header.Step >= views.LongThread && e.index != nil {
		calls, known, err := index.CallsOn(ctx, e.index, request.Thread, page)
		if known || err != nil {
			return calls, err
		}
	}
	return e.views.CallsOn(ctx, request.Thread, page)
}

// ProgressFrom yields a thread's checkpoints from a step on, each with its tasks.
func (e *Engine) ProgressFrom(ctx context.Context, request StepRequest) iter.Seq2[views.Progress, error] {
	thread := ThreadRequest{Caller: request.Caller, Thread: request.Thread, OfGraph: request.OfGraph}
	if err := e.admitRead(ctx, thread); err != nil {
		return failing[views.Progress](err)
	}
	return e.views.ProgressFrom(ctx, request.Thread, request.Step)
}

// Timeline lends a thread's timeline to read. It is kept for the next request.
func (e *Engine) Timeline(ctx context.Context, request ThreadRequest, read func(*views.Timeline) error) error {
	if err := e.admitRead(ctx, request); err != nil {
		return err
	}
	return e.views.Timeline(ctx, request.Thread, read)
}

// maxSearchLength is far below what SQLite refuses.
const maxSearchLength = 500

// PageRequest asks for a page of the list of threads, for one who polls.
type PageRequest struct {
	Caller
	views.PageQuery
	// NotBefore bounds the page's age. Without an index it may be a little old.
	NotBefore time.Time
}

// ThreadPage returns a page of the threads that a caller sees, without subgraphs.
func (e *Engine) ThreadPage(ctx context.Context, request PageRequest) (views.Page, error) {
	if err := e.admit(ctx, request.Caller, readThreads); err != nil {
		return views.Page{}, err
	}
	switch {
	case request.Offset < 0 || request.Size < 1:
		return views.Page{}, refusal.WrongCall("a page needs an offset from 0 up, and a size from 1 up")
	case len(request.Search) > maxSearchLength:
		return views.Page{}, refusal.WrongCall("the search has more than %d bytes; use fewer words", maxSearchLength)
	case e.index != nil && e.store != nil:
		return index.Page(ctx, e.index, scopeOf(request.Caller), request.PageQuery)
	}
	listing, err := e.recentListing(ctx, request.Caller, request.NotBefore)
	return listing.Page(request.PageQuery), err
}

// recentListing reads the log. Of a thread that has been altered in an export, it has only the ID.
func (e *Engine) recentListing(ctx context.Context, by Caller, notBefore time.Time) (views.Listing, error) {
	all, err := e.views.RecentListing(notBefore, func() (views.Listing, error) {
		listing, err := e.views.List(ctx)
		for i, thread := range listing.Threads {
			if _, edited := e.views.Edited(thread.Thread); edited != nil {
				listing.Threads[i] = Summary{Thread: thread.Thread, Status: views.StatusDamaged, Step: -1}
			}
		}
		return listing, err
	})
	if err != nil || seesAll(by) {
		return all, err
	}
	seen, err := e.seenAmong(ctx, by, all.Threads)
	return views.Listing{Threads: seen}, err
}

// Forks finds a thread's forks in the index, or else in a listing from notBefore or later.
func (e *Engine) Forks(ctx context.Context, request ThreadRequest, notBefore time.Time) (*views.ForkList, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return nil, err
	}
	if e.index != nil {
		return e.indexedForks(ctx, request)
	}
	listing, err := e.recentListing(ctx, request.Caller, notBefore)
	if err != nil {
		return nil, err
	}
	return e.views.Forks(ctx, request.Thread, listing)
}

func (e *Engine) indexedForks(ctx context.Context, request ThreadRequest) (*views.ForkList, error) {
	if _, err := e.reader.Header(ctx, request.Thread); err != nil {
		return nil, err
	}
	forks, err := index.ForksOf(ctx, e.index, request.Thread)
	if err != nil {
		return nil, err
	}
	list := new(views.ForkList)
	for _, fork := range forks {
		switch err := e.checkThread(ctx, request.Caller, fork.Thread); Code(err) {
		case "":
			list.Forks = append(list.Forks, fork)
		case UnknownThread:
		default:
			return nil, err
		}
	}
	return list, nil
}
