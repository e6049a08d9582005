package nodes

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/streams"
)

// Attempt is one try at a task.
type Attempt struct {
	Task   events.Task // its State is not set
	Node   *graph.Node
	State  events.State    // already filtered by the node's reads; nil for a Send
	Input  any             // a Send's
	Signal any             // the value that a signal node has waited for, or the reply of a decided approval
	Func   Func            // the code of a Go node
	Emit   func(chunk any) // passes a JSON value to live watchers; may be nil

	// Offers stand in for the servers that made them, which are then not asked for their tools.
	Offers []events.Offer
	// StoredOffers are those that the thread's log holds, by node, so that a write need only name them.
	StoredOffers map[string]events.Digest

	// Callback returns the URL that delivers a signal to the task's run. It may be nil.
	Callback func(ctx context.Context, signal string) (string, error)

	// Semaphore, if set, is shared by the tasks of one thread. A wait for it is no part of the timeout.
	Semaphore *Semaphore
	// Wanted, if set, is called before a request is sent, which may be long after the task began.
	// It returns nil once it knows that the task is still wanted.
	Wanted func(ctx context.Context) error

	// Pay, if set, is called as each request leaves. It returns once the node's limit allows that.
	Pay func(ctx context.Context) error

	// Restarted says that a process may have begun this same attempt before, and then
	// crashed or was cancelled.
	Restarted bool

	// Inline runs a Go function that has no timeout on the caller's goroutine, so
	// the caller waits for it even after the context has ended.
	Inline bool

	permit *permit // of Semaphore, during Run
}

// Func is the code of a Go node. A nil write changes nothing. An error that wraps
// an [*events.Error] keeps its code, and any other is a node_error.
type Func func(ctx context.Context, a *Attempt) (*events.Write, error)

// Runner runs tasks in this process. It is safe for concurrent use.
type Runner struct {
	Store    *streams.Store // for service and publish nodes
	Memory   *memory.Memory // for scripts; may be nil
	Commands *Commands      // for mcp nodes; may be nil
	// DryRun keeps scripts from changing memory.
	DryRun bool
	// Model, if set, runs in place of every llm node. The simulation has no network to reach a model by.
	Model Func
}

// Run makes one attempt at a task, within the node's timeout. The write is never
// nil: a failure is its Error. The caller sets its ticket, and drops it if ctx
// has ended. For a sleep or a signal the caller has done the waiting.
func (r *Runner) Run(ctx context.Context, a *Attempt) *events.Write {
	var clock *taskClock
	limit, isFunc := a.Node.RunTimeout(), a.Node.Kind.Work() == graph.RunsGo
	if limit > 0 {
		var stop func()
		if isFunc { // it never waits for room, and may want to know its deadline
			ctx, stop = context.WithTimeoutCause(ctx, limit, errTimeout)
		} else {
			ctx, clock, stop = startClock(ctx, limit)
		}
		defer stop()
	}
	if a.Semaphore != nil && !isFunc {
		own := *a
		own.permit = &permit{semaphore: a.Semaphore, clock: clock}
		defer own.permit.release()
		a = &own
	}
	write := outcomeOf(func() (*events.Write, error) { return r.runKind(ctx, a) })
	unanswered := write.Error != nil && write.Error.Status == 0
	if unanswered && errors.Is(context.Cause(ctx), errTimeout) {
		return write.AsFailure(timedOut(a.Node, limit))
	}
	return write
}

func (r *Runner) runKind(ctx context.Context, a *Attempt) (*events.Write, error) {
	if a.Node.Kind == graph.LLMNode && r.Model != nil {
		return r.Model(ctx, a)
	}
	handle := handlers[a.Node.Kind]
	if handle == nil {
		return nil, final("a %s node is not run in the process that drives its thread", a.Node.Kind)
	}
	return handle(r, ctx, a)
}

func (a *Attempt) env() script.Env {
	return script.Env{State: a.State, Input: a.Input, Task: &a.Task, Emit: a.Emit, Slots: a.permit, Callback: a.Callback}
}

func compiled(s *graph.Script) *script.Script { return (*script.Script)(s) }
