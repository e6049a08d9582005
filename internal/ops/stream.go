package ops

import (
	"context"
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// StreamRequest is a run or a resume whose events are wanted as they happen.
type StreamRequest struct {
	Run       *RunRequest // or else Resume
	Resume    *ResumeRequest
	Subgraphs bool // include their events
	// Emit gets each event on the caller's goroutine, or an error, after which no event
	// follows. To return false is to end the wait, as the end of the context does.
	Emit func(watch.Event, error) bool
}

// Stream is [Engine.Run] or [Engine.Resume] that emits the events of its own calls, and
// none of the runs before or after them. Unless there is an error, the last is a stop.
func (e *Engine) Stream(ctx context.Context, request StreamRequest) (*Outcome, error) {
	calls := &acceptedCalls{more: make(chan struct{}, 1)}
	watching, start := e.prepareStream(request, calls.add)
	watcher, err := e.Watch(ctx, watching)
	if err != nil {
		return nil, err
	}
	defer watcher.Close()

	ctx, cancel := context.WithCancel(ctx)
	var outcome *Outcome
	returned := make(chan struct{})
	defer func() { // also if Emit panics
		cancel()
		<-returned
	}()
	go func() {
		defer close(returned)
		outcome, err = start(ctx)
		if err != nil {
			cancel() // no stop may ever come
		}
	}()

	emitted := false
	for call := calls.next(returned); call != ""; call = calls.next(returned) {
		emitted = true
		wanted, failure := emitCall(ctx, watcher, call, request.Emit)
		if failure != nil && ctx.Err() == nil {
			wanted = request.Emit(watch.Event{}, failure)
		}
		if !wanted {
			cancel()
		}
		if !wanted || failure != nil {
			break
		}
	}
	<-returned
	if err == nil && !emitted { // it had stopped already, as for a repeat
		request.Emit(watch.Event{
			Kind: watch.Stop, Cursor: watcher.Origin.Cursor, Thread: outcome.Thread, Call: outcome.Call,
			Status: outcome.Status, Result: outcome.Result,
		}, nil)
	}
	return outcome, err
}

// prepareStream returns what to watch, and how to make the call.
func (e *Engine) prepareStream(
	request StreamRequest, accepted func(call string),
) (WatchRequest, func(context.Context) (*Outcome, error)) {
	options := watch.Options{Subgraphs: request.Subgraphs}
	if request.Run == nil {
		resume := *request.Resume
		resume.accepted = accepted
		start := func(ctx context.Context) (*Outcome, error) { return e.Resume(ctx, resume) }
		return WatchRequest{Caller: resume.Caller, Thread: resume.Thread, Options: options}, start
	}
	run := *request.Run
	run.accepted = accepted
	if run.Thread == "" {
		run.Thread = run.ThreadID(events.NewID)
		run.Generated = run.Thread
	}
	start := func(ctx context.Context) (*Outcome, error) { return e.Run(ctx, run) }
	return WatchRequest{Caller: run.Caller, Thread: run.Thread, Options: options}, start
}

// emitCall emits one call's events up to its stop, and reports whether more are wanted.
func emitCall(
	ctx context.Context, watcher *watch.Watcher, call string, emit func(watch.Event, error) bool,
) (wanted bool, _ error) {
	filter := watch.CallFilter{Call: call}
	for {
		event, err := watcher.Next(ctx)
		if err != nil {
			return true, err
		}
		if !filter.Admits(&event) || event.Kind == watch.Record {
			continue
		}
		wanted = emit(event, nil)
		if !wanted || len(event.Path) == 0 && event.Kind == watch.Stop {
			return wanted, nil
		}
	}
}

// acceptedCalls passes a request's calls from the actor, which must not wait, to the stream.
// A resume that drives a queue has several.
type acceptedCalls struct {
	mutex sync.Mutex
	calls []string
	more  chan struct{}
}

func (a *acceptedCalls) add(call string) {
	a.mutex.Lock()
	a.calls = append(a.calls, call)
	a.mutex.Unlock()
	select {
	case a.more <- struct{}{}:
	default:
	}
}

// next waits for a call. It returns "" once there are no more, and the request has returned.
func (a *acceptedCalls) next(returned <-chan struct{}) string {
	for {
		if call := a.take(); call != "" {
			return call
		}
		select {
		case <-a.more:
		case <-returned:
			return a.take()
		}
	}
}

func (a *acceptedCalls) take() (call string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if len(a.calls) > 0 {
		call, a.calls = a.calls[0], a.calls[1:]
	}
	return call
}
