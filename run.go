package foldgraph

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// begin registers a graph's code, and reads the options of a call on it.
func (e *Engine) begin(p *program, m method, options []CallOption) (*settings, error) {
	if err := e.register(p); err != nil {
		return nil, err
	}
	return settingsOf(m, options)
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
func (g *Graph[S]) Run(
	ctx context.Context, e *Engine, thread string, input any, options ...CallOption,
) (Result[S], error) {
	s, err := e.begin(g.program(), runMethod, options)
	if err != nil {
		return Result[S]{}, err
	}
	values, err := g.p.values("the input", input)
	if err != nil {
		return Result[S]{}, err
	}
	outcome, err := e.ops.Run(ctx, s.runRequest(g.p, thread, values))
	return ran[S](s.wait, outcome, err)
}

func (s *settings) runRequest(p *program, thread string, input map[string]any) ops.RunRequest {
	return ops.RunRequest{
		Caller: s.Caller, Graph: p.graph, Thread: thread, Input: input, Context: s.context,
		IfBusy: s.ifBusy, Wait: s.wait,
	}
}

// Resume goes on after an interrupt, a failure, a cancel, a crash or an edit, and
// returns as [Graph.Run] does. Tasks that had finished do not run again. Answer
// an interrupt with [Answer].
func (g *Graph[S]) Resume(ctx context.Context, e *Engine, thread string, options ...CallOption) (Result[S], error) {
	s, err := e.begin(g.program(), resumeMethod, options)
	if err != nil {
		return Result[S]{}, err
	}
	outcome, err := e.ops.Resume(ctx, s.resumeRequest(g.p, thread))
	return ran[S](s.wait, outcome, err)
}

func (s *settings) resumeRequest(p *program, thread string) ops.ResumeRequest {
	return ops.ResumeRequest{
		Caller: s.Caller, Thread: thread, OfGraph: p.graph.Name, Answers: s.answers, Signer: s.signer, Wait: s.wait,
	}
}

// Wait waits until the thread's latest run has stopped, and runs it here if no
// other process does. It returns as [Graph.Run] does, but never cancels the run.
func (g *Graph[S]) Wait(ctx context.Context, e *Engine, thread string) (Result[S], error) {
	if err := e.register(g.program()); err != nil {
		return Result[S]{}, err
	}
	outcome, err := e.ops.Await(ctx, ops.AwaitRequest{Caller: processUser(), Thread: thread, OfGraph: g.Name()})
	return ran[S](ops.UntilStopped, outcome, err)
}

// Signal delivers an outside event to a thread's signal node, and returns once it
// is in the log. One that comes early is kept for the runs that the thread has now.
func (e *Engine) Signal(ctx context.Context, thread, name string, value any, options ...CallOption) error {
	s, err := settingsOf(signalMethod, options)
	if err != nil {
		return err
	}
	value, err = argument("the signal's value", value)
	if err != nil {
		return err
	}
	signal := events.Signal{Name: name, Value: value}
	_, err = e.ops.Signal(ctx, ops.SignalRequest{Caller: s.Caller, Thread: thread, Signal: signal})
	return public(err)
}

// Cancel stops a thread's run, in whichever process, also one that has failed. It undoes the tasks whose
// nodes have an [Undo], and waits for that as Resume would; an undo that fails is an [*Error]. With nothing
// to undo, finished tasks are kept for a resume, and the thread's warnings name those whose outcome is unknown.
func (e *Engine) Cancel(ctx context.Context, thread string, options ...CallOption) error {
	s, err := settingsOf(cancelMethod, options)
	if err != nil {
		return err
	}
	request := ops.CancelRequest{Caller: s.Caller, Thread: thread, Run: s.run, Undo: ops.UndoUnless(s.noUndo)}
	if s.wait != ops.Detach {
		request.Wait = ops.UntilStopped
	}
	outcome, err := e.ops.Cancel(ctx, request)
	if err == nil && outcome.Undoing && outcome.Error != nil {
		return outcome.Error
	}
	return public(err)
}
