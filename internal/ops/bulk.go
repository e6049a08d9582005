package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// DefaultParallel is how many threads a bulk action works on at once, unless it is told.
const DefaultParallel = 16

// Bulk says how an action on many threads goes about them. The failure of one stops
// none of the others. Its functions may be nil, and are called concurrently.
type Bulk struct {
	Parallel int
	Progress func(done, total int)
	Failed   func(thread string, err error)
	// Skipped hears of a thread that is left out on purpose, or is too damaged to be named.
	Skipped func(thread string, why error)
}

// BulkError counts the threads that a bulk action has failed on.
type BulkError struct{ Failed, Total int }

func (b *BulkError) Error() string {
	noun := "threads"
	if b.Total == 1 {
		noun = "thread"
	}
	return fmt.Sprintf("%d of %d %s failed", b.Failed, b.Total, noun)
}

func (b Bulk) orDefaults() Bulk {
	b.Parallel = cmp.Or(b.Parallel, DefaultParallel)
	if b.Progress == nil {
		b.Progress = func(int, int) {}
	}
	if b.Failed == nil {
		b.Failed = func(string, error) {}
	}
	if b.Skipped == nil {
		b.Skipped = func(string, error) {}
	}
	return b
}

// pick returns the threads that match, by ID. It leaves out subgraphs, which go with their owners.
func (e *Engine) pick(ctx context.Context, by Caller, filter Filter, bulk Bulk) (found []Summary, _ error) {
	filter.TopLevel = true
	for thread, err := range e.Threads(ctx, ThreadsRequest{Caller: by, Filter: filter}) {
		switch {
		case Code(err) == Damaged:
			bulk.Skipped("", err)
		case err != nil:
			return nil, err
		default:
			found = append(found, thread)
		}
	}
	slices.SortFunc(found, func(a, b Summary) int { return cmp.Compare(a.Thread, b.Thread) })
	return found, nil
}

// forEach returns the results of work that are not nil, in the threads' order.
func forEach[R any](ctx context.Context, bulk Bulk, threads []Summary, work func(Summary) (*R, error)) ([]*R, error) {
	var done, failed atomic.Int64
	results := make([]*R, len(threads))
	var group errgroup.Group
	group.SetLimit(bulk.Parallel)
	bulk.Progress(0, len(threads))
	for i := 0; i < len(threads) && ctx.Err() == nil; i++ {
		group.Go(func() (err error) {
			results[i], err = work(threads[i])
			if err != nil && ctx.Err() == nil {
				failed.Add(1)
				bulk.Failed(threads[i].Thread, err)
			}
			bulk.Progress(int(done.Add(1)), len(threads))
			return nil
		})
	}
	_ = group.Wait() // no function returns an error
	results = slices.DeleteFunc(results, func(r *R) bool { return r == nil })
	if ctx.Err() == nil && failed.Load() > 0 {
		return results, &BulkError{Failed: int(failed.Load()), Total: len(threads)}
	}
	return results, ctx.Err()
}

// ResumeAllRequest resumes every thread that has a status.
type ResumeAllRequest struct {
	Caller
	Status events.Status // running takes the threads that no live process drives
	Graph  string        // if set, only this graph's threads
	Wait   Wait          // as [Engine.PreferService] changes it for each thread
	Bulk   Bulk
}

// Resumed is the result of [Engine.ResumeAll].
type Resumed struct {
	Results []*events.Result
	// Drove and Followed say whether any run was driven here, and whether any was left to a fold service.
	Drove, Followed bool
}

