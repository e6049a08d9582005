package foldgraph

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/service"
)

// Update folds values, given as an input is, into a new checkpoint, and runs
// nothing. It fails with [ErrBusy] on a running thread.
func (g *Graph[S]) Update(ctx context.Context, e *Engine, thread string, values any, options ...CallOption) (Result[S], error) {
	c, err := e.beginOn(ctx, g.program(), thread, "Update", options)
	if err != nil {
		return Result[S]{}, err
	}
	update, err := g.p.values("the update", values)
	if err != nil {
		return Result[S]{}, err
	}
	return edited[S](e.stack.Update(ctx, service.UpdateRequest{Caller: c.Caller, Thread: thread, Values: update, AsNode: c.asNode, Graph: g.p.graph}))
}

// Fork starts the thread to with a copy of a thread's history up to a step, and runs nothing.
func (g *Graph[S]) Fork(ctx context.Context, e *Engine, thread string, step int, to string, options ...CallOption) (Result[S], error) {
	c, err := e.beginOn(ctx, g.program(), thread, "Fork", options)
	if err != nil {
		return Result[S]{}, err
	}
	return edited[S](e.stack.Fork(ctx, c.Caller, thread, step, to))
}

// Rewind appends a copy of an earlier checkpoint, and runs nothing. The steps
// between stay in the history.
func (g *Graph[S]) Rewind(ctx context.Context, e *Engine, thread string, step int, options ...CallOption) (Result[S], error) {
	c, err := e.beginOn(ctx, g.program(), thread, "Rewind", options)
	if err != nil {
		return Result[S]{}, err
	}
	return edited[S](e.stack.Rewind(ctx, c.Caller, thread, step))
}

// Migrate moves a thread to this definition in a new checkpoint, and runs nothing.
// If convert is not nil, it changes a copy of the old values into the new ones.
// It may be called more than once.
func (g *Graph[S]) Migrate(ctx context.Context, e *Engine, thread string, convert func(values map[string]any) error, options ...CallOption) (Result[S], error) {
	c, err := e.beginOn(ctx, g.program(), thread, "Migrate", options)
	if err != nil {
		return Result[S]{}, err
	}
	return edited[S](e.stack.Migrate(ctx, c.Caller, thread, fold.Migration{Graph: g.p.graph, Renames: c.renames,
		Convert: func(old events.State) (_ map[string]any, err error) {
			defer contain(&err)
			values := govalue.Clone(events.Values(old)).(map[string]any)
			if convert != nil {
				if err := convert(values); err != nil {
					return nil, err
				}
			}
			return g.p.values("the migrated state", values)
		},
	}))
}
