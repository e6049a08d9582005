package ops

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// These operations say why a thread waits, for a front's advice. Where they cannot
// read the thread, they give the answer that calls for no advice.

// ServiceIsUp reports whether any fold service answers.
func (e *Engine) ServiceIsUp(ctx context.Context) bool {
	return e.store != nil && e.store.ServiceIsUp(ctx)
}

// isDriven reports whether a live process drives the thread whose last record has this header.
// An engine that only reads cannot ask, and takes it that one does.
func (e *Engine) isDriven(ctx context.Context, h *events.Header) bool {
	return e.runner == nil || e.runner.Driven(ctx, events.KeyOf(h.Thread), h.Runner, false)
}

// IsStranded reports whether a thread is running, with no process to drive it and no fold service up.
func (e *Engine) IsStranded(ctx context.Context, request ThreadRequest) bool {
	header, err := e.Header(ctx, request)
	if err != nil || header.Status != events.Running || e.isDriven(ctx, header) || e.ServiceIsUp(ctx) {
		return false
	}
	later, err := e.Header(ctx, request) // its process may have finished the run, and left
	return err == nil && later.ID == header.ID
}

// WaitsForCode reports whether a running thread waits for a process that has its graph's Go code.
func (e *Engine) WaitsForCode(ctx context.Context, request ThreadRequest) bool {
	header, err := e.Header(ctx, request)
	if err != nil || header.Status != events.Running || len(header.Waiting) > 0 || e.isDriven(ctx, header) {
		return false
	}
	t, err := e.reader.Open(ctx, request.Thread)
	if err != nil {
		return false
	}
	g, err := e.reader.Definition(t.Version())
	return err == nil && g.NeedsCode()
}

// UnservedQueue names a queue that a thread waits for and that no worker has ever served, or returns "".
func (e *Engine) UnservedQueue(ctx context.Context, request ThreadRequest) string {
	header, err := e.Header(ctx, request)
	isQueue := func(wait events.Wait) bool { return wait.Kind == "queue" }
	if err != nil || e.store == nil || !slices.ContainsFunc(header.Waiting, isQueue) {
		return ""
	}
	queues, _ := e.store.Queues(ctx)
	for _, queue := range queues {
		isThis := func(wait events.Wait) bool { return isQueue(wait) && wait.Name == queue.Name }
		if queue.Unserved && slices.ContainsFunc(header.Waiting, isThis) {
			return queue.Name
		}
	}
	return ""
}

// IdleQueues names the queues in which tasks wait, while no worker holds one.
func (e *Engine) IdleQueues(ctx context.Context, by Caller) (names []string) {
	if e.admitOnStore(ctx, by, readThreads) != nil {
		return nil
	}
	queues, _ := e.store.Queues(ctx)
	for _, queue := range queues {
		if queue.Waiting > 0 && queue.Running == 0 {
			names = append(names, queue.Name)
		}
	}
	return names
}

// FailedOnAnswer reports whether a task that has failed had been given an answer.
func (e *Engine) FailedOnAnswer(ctx context.Context, request ThreadRequest) bool {
	if e.admitRead(ctx, request) != nil {
		return false
	}
	t, err := e.reader.Open(ctx, request.Thread)
	failedOnAnswer := func(task fold.TaskStatus) bool { return task.Error != nil && task.Answered }
	return err == nil && slices.ContainsFunc(t.Tasks(), failedOnAnswer)
}

// Breakpoints returns those that a thread's first subgraphs have stopped at, at any depth.
func (e *Engine) Breakpoints(ctx context.Context, request ThreadRequest) ([]history.Breakpoint, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return nil, err
	}
	return e.reader.Breakpoints(ctx, request.Thread)
}

// PreferService turns a wait into [Follow] if the graph is deployed and a fold service is up.
// That service has the environment which the graph's nodes need, and outlives the caller.
func (e *Engine) PreferService(ctx context.Context, request GraphRequest, wait Wait) (Wait, error) {
	if err := e.admit(ctx, request.Caller, readThreads); err != nil {
		return wait, err
	}
	if wait == Detach || request.Name == "" || !e.ServiceIsUp(ctx) {
		return wait, nil
	}
	_, err := e.Deployment(ctx, request)
	if Code(err) == UnknownGraph {
		return wait, nil
	}
	return Follow, err
}