// ResumeAll skips a thread that has not run since an edit, with [ErrEdited], and one
// that is undone, with [fold.ErrUndone]. A run that fails or is cancelled counts as a failure. Once the threads are listed, it returns a
// result even with an error.
func (e *Engine) ResumeAll(ctx context.Context, request ResumeAllRequest) (*Resumed, error) {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return nil, err
	}
	bulk := request.Bulk.orDefaults()
	threads, err := e.pick(ctx, request.Caller, Filter{Status: request.Status, Graph: request.Graph}, bulk)
	if err != nil {
		return nil, err
	}
	var drove, followed atomic.Bool
	results, err := forEach(ctx, bulk, threads, func(thread Summary) (*events.Result, error) {
		wait, err := e.PreferService(ctx, GraphRequest{Caller: request.Caller, Name: thread.Graph}, request.Wait)
		if err != nil {
			return nil, err
		}
		drove.CompareAndSwap(false, wait == UntilStoppedOrCancel)
		followed.CompareAndSwap(false, wait == Follow)
		one := ResumeRequest{Caller: request.Caller, Thread: thread.Thread, Wait: wait, InBulk: request.Status}
		result, err := e.resumeOneOfMany(ctx, one)
		if errors.Is(err, ErrEdited) || errors.Is(err, fold.ErrUndone) {
			bulk.Skipped(thread.Thread, err)
			return nil, nil
		}
		return result, err
	})
	return &Resumed{Results: results, Drove: drove.Load(), Followed: followed.Load()}, err
}

// resumeOneOfMany returns nil for a thread that someone has cancelled or resumed since it was listed.
func (e *Engine) resumeOneOfMany(ctx context.Context, request ResumeRequest) (*events.Result, error) {
	if request.InBulk == events.Running {
		header, err := e.reader.Header(ctx, request.Thread)
		if err != nil || e.isDriven(ctx, header) {
			return nil, err
		}
	}
	outcome, err := e.Resume(ctx, request)
	switch {
	case errors.Is(err, ErrMovedOn):
		return nil, nil
	case outcome == nil:
		return nil, err
	case outcome.Status == events.Failed && outcome.Error != nil:
		err = outcome.Error
	case outcome.Status == events.Cancelled:
		err = errors.New("the run was cancelled")
	}
	return outcome.Result, err
}

// PruneRequest deletes the threads that are done, and have been idle for a time.
type PruneRequest struct {
	Caller
	OlderThan     time.Duration
	Graph         string // if set, only this graph's threads
	Erase, DryRun bool
	// Archive, if set, saves a thread before it is deleted, and says where.
	Archive func(Summary) (string, error)
	Bulk    Bulk
}

// Pruned is a thread that [Engine.Prune] has deleted, or would delete.
type Pruned struct {
	*Deletion
	Archive string `json:"archive,omitzero"`
}

// Prune keeps a thread that changes meanwhile. It also erases expired memory items, and does
// [Engine.CleanUp]. Once the threads are listed, the result is not nil, even with an error.
func (e *Engine) Prune(ctx context.Context, request PruneRequest) ([]*Pruned, error) {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return nil, err
	}
	bulk := request.Bulk.orDefaults()
	filter := Filter{Status: events.Done, Graph: request.Graph, Idle: request.OlderThan}
	threads, err := e.pick(ctx, request.Caller, filter, bulk)
	if err != nil {
		return nil, err
	}
	threads = slices.DeleteFunc(threads, func(thread Summary) bool { return thread.Queued > 0 })
	results, failure := forEach(ctx, bulk, threads, func(thread Summary) (*Pruned, error) {
		return e.pruneOne(ctx, request, thread)
	})
	if request.DryRun || ctx.Err() != nil {
		return results, failure
	}
	if err := e.CleanUp(ctx); err != nil {
		return results, errors.Join(failure, err)
	}
	deletions := make([]*Deletion, len(results))
	for i, result := range results {
		deletions[i] = result.Deletion
	}
	return results, errors.Join(failure, e.finishErasures(ctx, deletions...), e.memory.NewSweeper().Sweep(ctx))
}

func (e *Engine) pruneOne(ctx context.Context, request PruneRequest, thread Summary) (_ *Pruned, err error) {
	result := &Pruned{Deletion: &Deletion{Thread: thread.Thread, Status: thread.Status}}
	if request.DryRun {
		return result, nil
	}
	if request.Archive != nil {
		result.Archive, err = request.Archive(thread)
		if err != nil {
			return nil, fmt.Errorf("not archived, and so not deleted: %w", err)
		}
	}
	result.Deletion, err = e.DeleteThread(ctx, DeleteRequest{
		Caller: request.Caller, Thread: thread.Thread, Erase: request.Erase, IfHead: thread.Head,
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}
