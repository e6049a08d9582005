package ops

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// resultInBulk is what one thread's outcome counts as among many.
func resultInBulk(outcome *Outcome, err error) (*events.Result, error) {
	switch {
	case outcome == nil:
		return nil, err
	case outcome.Repeated && err == nil:
		return nil, fmt.Errorf("the thread %q %w", outcome.Thread, ErrRepeated)
	}
	return outcome.Result, err
}

// CancelManyRequest cancels the runs of many threads.
type CancelManyRequest struct {
	Caller
	Many Many
	Undo UndoMode
	Wait Wait // as [Engine.PreferService] changes it for each thread
}

// CancelMany counts an undo that fails as a failure.
func (e *Engine) CancelMany(ctx context.Context, r CancelManyRequest) ([]*events.Result, error) {
	return actOnMany(ctx, e, r.Caller, r.Many, func(thread Summary, only precondition) (*events.Result, error) {
		wait, err := e.PreferService(ctx, GraphRequest{Caller: r.Caller, Name: thread.Graph}, r.Wait)
		if err != nil {
			return nil, err
		}
		one := CancelRequest{Caller: r.Caller, Thread: thread.Thread, Undo: r.Undo, Wait: wait, only: only}
		result, err := resultInBulk(e.Cancel(ctx, one))
		if err == nil && result.Undoing && result.Error != nil {
			err = fmt.Errorf("its undo failed: %w", result.Error)
		}
		return result, err
	})
}

// SignalManyRequest delivers one event to many threads.
type SignalManyRequest struct {
	Caller
	Many   Many
	Signal events.Signal
}

// SignalMany waits for no run.
func (e *Engine) SignalMany(ctx context.Context, r SignalManyRequest) ([]*events.Result, error) {
	return actOnMany(ctx, e, r.Caller, r.Many, func(thread Summary, only precondition) (*events.Result, error) {
		one := SignalRequest{Caller: r.Caller, Thread: thread.Thread, Signal: r.Signal, only: only}
		return resultInBulk(e.Signal(ctx, one))
	})
}

// MigrateManyRequest moves many threads to another definition, as [MigrateRequest] does one.
type MigrateManyRequest struct {
	Caller
	Many    Many
	Graph   *graph.Graph
	Renames map[string]string
	Convert func(old events.State) (map[string]any, error) // it is called concurrently
}

// MigrateMany fails for each thread of another graph.
func (e *Engine) MigrateMany(ctx context.Context, r MigrateManyRequest) ([]*events.Result, error) {
	return actOnMany(ctx, e, r.Caller, r.Many, func(thread Summary, only precondition) (*events.Result, error) {
		return resultInBulk(e.Migrate(ctx, MigrateRequest{
			Caller: r.Caller, Thread: thread.Thread, Graph: r.Graph, Renames: r.Renames, Convert: r.Convert, only: only,
		}))
	})
}

// ResumeManyRequest resumes many threads.
type ResumeManyRequest struct {
	Caller
	Many    Many
	Answers []events.Answer // for each
	Wait    Wait            // as [Engine.PreferService] changes it for each thread
}

// Resumed is the result of [Engine.ResumeMany].
type Resumed struct {
	Results []*events.Result
	// Drove and Followed say whether any run was driven here, and whether any was left to a fold service.
	Drove, Followed bool
}

// ResumeMany skips a thread that is undone, or has not run since an edit. Without answers, it passes over
// one that a live process drives. A run that fails or is cancelled counts as a failure.
func (e *Engine) ResumeMany(ctx context.Context, r ResumeManyRequest) (*Resumed, error) {
	var drove, followed atomic.Bool
	results, err := actOnMany(ctx, e, r.Caller, r.Many, func(thread Summary, only precondition) (*events.Result, error) {
		if thread.Status == events.Running && len(r.Answers) == 0 {
			header, err := e.reader.Header(ctx, thread.Thread)
			if err != nil || e.isDriven(ctx, header) {
				return nil, err
			}
		}
		wait, err := e.PreferService(ctx, GraphRequest{Caller: r.Caller, Name: thread.Graph}, r.Wait)
		if err != nil {
			return nil, err
		}
		drove.CompareAndSwap(false, wait == UntilStoppedOrCancel)
		followed.CompareAndSwap(false, wait == Follow)
		result, err := resultInBulk(e.Resume(ctx, ResumeRequest{
			Caller: r.Caller, Thread: thread.Thread, Answers: r.Answers, Wait: wait, only: unlessEdited(only),
		}))
		switch {
		case result == nil:
		case result.Status == events.Failed && result.Error != nil:
			err = result.Error
		case result.Status == events.Cancelled:
			err = errors.New("the run was cancelled")
		}
		return result, err
	})
	if results == nil {
		return nil, err
	}
	return &Resumed{Results: results, Drove: drove.Load(), Followed: followed.Load()}, err
}

// unlessEdited keeps a resume of many threads from running a what-if, whose side effects would happen again.
func unlessEdited(only precondition) precondition {
	return func(t *service.Turn) error {
		if err := only(t); err != nil || !t.Edited() {
			return err
		}
		return refusal.Refused("the thread %q %w", t.Header().Thread, ErrEdited)
	}
}

// DeleteManyRequest removes many threads, as [DeleteRequest] does one.
type DeleteManyRequest struct {
	Caller
	Many          Many
	Erase, NoUndo bool
}

// DeleteMany does once, at its end, the steps that concern the whole store.
func (e *Engine) DeleteMany(ctx context.Context, r DeleteManyRequest) ([]*Deletion, error) {
	deletions, err := actOnMany(ctx, e, r.Caller, r.Many, func(thread Summary, only precondition) (*Deletion, error) {
		one := DeleteRequest{Caller: r.Caller, Thread: thread.Thread, Erase: r.Erase, NoUndo: r.NoUndo, only: only}
		earlier, err := e.deletedPredecessor(ctx, one)
		if err != nil {
			return nil, err
		}
		if earlier != nil {
			return nil, fmt.Errorf("the ID %q %w", thread.Thread, ErrRepeated)
		}
		return e.DeleteThread(ctx, one)
	})
	if deletions == nil || ctx.Err() != nil {
		return deletions, err
	}
	return deletions, errors.Join(err, e.finishDeletions(ctx, deletions, r.Erase))
}

func (e *Engine) finishDeletions(ctx context.Context, deletions []*Deletion, erase bool) error {
	if err := e.CleanUp(ctx); err != nil {
		return err
	}
	if erase && len(deletions) == 0 { // an earlier try may have deleted them all, and been cut short
		_, err := e.scrub(ctx, 0)
		return err
	}
	return e.finishErasures(ctx, deletions...)
}
