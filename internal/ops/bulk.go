package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// DefaultParallel is how many threads a bulk action works on at once, unless it is told.
const DefaultParallel = 16

// idleCheckEvery is how often a bulk action looks whether a run that it waits for is idle.
const idleCheckEvery = 250 * time.Millisecond

// Bulk says how an action on many threads goes about them. The failure of one stops
// none of the others. Its functions may be nil, and are called concurrently.
type Bulk struct {
	Parallel int
	Progress func(done, total int)
	Failed   func(thread string, err error)
	// Skipped hears of a thread that is left out on purpose, or is too damaged to be named.
	Skipped func(thread string, why error)
	// Idle hears by how many the idle runs have changed: those that the action still waits for, while they
	// wait for a signal, an answer or a timer. That can take days, so they do not count toward Parallel.
	Idle func(change int)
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
	if b.Idle == nil {
		b.Idle = func(int) {}
	}
	return b
}

// Many picks the threads of a bulk action. It leaves out subgraphs, which go with their owners.
type Many struct {
	Where  string // a condition on the index's table threads
	Status events.Status
	Graph  string
	Bulk   Bulk
}

// The causes for which a thread is left out of a bulk action.
var (
	ErrMovedOn  = errors.New("does not match any more")
	ErrRepeated = errors.New("has had this request already")
	ErrEdited   = errors.New("has not run since a fork, a rewind or an update")
)

// Pick returns the threads that a bulk action would begin with, by ID.
func (e *Engine) Pick(ctx context.Context, by Caller, many Many) ([]Summary, error) {
	if err := e.admit(ctx, by, administer); err != nil {
		return nil, err
	}
	if many.Where == "" && many.Status == "" {
		return nil, refusal.WrongCall("an action on many threads needs a condition or a status")
	}
	filter := Filter{Status: many.Status, Graph: many.Graph}
	return e.pick(ctx, ThreadsRequest{Caller: by, Filter: filter, Where: many.Where}, many.Bulk.orDefaults())
}

func (e *Engine) pick(ctx context.Context, request ThreadsRequest, bulk Bulk) (found []Summary, _ error) {
	request.Filter.TopLevel = true
	for thread, err := range e.Threads(ctx, request) {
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

// precondition may refuse a thread. It is checked on the thread's actor, so the record that
// follows is committed only if the thread is still as it was checked. It may be nil.
type precondition func(*service.Turn) error

func (p precondition) check(t *service.Turn) error {
	if p == nil {
		return nil
	}
	return p(t)
}

// stillMatches refuses with [ErrMovedOn] a thread that has left the selection since it was picked.
func (e *Engine) stillMatches(ctx context.Context, many Many, thread string) precondition {
	return func(t *service.Turn) (err error) {
		matches := many.Status == "" || t.Header().Status == many.Status
		if matches && many.Where != "" {
			matches, err = e.meets(ctx, many.Where, thread)
		}
		if err == nil && !matches {
			return refusal.Refused("the thread %q %w", thread, ErrMovedOn)
		}
		return err
	}
}

// actOnMany picks the threads and acts on each. Once they are picked, its result is not nil, even with an error.
func actOnMany[R any](
	ctx context.Context, e *Engine, by Caller, many Many, act func(Summary, precondition) (*R, error),
) ([]*R, error) {
	if err := e.admitWrite(ctx, by, administer); err != nil {
		return nil, err
	}
	threads, err := e.Pick(ctx, by, many)
	if err != nil {
		return nil, err
	}
	bulk := many.Bulk.orDefaults()
	return inParallel(ctx, bulk, threads, func(thread Summary, release func()) (*R, error) {
		var matched atomic.Bool // until then, the thread's waits are from before this action
		stop := e.releaseWhenIdle(ctx, bulk, thread.Thread, &matched, release)
		defer stop()
		stillMatches := e.stillMatches(ctx, many, thread.Thread)
		result, err := act(thread, func(t *service.Turn) error {
			defer matched.Store(true)
			return stillMatches(t)
		})
		if Code(err) == UnknownThread {
			err = fmt.Errorf("the thread %q %w", thread.Thread, ErrMovedOn)
		}
		for _, cause := range []error{ErrMovedOn, ErrRepeated, ErrEdited, fold.ErrUndone} {
			if errors.Is(err, cause) {
				bulk.Skipped(thread.Thread, err)
				return nil, nil
			}
		}
		return result, err
	})
}

// releaseWhenIdle calls release once a thread is idle, and counts it as that until stop is called.
func (e *Engine) releaseWhenIdle(
	ctx context.Context, bulk Bulk, thread string, matched *atomic.Bool, release func(),
) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for clock.Sleep(ctx, idleCheckEvery) {
			if matched.Load() && e.isIdle(ctx, thread) {
				release()
				bulk.Idle(1)
				<-ctx.Done()
				bulk.Idle(-1)
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

// isIdle reports whether a thread or a subgraph of it waits for a signal, an answer or a timer.
func (e *Engine) isIdle(ctx context.Context, thread string) bool {
	header, err := e.reader.Header(ctx, thread)
	if err != nil || len(header.Waiting) == 0 { // the action itself reports a thread that cannot be read
		return false
	}
	result, err := e.reader.Result(ctx, thread, now())
	return err == nil && slices.ContainsFunc(result.Waiting, func(wait events.Wait) bool {
		kind := graph.Kind(wait.Kind)
		return kind == graph.SignalNode || kind == graph.SleepNode || wait.Kind == "interrupt"
	})
}

// forEach returns the results of work that are not nil, in the threads' order.
func forEach[R any](ctx context.Context, bulk Bulk, threads []Summary, work func(Summary) (*R, error)) ([]*R, error) {
	return inParallel(ctx, bulk, threads, func(thread Summary, _ func()) (*R, error) { return work(thread) })
}

// inParallel is [forEach] for work that may call release, to let the next thread begin before it has ended.
func inParallel[R any](
	ctx context.Context, bulk Bulk, threads []Summary, work func(_ Summary, release func()) (*R, error),
) ([]*R, error) {
	var done, failed atomic.Int64
	results := make([]*R, len(threads))
	var group sync.WaitGroup
	slots := semaphore.NewWeighted(int64(bulk.Parallel))
	bulk.Progress(0, len(threads))
	for i := 0; i < len(threads) && slots.Acquire(ctx, 1) == nil; i++ {
		group.Go(func() {
			release := sync.OnceFunc(func() { slots.Release(1) })
			defer release()
			result, err := work(threads[i], release)
			results[i] = result
			if err != nil && ctx.Err() == nil {
				failed.Add(1)
				bulk.Failed(threads[i].Thread, err)
			}
			bulk.Progress(int(done.Add(1)), len(threads))
		})
	}
	group.Wait()
	results = slices.DeleteFunc(results, func(r *R) bool { return r == nil })
	if ctx.Err() == nil && failed.Load() > 0 {
		return results, &BulkError{Failed: int(failed.Load()), Total: len(threads)}
	}
	return results, ctx.Err()
}
