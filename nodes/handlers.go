package nodes

import (
	"context"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// handler makes one attempt at a task. A nil write changes nothing. [Runner.Run] has set
// the timeout and contains a panic, and the fold decides on retries.
type handler func(r *Runner, ctx context.Context, a *Attempt) (*events.Write, error)

// handlers has every kind whose work is not [graph.Delegates].
var handlers = map[graph.Kind]handler{
	graph.ScriptNode:   (*Runner).runScript,
	graph.ApprovalNode: (*Runner).runApproval,
	graph.FuncNode:     (*Runner).runFunc,
	graph.HTTPNode:     callingOut((*Runner).prepareHTTP),
	graph.ServiceNode:  callingOut((*Runner).prepareService),
	graph.PublishNode:  callingOut((*Runner).preparePublish),
	graph.LLMNode:      callingOut((*Runner).prepareLLM),
	graph.MCPNode:      callingOut((*Runner).prepareMCP),
	graph.SleepNode:    (*Runner).afterWait,
	graph.SignalNode:   (*Runner).afterWait,
}

// sender sends a request that has been built, and makes the write from its answer. It may be called again.
type sender func() (*events.Write, error)

// callingOut is the handler of a kind whose work is [graph.CallsOut]. Building a request may mean a long
// wait for the thread's semaphore, so it is sent only if the task is still wanted after that.
func callingOut(prepare func(*Runner, context.Context, *Attempt) (sender, error)) handler {
	return func(r *Runner, ctx context.Context, a *Attempt) (*events.Write, error) {
		send, err := prepare(r, ctx, a)
		if err != nil {
			return nil, err
		}
		a.permit.releaseSlot()
		if a.Wanted != nil {
			if err := a.Wanted(ctx); err != nil {
				return nil, err
			}
		}
		return a.outlastConflict(ctx, a.paced(ctx, send))
	}
}

func (r *Runner) runScript(ctx context.Context, a *Attempt) (*events.Write, error) {
	env := a.env()
	env.Memory = r.memoryOf(a)
	return compiled(a.Node.Script).Run(ctx, env), nil
}

// afterWait makes the write of a task whose wait is over. A sleep has no value.
func (*Runner) afterWait(ctx context.Context, a *Attempt) (*events.Write, error) {
	if wait := a.Node.Wait; wait.Until != nil { // the fold does not wait for a script that fails
		if _, err := wait.WakeTime(a.State, a.Input, &a.Task); err != nil {
			return nil, err
		}
	}
	return a.respond(ctx, a.Signal, "the signal's value")
}

// runFunc returns when ctx ends, even if the function does not.
func (*Runner) runFunc(ctx context.Context, a *Attempt) (*events.Write, error) {
	if a.Func == nil {
		return nil, final("this process lacks the Go function %q; run the thread from the program that defines it",
			a.Node.Func)
	}
	own := *a // the function may outlive the caller's
	own.Emit = func(chunk any) {
		if a.Emit != nil && ctx.Err() == nil {
			a.Emit(chunk)
		}
	}
	run := func() (*events.Write, error) { return own.Func(ctx, &own) }
	if a.Inline && a.Node.Timeout == 0 {
		return new(*outcomeOf(run)), nil // the function may return the same write for every task
	}
	select {
	case write := <-start(run):
		return write, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the task was stopped: %w", ctx.Err())
	}
}
