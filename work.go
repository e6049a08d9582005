package foldgraph

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/nodes"
)

// Work does the tasks of a queue with a Go function, at most concurrency of them
// at once, for a graph in Go or in a file. Any number of processes may share a
// queue. When ctx ends or the engine closes, it lets its tasks finish for up to
// 25 seconds, and returns nil.
func Work[In, Out any](ctx context.Context, e *Engine, queue string, concurrency int, run Func[In, Out]) error {
	switch err := errors.Join(planOf[In]().Unfit, checkResult(planOf[Out]().Deref())); {
	case err != nil:
		return refusal.WrongCall("the worker of the queue %q: %w", queue, err)
	case run == nil || concurrency < 1:
		return refusal.WrongCall("the worker of the queue %q needs a function, and a concurrency of 1 or more", queue)
	}
	ctx, done, err := e.job(ctx)
	if err != nil {
		return err
	}
	defer done()
	adapted := adapt(run)
	handler := func(ctx context.Context, job *nodes.Job) (*events.Write, error) {
		return adapted(ctx, e.newTask(&job.Task, job.Emit), nil, job.Task.State.Value)
	}
	return public(e.ops.Work(ctx, queue, handler, nodes.WorkOptions{Concurrency: concurrency}))
}
