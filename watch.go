package foldgraph

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// EventKind says which fields of an [Event] are set. More kinds may be added.
type EventKind string

// The kinds of event.
const (
	EventCheckpoint EventKind = "checkpoint" // Checkpoint
	EventTaskStart  EventKind = "task_start" // Node, Task and Attempt
	EventChunk      EventKind = "chunk"      // those, and Chunk
	EventTaskEnd    EventKind = "task_end"   // those, and Updates or Error, whose Code may be "abandoned"
	EventStop       EventKind = "stop"       // Result: a run, resume or edit has stopped
	EventDropped    EventKind = "dropped"    // Dropped
)

// Event is one thing that has happened on a thread.
type Event[S any] struct {
	Kind   EventKind
	Cursor string   // for [After]
	Thread string   // the one that is watched, or a subgraph's
	Path   []string // the subgraph nodes from the one down to the other

	Checkpoint Checkpoint[S]

	Node    string
	Task    string // its ID
	Attempt int
	Chunk   any              // as JSON values; a string for text
	Updates []map[string]any // as in a [Write]
	Error   *Error

	Result  Result[S] // a subgraph's has no State
	Dropped int       // how many chunks were lost, because the watcher fell behind
}

func eventOf[S any](w *watch.Event) (event Event[S], err error) {
	event = Event[S]{
		Kind: EventKind(w.Kind), Cursor: w.Cursor.String(), Thread: w.Thread,
		Node: w.Task.Node, Task: w.Task.ID, Attempt: w.Task.Attempt,
		Chunk: govalue.Clone(w.Value), Error: copyOf(w.Error), Dropped: w.Count,
	}
	for _, step := range w.Path {
		event.Path = append(event.Path, step.Node)
	}
	switch {
	case w.Kind == watch.Checkpoint:
		event.Checkpoint = checkpointOf[S](w.Checkpoint)
	case w.Kind == watch.TaskEnd && w.Write != nil:
		event.Updates = append(copyUpdates(w.Write.Update), copyUpdates(w.Write.Updates...)...)
	case w.Kind == watch.Stop:
		result := *cmp.Or(w.Result, &events.Result{Thread: w.Thread, Checkpoint: events.Checkpoint{Step: -1}})
		result.Status = w.Status
		if w.Path != nil {
			result.Values = nil
		}
		event.Result, err = resultOf[S](&result)
	}
	return event, err
}

// Watch follows a thread, which may not exist yet and may run in any process.
// Nothing that happens after Watch returns is missed, but chunks may be dropped
// for a watcher that falls behind; a run never waits for one.
//
// Range over the events once. The watch ends with that loop, after an error, or
// when ctx ends.
func (g *Graph[S]) Watch(
	ctx context.Context, e *Engine, thread string, options ...CallOption,
) (iter.Seq2[Event[S], error], error) {
	s, err := settingsOf(watchMethod, options)
	if err != nil {
		return nil, err
	}
	w, err := e.watch(ctx, ops.WatchRequest{Caller: s.Caller, Thread: thread, Options: s.watch})
	if err != nil {
		return nil, err
	}
	return func(yield func(Event[S], error) bool) {
		defer w.close()
		for {
			next, err := w.next(ctx)
			if err == nil && next.Record != nil && next.Path == nil {
				err = fold.CheckGraph(thread, next.Record.Graph, g.Name())
			}
			if err == nil && next.Kind == watch.Record {
				continue
			}
			if !pass(yield, &next, err) {
				return
			}
		}
	}, nil
}

// pass yields an event or an error, and reports whether to go on.
func pass[S any](yield func(Event[S], error) bool, next *watch.Event, err error) bool {
	var event Event[S]
	if err == nil {
		event, err = eventOf[S](next)
	}
	return yield(event, err) && err == nil
}

// watcher is a watch that ends with its context or its engine.
type watcher struct {
	*watch.Watcher
	life  context.Context
	close func()
}

func (e *Engine) watch(ctx context.Context, request ops.WatchRequest) (*watcher, error) {
	life, done, err := e.job(ctx)
	if err != nil {
		return nil, err
	}
	opened, err := e.ops.Watch(life, request)
	if err != nil {
		done()
		return nil, public(err)
	}
	w := &watcher{Watcher: opened, life: life}
	w.close = sync.OnceFunc(func() {
		opened.Close()
		done()
	})
	context.AfterFunc(life, w.close)
	return w, nil
}

func (w *watcher) next(ctx context.Context) (watch.Event, error) {
	event, err := w.Next(ctx)
	if w.life.Err() != nil {
		err = context.Cause(w.life)
	}
	return event, public(err)
}
