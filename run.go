package foldgraph

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/service"
)

// begin readies a call on a graph.
func (e *Engine) begin(p *program, method string, options []CallOption) (*call, error) {
	if err := e.register(p); err != nil {
		return nil, err
	}
	return newCall(method, options)
}

// beginOn readies a call on a thread, which must exist and be the graph's.
func (e *Engine) beginOn(ctx context.Context, p *program, thread, method string, options []CallOption) (*call, error) {
	c, err := e.begin(p, method, options)
	if err != nil {
		return nil, err
	}
	header, err := e.stack.Reader().Header(ctx, thread)
	if err != nil {
		return nil, public(err)
	}
	return c, p.belongs(header)
}

// Run runs the graph on a thread until it is done, is interrupted or fails. The
// thread is any text, or empty for a new ID. Every step is in the log before the
// next begins.
//
// The input is folded into the thread's state through the reducers. It is a map,
// a struct like a node's result, or an S, whose zero fields are left out. A nil
// input resumes a thread that is unfinished, as after a crash.
//
// If the run fails, the error wraps an [*Error], and the result is set too. If ctx
// ends while this process runs the thread, the run is cancelled, and can be
// resumed; use [Detach] for one that should outlive the call.
func (g *Graph[S]) Run(ctx context.Context, e *Engine, thread string, input any, options ...CallOption) (Result[S], error) {
	c, err := e.begin(g.program(), "Run", options)
	if err != nil {
		return Result[S]{}, err
	}
	values, err := g.p.values("the input", input)
	if err != nil {
		return Result[S]{}, err
	}
	outcome, err := e.run(ctx, g.p, thread, values, c)
	return ran[S](c, outcome, err)
}

func (e *Engine) run(ctx context.Context, p *program, thread string, input map[string]any, c *call) (*service.Outcome, error) {
	return e.stack.Run(ctx, service.RunRequest{
		Caller: c.Caller, Graph: p.graph, Thread: thread, Input: input, Context: c.context, IfBusy: c.ifBusy, Wait: c.wait,
	})
}

// Resume goes on after an interrupt, a failure, a cancel, a crash or an edit, and
// returns as [Graph.Run] does. Tasks that had finished do not run again. Answer
// an interrupt with [Answer].
func (g *Graph[S]) Resume(ctx context.Context, e *Engine, thread string, options ...CallOption) (Result[S], error) {
	c, err := e.beginOn(ctx, g.program(), thread, "Resume", options)
	if err != nil {
		return Result[S]{}, err
	}
	outcome, err := e.resume(ctx, thread, c)
	return ran[S](c, outcome, err)
}

func (e *Engine) resume(ctx context.Context, thread string, c *call) (*service.Outcome, error) {
	return e.stack.Resume(ctx, service.ResumeRequest{Caller: c.Caller, Thread: thread, Answers: c.answers, Wait: c.wait})
}

// Wait waits until the thread's latest run has stopped, and runs it here if no
// other process does. It returns as [Graph.Run] does, but never cancels the run.
func (g *Graph[S]) Wait(ctx context.Context, e *Engine, thread string) (Result[S], error) {
	c, err := e.beginOn(ctx, g.program(), thread, "Wait", nil)
	if err != nil {
		return Result[S]{}, err
	}
	t, err := e.stack.Reader().Load(ctx, events.KeyOf(thread))
	if err != nil {
		return Result[S]{}, public(err)
	}
	latest := ""
	if t.NextRun() != nil {
		queued := t.Result(0).Queued
		latest = queued[len(queued)-1]
	}
	outcome, err := e.stack.Await(ctx, thread, latest)
	return ran[S](c, outcome, err)
}

// Signal delivers an outside event to a thread's signal node, and returns once it
// is in the log. One that comes early is kept for the runs that the thread has now.
func (e *Engine) Signal(ctx context.Context, thread, name string, value any, options ...CallOption) error {
	c, err := newCall("Signal", options)
	if err == nil {
		value, err = argument("the signal's value", value)
	}
	if err == nil {
		_, err = e.stack.Signal(ctx, c.Caller, thread, events.Signal{Name: name, Value: value}, service.Detach)
	}
	return public(err)
}

// Cancel stops a thread's run, in whichever process, also one that has failed. Finished tasks
// are kept for a resume, and the thread's warnings name those whose outcome is unknown.
func (e *Engine) Cancel(ctx context.Context, thread string, options ...CallOption) error {
	c, err := newCall("Cancel", options)
	if err == nil {
		_, err = e.stack.Cancel(ctx, c.Caller, thread, c.run)
	}
	return public(err)
}

// Delete removes a thread with its subgraphs, and leaves a tombstone.
func (e *Engine) Delete(ctx context.Context, thread string, options ...CallOption) error {
	c, err := newCall("Delete", options)
	if err == nil {
		_, err = e.stack.Delete(ctx, service.DeleteRequest{Caller: c.Caller, Thread: thread, Erase: c.erase})
	}
	return public(err)
}
