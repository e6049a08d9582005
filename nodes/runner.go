package nodes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/memory"
	"github.com/foldgraph/foldgraph/streams"
)

// defaultTimeout bounds a call to another system, where the node sets no timeout.
const defaultTimeout = time.Minute

// Call is one attempt at a task.
type Call struct {
	Task   events.Task // its State is not set
	Node   *graph.Node
	State  events.State    // already filtered by the node's reads; nil for a Send
	Input  any             // a Send's
	Signal any             // the value that a signal node has waited for
	Func   Func            // the code of a Go node
	Emit   func(chunk any) // passes a JSON value to live watchers; may be nil
	// Turns, if set, is a semaphore that a script holds once it proves long or large.
	Turns  chan struct{}
	Intake *Intake // of its thread, for an HTTP, a service or a publish node; may be nil

	// Restarted says that a process may have begun this same attempt before, and then
	// crashed or was cancelled.
	Restarted bool

	// Inline runs a Go function that has no timeout on the caller's goroutine, so
	// the caller waits for it even after the context has ended.
	Inline bool
}

// Func is the code of a Go node. A nil write changes nothing. An error that wraps
// an [*events.Error] keeps its code, and any other is a node_error.
type Func func(ctx context.Context, call *Call) (*events.Write, error)

// Runner runs tasks in this process. It is safe for concurrent use.
type Runner struct {
	Store  *streams.Store // for service and publish nodes
	Memory *memory.Memory // for scripts; may be nil
}

// Run makes one attempt at a task, within the node's timeout. The write is never
// nil: a failure is its Error. The caller sets its ticket, and drops it if ctx
// has ended. For a sleep or a signal the caller has done the waiting.
func (r *Runner) Run(ctx context.Context, call *Call) *events.Write {
	switch call.Node.Kind {
	case graph.HTTPNode:
		return call.runRequest(ctx, buildHTTP)
	case graph.ServiceNode, graph.PublishNode:
		return call.runRequest(ctx, r.buildMessage)
	default:
		return call.timed(ctx, 0, func(ctx context.Context) (*events.Write, error) { return r.runKind(ctx, call) })
	}
}

// timed makes an attempt within what is left of the node's timeout.
func (c *Call) timed(ctx context.Context, spent time.Duration, run func(context.Context) (*events.Write, error)) *events.Write {
	limit := timeoutOf(c.Node)
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit-spent, errTimeout)
		defer cancel()
	}
	write := attempt(func() (*events.Write, error) { return run(ctx) })
	if write.Error != nil && write.Error.Status == 0 && errors.Is(context.Cause(ctx), errTimeout) { // a status is an answer
		return &events.Write{Error: timedOut(c.Node, limit)}
	}
	return write
}

var errTimeout = errors.New("the task's time is up")

func timeoutOf(node *graph.Node) time.Duration {
	switch node.Kind {
	case graph.SleepNode, graph.SignalNode:
		return 0 // their timeout bounds the wait
	case graph.ServiceNode, graph.HTTPNode, graph.PublishNode:
		if node.Timeout == 0 {
			return defaultTimeout
		}
	}
	return node.Timeout
}

func timedOut(node *graph.Node, limit time.Duration) *events.Error {
	if node.Timeout == 0 {
		return events.Errorf(events.Timeout, "no answer within the default timeout of %v; set timeout on the node to wait longer", limit)
	}
	return events.Errorf(events.Timeout, "the task ran past its timeout of %v", limit)
}

func (r *Runner) runKind(ctx context.Context, call *Call) (*events.Write, error) {
	switch node := call.Node; node.Kind {
	case graph.ScriptNode:
		env := call.env()
		if r.Memory != nil {
			env.Memory = taskMemory{r.Memory, memory.Writer{Thread: call.Task.Thread, Task: call.Task.ID}}
		}
		return compiled(node.Script).Run(ctx, env), nil
	case graph.FuncNode:
		return runFunc(ctx, call)
	case graph.SleepNode:
		return nil, nil
	case graph.SignalNode:
		return call.respond(ctx, call.Signal, "the signal's value")
	default:
		return nil, final("a %s node is not run in the process that drives its thread", node.Kind)
	}
}

// runFunc returns when ctx ends, even if the function does not.
func runFunc(ctx context.Context, call *Call) (*events.Write, error) {
	if call.Func == nil {
		return nil, final("this process lacks the Go function %q; run the thread from the program that defines it", call.Node.Func)
	}
	own := *call // the function may outlive the caller's
	own.Emit = func(chunk any) {
		if call.Emit != nil && ctx.Err() == nil {
			call.Emit(chunk)
		}
	}
	run := func() (*events.Write, error) { return own.Func(ctx, &own) }
	if call.Inline && call.Node.Timeout == 0 {
		return new(*attempt(run)), nil // the function may return the same write for every task
	}
	select {
	case write := <-start(run):
		return write, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the task was stopped: %w", ctx.Err())
	}
}

func (c *Call) env() script.Env {
	return script.Env{State: c.State, Input: c.Input, Task: &c.Task, Emit: c.Emit, Turns: c.Turns}
}

func compiled(s *graph.Script) *script.Script { return (*script.Script)(s) }
