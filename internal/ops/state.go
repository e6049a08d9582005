package ops

import (
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/views"
)

type (
	// Checkpoint is a thread after one step. Its state costs nothing until it is read.
	Checkpoint = fold.Checkpoint
	// Summary is where a thread stands, by its last record.
	Summary = views.Summary
	// Filter picks threads.
	Filter = views.Filter
)

// Header returns the header of a thread's last record. It folds nothing, and fails
// with [ErrNoThread] unless the thread exists.
func (e *Engine) Header(ctx context.Context, request ThreadRequest) (*events.Header, error) {
	if err := e.admit(ctx, request.Caller, readThreads, request.Thread); err != nil {
		return nil, err
	}
	header, err := e.reader.Header(ctx, request.Thread)
	if err != nil {
		return nil, err
	}
	if err := fold.CheckGraph(request.Thread, header.Graph, request.OfGraph); err != nil {
		return nil, err
	}
	return header, nil
}

// State says where a thread stands.
func (e *Engine) State(ctx context.Context, request ThreadRequest) (*events.Result, error) {
	if err := e.admit(ctx, request.Caller, readThreads, request.Thread); err != nil {
		return nil, err
	}
	result, err := e.reader.Result(ctx, request.Thread, now())
	if err != nil {
		return nil, err
	}
	if err := fold.CheckGraph(request.Thread, result.Graph, request.OfGraph); err != nil {
		return nil, err
	}
	return result, nil
}

// Checkpoint returns a thread as it was after a step.
func (e *Engine) Checkpoint(ctx context.Context, request StepRequest) (*Checkpoint, error) {
	if err := e.admit(ctx, request.Caller, readThreads, request.Thread); err != nil {
		return nil, err
	}
	past, err := e.reader.At(ctx, request.Thread, request.Step)
	if err != nil {
		return nil, err
	}
	if err := fold.CheckGraph(request.Thread, past.Header().Graph, request.OfGraph); err != nil {
		return nil, err
	}
	return past.Checkpoint(), nil
}

// History yields a thread's checkpoints, oldest first. It ends after an error.
func (e *Engine) History(ctx context.Context, request ThreadRequest) iter.Seq2[*Checkpoint, error] {
	if err := e.admitRead(ctx, request); err != nil {
		return failing[*Checkpoint](err)
	}
	return e.reader.Checkpoints(ctx, request.Thread)
}

// ThreadsRequest lists threads.
type ThreadsRequest struct {
	Caller
	Filter Filter
	Where  string // if set, a condition on the index's table threads
}

// Threads lists threads in no useful order. It goes on after an error whose code is [Damaged].
func (e *Engine) Threads(ctx context.Context, request ThreadsRequest) iter.Seq2[Summary, error] {
	if err := e.admit(ctx, request.Caller, readThreads); err != nil {
		return failing[Summary](err)
	}
	if request.Where != "" {
		return e.threadsWhere(ctx, request)
	}
	all := e.views.Threads(ctx, request.Filter)
	if seesAll(request.Caller) {
		return all
	}
	return func(yield func(Summary, error) bool) {
		for thread, err := range all {
			seen := false
			if err == nil {
				seen, err = e.sees(ctx, request.Caller, thread)
			}
			if err != nil && Code(err) != Damaged { // nobody can be shown to own a damaged one
				yield(Summary{}, err)
				return
			}
			if seen && !yield(thread, nil) {
				return
			}
		}
	}
}

// failing yields only an error.
func failing[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}
