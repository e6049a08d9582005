package ops

import (
	"context"
	"errors"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

type (
	// Observer follows what this process commits.
	Observer = service.Observer
	// TaskObserver is an [Observer] that also hears of each local task's write.
	TaskObserver = service.TaskObserver
)

// Register gives this process a graph's Go code: g with its reducers and routers,
// and the function of each Go node by name. Register its subgraphs too.
func (e *Engine) Register(g *graph.Graph, funcs map[string]nodes.Func) { e.runner.Register(g, funcs) }

// Work makes this process a worker of a queue, until ctx ends.
func (e *Engine) Work(ctx context.Context, queue string, handler nodes.Handler, options nodes.WorkOptions) error {
	options.Logger = e.logger
	return nodes.Work(ctx, e.store, queue, handler, options)
}

// ActiveThreads is how many threads this process is at work on.
func (e *Engine) ActiveThreads() int { return e.runner.Active() }

// WaitingForLimits counts the tasks that wait in this process, by the name of their limit.
func (e *Engine) WaitingForLimits() map[string]int { return e.runner.WaitingForLimits() }

// Observe adds an observer.
func (e *Engine) Observe(observer Observer) { e.runner.Observe(observer) }

// Usage says how much the store holds, and how much work waits in it.
func (e *Engine) Usage(ctx context.Context) (streams.Usage, error) {
	deployments, err := e.store.Deployed(ctx)
	if err != nil {
		return streams.Usage{}, err
	}
	var readers []streams.Trigger
	for _, d := range deployments {
		g, err := e.reader.Definition(d.Version)
		if streams.IsTransient(err) {
			return streams.Usage{}, err
		}
		if err != nil {
			continue // a fold service logs that it does not serve the graph
		}
		for _, t := range g.Triggers {
			if t.Stream != "" {
				trigger := streams.Trigger{Graph: g.Name, Name: t.Name, Stream: t.Stream, Subject: t.Subject}
				readers = append(readers, trigger)
			}
		}
	}
	return e.store.Usage(ctx, readers...)
}

// SetAckWait sets how long the workers of every queue may be silent.
func (e *Engine) SetAckWait(ctx context.Context, wait time.Duration) error {
	return e.store.SetAckWait(ctx, wait)
}

// Address is the NATS server's URL, and the token that clients of an embedded one need.
func (e *Engine) Address() (url, token string) { return e.store.URL(), e.store.Token() }

// AwaitLoss returns nil when ctx ends, and an error if the connection closes for
// good before that, as when its credentials are revoked.
func (e *Engine) AwaitLoss(ctx context.Context) error {
	conn := e.store.Conn()
	for !conn.IsClosed() {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
	return errors.Join(errors.New("the connection to NATS has closed for good"), conn.LastError())
}

// Writable reports whether the engine may change threads.
func (e *Engine) Writable() bool { return e.runner != nil }

// Ping reads from the store, to see that it answers.
func (e *Engine) Ping(ctx context.Context) error {
	_, err := e.store.Head(ctx, events.KeyOf("")) // no thread has the empty ID
	return err
}
