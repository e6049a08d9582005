package foldgraph

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// Update folds values, given as an input is, into a new checkpoint, and runs
// nothing. It fails with [ErrBusy] on a running thread.
func (g *Graph[S]) Update(
	ctx context.Context, e *Engine, thread string, values any, options ...CallOption,
) (Result[S], error) {
	s, err := e.begin(g.program(), updateMethod, options)
	if err != nil {
		return Result[S]{}, err
	}
	update, err := g.p.values("the update", values)
	if err != nil {
		return Result[S]{}, err
	}
	return edited[S](e.ops.Update(ctx, ops.UpdateRequest{
		Caller: s.Caller, Thread: thread, OfGraph: g.Name(), Values: update, AsNode: s.asNode, Graph: g.p.graph,
	}))
}

// Fork starts the thread to with a copy of a thread's history up to a step, and runs nothing.
func (g *Graph[S]) Fork(
	ctx context.Context, e *Engine, thread string, step int, to string, options ...CallOption,
) (Result[S], error) {
	s, err := e.begin(g.program(), forkMethod, options)
	if err != nil {
		return Result[S]{}, err
	}
	request := ops.ForkRequest{Caller: s.Caller, Thread: thread, OfGraph: g.Name(), Step: step, To: to}
	return edited[S](e.ops.Fork(ctx, request))
}

// Rewind appends a copy of an earlier checkpoint, and runs nothing. The steps
// between stay in the history.
func (g *Graph[S]) Rewind(
	ctx context.Context, e *Engine, thread string, step int, options ...CallOption,
) (Result[S], error) {
	s, err := e.begin(g.program(), rewindMethod, options)
	if err != nil {
		return Result[S]{}, err
	}
	request := ops.StepRequest{Caller: s.Caller, Thread: thread, OfGraph: g.Name(), Step: step}
	return edited[S](e.ops.Rewind(ctx, request))
}

// Migrate moves a thread to this definition in a new checkpoint, and runs nothing.
// If convert is not nil, it changes a copy of the old values into the new ones.
// It may be called more than once.
func (g *Graph[S]) Migrate(
	ctx context.Context, e *Engine, thread string, convert func(values map[string]any) error, options ...CallOption,
) (Result[S], error) {
	s, err := e.begin(g.program(), migrateMethod, options)
	if err != nil {
		return Result[S]{}, err
	}
	convertCopy := func(old events.State) (_ map[string]any, err error) {
		defer contain(&err)
		values := govalue.Clone(events.Values(old)).(map[string]any)
		if convert != nil {
			if err := convert(values); err != nil {
				return nil, err
			}
		}
		return g.p.values("the migrated state", values)
	}
	return edited[S](e.ops.Migrate(ctx, ops.MigrateRequest{
		Caller: s.Caller, Thread: thread, Graph: g.p.graph, Renames: s.renames, Convert: convertCopy,
	}))
}
