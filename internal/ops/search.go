package ops

import (
	"context"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/views"
)

// ThreadSearch finds threads by where they stand and by what they hold. It finds no subgraph.
type ThreadSearch struct {
	Caller
	Threads  []string // if there are any, only these
	Graph    string
	Status   events.Status
	Activity views.Activity
	// Metadata and Values are filters, as [events.CompileFilter] reads them.
	Metadata, Values map[string]any
	SortBy           views.SortKey
	Ascending        bool
	Offset, Limit    int // a Limit of 0 is none
}

func (e *Engine) admitSearch(ctx context.Context, r ThreadSearch) (_ *views.Search, err error) {
	if err := e.admit(ctx, r.Caller, readThreads); err != nil {
		return nil, err
	}
	switch {
	case r.Status == events.Deleted:
		return nil, refusal.WrongCall("a search finds no deleted thread; replay threads lists those")
	case r.Offset < 0 || r.Limit < 0:
		return nil, refusal.WrongCall("the offset and the limit of a search cannot be negative")
	}
	search := &views.Search{
		Threads: r.Threads, Graph: r.Graph, Status: r.Status, Activity: r.Activity, User: ownerOf(r.Caller),
		SortBy: r.SortBy, Ascending: r.Ascending,
	}
	search.Metadata, err = events.CompileFilter(r.Metadata)
	if err != nil {
		return nil, refusal.WrongCall("metadata: %w", err)
	}
	search.Values, err = events.CompileFilter(r.Values)
	if err != nil {
		return nil, refusal.WrongCall("values: %w", err)
	}
	return search, search.Filter().Check()
}

// SearchThreads yields a page of the threads that match, as they stand. It leaves out any that is damaged.
func (e *Engine) SearchThreads(ctx context.Context, request ThreadSearch) iter.Seq2[*views.Thread, error] {
	search, err := e.admitSearch(ctx, request)
	if err != nil {
		return failing[*views.Thread](err)
	}
	return func(yield func(*views.Thread, error) bool) {
		skip, taken, batchSize := request.Offset, 0, DefaultParallel
		if request.Limit > 0 {
			batchSize = min(batchSize, request.Limit)
		}
		for batch, err := range e.candidates(ctx, request, search, batchSize) {
			var found []*views.Thread
			var skipped int
			if err == nil {
				found, skipped, err = e.pageOf(ctx, request.Caller, search, batch, skip)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			skip -= skipped
			for _, thread := range found {
				taken++
				if !yield(thread, nil) || taken == request.Limit {
					return
				}
			}
		}
	}
}

// pageOf passes over up to skip of the candidates that match, and folds the others that do.
func (e *Engine) pageOf(
	ctx context.Context, by Caller, search *views.Search, batch []views.Candidate, skip int,
) (found []*views.Thread, skipped int, _ error) {
	matched, err := e.matchAll(ctx, by, search, batch)
	if err != nil {
		return nil, 0, err
	}
	skipped = min(skip, len(matched))
	matched, err = e.foldWhere(ctx, by, search, matched[skipped:], func(m match) bool { return m.folded == nil })
	for _, m := range matched {
		found = append(found, m.folded)
	}
	return found, skipped, err
}

// CountThreads counts the threads that match, whatever the request's page.
func (e *Engine) CountThreads(ctx context.Context, request ThreadSearch) (int, error) {
	ids, err := e.MatchingThreads(ctx, request)
	return len(ids), err
}

// MatchingThreads returns the IDs of all the threads that match, whatever the request's page.
func (e *Engine) MatchingThreads(ctx context.Context, request ThreadSearch) (ids []string, _ error) {
	request.SortBy, request.Offset, request.Limit = views.ByID, 0, 0
	search, err := e.admitSearch(ctx, request)
	if err != nil {
		return nil, err
	}
	for batch, err := range e.candidates(ctx, request, search, DefaultParallel) {
		if err != nil {
			return nil, err
		}
		matched, err := e.matchAll(ctx, request.Caller, search, batch)
		if err != nil {
			return nil, err
		}
		for _, m := range matched {
			ids = append(ids, m.Thread)
		}
	}
	return ids, nil
}

// candidates yields, in batches and in the search's order, the threads that may match.
func (e *Engine) candidates(
	ctx context.Context, request ThreadSearch, search *views.Search, batchSize int,
) iter.Seq2[[]views.Candidate, error] {
	return func(yield func([]views.Candidate, error) bool) {
		send := func(all []views.Candidate, err error) (more bool) {
			if err != nil {
				yield(nil, err)
				return false
			}
			for batch := range slices.Chunk(all, batchSize) {
				if !yield(batch, nil) {
					return false
				}
			}
			return true
		}
		if e.index == nil {
			send(e.views.Candidates(ctx, search))
			return
		}
		// The index narrows so well that its first rows usually fill the page.
		sent := map[string]bool{}
		if request.Limit > 0 {
			first, err := index.Candidates(ctx, e.index, search, request.Offset+request.Limit)
			if !send(first, err) || len(first) < request.Offset+request.Limit {
				return
			}
			for _, c := range first {
				sent[c.Thread] = true
			}
		}
		all, err := index.Candidates(ctx, e.index, search, 0)
		send(slices.DeleteFunc(all, func(c views.Candidate) bool { return sent[c.Thread] }), err)
	}
}

// match is a thread that the caller sees, with its fold once that has been needed.
type match struct {
	views.Candidate
	folded *views.Thread
}

// matchAll returns the candidates that the caller sees and the search admits. It folds only those that it must.
func (e *Engine) matchAll(
	ctx context.Context, by Caller, search *views.Search, batch []views.Candidate,
) (matched []match, _ error) {
	for _, candidate := range batch {
		seen, err := e.sees(ctx, by, candidate.Summary)
		if err != nil {
			return nil, err
		}
		if seen && (search.NeedsFold(candidate) || search.Admits(candidate)) {
			matched = append(matched, match{Candidate: candidate})
		}
	}
	return e.foldWhere(ctx, by, search, matched, func(m match) bool { return search.NeedsFold(m.Candidate) })
}

// foldWhere folds some of the threads side by side, and drops each of those that does not match as it now stands.
func (e *Engine) foldWhere(
	ctx context.Context, by Caller, search *views.Search, all []match, wanted func(match) bool,
) ([]match, error) {
	var group errgroup.Group
	for i, m := range all {
		if !wanted(m) {
			continue
		}
		group.Go(func() (err error) {
			all[i], err = e.foldMatch(ctx, by, search, m.Thread)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(m match) bool { return m.Thread == "" }), nil
}

// foldMatch returns the zero match for a thread that does not match, or is gone or damaged.
func (e *Engine) foldMatch(ctx context.Context, by Caller, search *views.Search, id string) (match, error) {
	thread, err := e.views.Thread(ctx, id)
	if code := Code(err); code == UnknownThread || code == Damaged {
		return match{}, nil
	}
	if err != nil {
		return match{}, err
	}
	seen, err := e.sees(ctx, by, thread.Summary) // its ID may be another's by now
	candidate := search.CandidateOf(thread)
	if !seen || !search.Admits(candidate) {
		return match{}, err
	}
	return match{candidate, thread}, nil
}
