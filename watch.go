package foldgraph

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// EventKind says which fields of an [Event] are set. More kinds may be added.
type EventKind string

// The kinds of event.
const (
	EventCheckpoint EventKind = "checkpoint" // Checkpoint
	EventTaskStart  EventKind = "task_start" // Node, Task and Attempt
	EventChunk      EventKind = "chunk"      // those, and Chunk
	EventTaskEnd    EventKind = "task_end"   // those, and Writes or Error; neither for an interrupt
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
	Chunk   any // as JSON values; a string for text
	Writes  []Write
	Error   *Error

	Result  Result[S] // a subgraph's has no State
	Dropped int       // how many chunks were lost, because the watcher fell behind
}

func eventOf[S any](w *watch.Event) (event Event[S], err error) {
	event = Event[S]{
		Kind: EventKind(w.Kind), Cursor: w.Cursor.String(), Thread: w.Thread, Node: w.Task.Node, Task: w.Task.ID, Attempt: w.Task.Attempt,
		Chunk: govalue.Clone(w.Value), Error: copyOf(w.Error), Dropped: w.Count,
	}
	for _, step := range w.Path {
		event.Path = append(event.Path, step.Node)
	}
	switch {
	case w.Kind == watch.Checkpoint:
		event.Checkpoint = checkpointOf[S](w.Checkpoint)
	case w.Kind == watch.TaskEnd && w.Error == nil && w.Write.Updates != nil:
		event.Writes = writesOf(event.Node, w.Write.Updates...)
	case w.Kind == watch.TaskEnd && w.Error == nil && !w.Write.Pauses():
		event.Writes = writesOf(event.Node, w.Write.Update)
	case w.Kind == watch.Stop:
		result := *cmp.Or(w.Result, &events.Result{Thread: w.Thread, Checkpoint: events.Checkpoint{Step: -1}})
		if result.Status = w.Status; w.Path != nil {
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
func (g *Graph[S]) Watch(ctx context.Context, e *Engine, thread string, options ...CallOption) (iter.Seq2[Event[S], error], error) {
	c, err := newCall("Watch", options)
	if err != nil {
		return nil, err
	}
	w, err := e.watch(ctx, thread, c)
	if err != nil {
		return nil, err
	}
	return func(yield func(Event[S], error) bool) {
		defer w.close()
		for going := true; going; {
			next, err := w.next(ctx)
			if err == nil && next.Record != nil && next.Path == nil {
				err = g.p.belongs(&next.Record.Header)
			}
			going = next.Kind == watch.Record && err == nil || pass(yield, &next, err)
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

func (e *Engine) watch(ctx context.Context, thread string, c *call) (*watcher, error) {
	life, done, err := e.job(ctx)
	if err != nil {
		return nil, err
	}
	opened, err := watch.Open(life, e.stack.Store, e.stack.Reader(), thread, c.watch)
	if err != nil {
		done()
		return nil, public(err)
	}
	w := &watcher{opened, life, sync.OnceFunc(func() { opened.Close(); done() })}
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

// Stream is [Graph.Run] that yields the run's events as they happen, or with an
// [Answer] and no input, [Graph.Resume]. The last event is an [EventStop] with the
// result, and with the error that Run would return. To leave the loop early is to
// cancel the run.
func (g *Graph[S]) Stream(ctx context.Context, e *Engine, thread string, input any, options ...CallOption) iter.Seq2[Event[S], error] {
	return func(yield func(Event[S], error) bool) {
		s, err := e.stream(ctx, g.program(), thread, input, options)
		if err != nil {
			yield(Event[S]{}, err)
			return
		}
		defer s.close()
		for {
			next, err := s.next()
			if err == nil && next.Kind == watch.Stop && next.Path == nil {
				event, err := eventOf[S](&next)
				yield(event, cmp.Or(event.Result.err(), err))
				return
			}
			if !pass(yield, &next, err) {
				return
			}
		}
	}
}

// runStream is a run, and a watcher that picks out its events.
type runStream struct {
	watcher *watcher
	request string
	call    string // known once the record with the request's ID is seen
	ours    bool   // the thread is at that call, and so its subgraphs are

	waiting context.Context // ends if the run will write nothing more for the watcher
	instead watch.Event     // what to tell then
	err     error
	close   func()
}

func (e *Engine) stream(ctx context.Context, p *program, thread string, input any, options []CallOption) (*runStream, error) {
	c, err := e.begin(p, "Stream", options)
	if err != nil {
		return nil, err
	}
	values, err := p.values("the input", input)
	switch {
	case err != nil:
		return nil, err
	case c.answers != nil && (values != nil || c.context != nil):
		return nil, fold.WrongCall("an Answer resumes a run, and an input or a RunContext starts one; give only one")
	case thread == "" && c.Origin.Request != "":
		return nil, fold.WrongCall("with a RequestID, Stream needs a thread")
	}
	thread, c.Origin.Request = cmp.Or(thread, events.NewID()), cmp.Or(c.Origin.Request, events.NewID())
	w, err := e.watch(ctx, thread, c)
	if err != nil {
		return nil, err
	}
	s := &runStream{watcher: w, request: c.Origin.Request}
	running, cancel := context.WithCancel(ctx)
	waiting, giveUp := context.WithCancel(ctx)
	var over sync.WaitGroup
	over.Go(func() {
		if s.instead, s.err = e.attend(running, p, thread, values, c); s.err != nil || s.instead.Kind != "" {
			giveUp()
		}
	})
	s.waiting, s.close = waiting, func() { cancel(); over.Wait(); giveUp(); w.close() }
	return s, nil
}

// attend runs or resumes. If that records nothing, it returns the stop that no watcher will see.
func (e *Engine) attend(ctx context.Context, p *program, thread string, input map[string]any, c *call) (stop watch.Event, _ error) {
	run := func() (*service.Outcome, error) { return e.run(ctx, p, thread, input, c) }
	if c.answers != nil {
		if _, err := e.beginOn(ctx, p, thread, c.method, nil); err != nil {
			return stop, err
		}
		run = func() (*service.Outcome, error) { return e.resume(ctx, thread, c) }
	}
	ended, err := run()
	if err == nil && !ended.Changed {
		stop = watch.Event{Kind: watch.Stop, Thread: thread, Status: ended.Status, Result: ended.Result}
	}
	return stop, public(err)
}

func (s *runStream) next() (watch.Event, error) {
	for {
		event, err := s.watcher.next(s.waiting)
		switch {
		case err != nil && s.waiting.Err() != nil && s.watcher.life.Err() == nil:
			s.close()
			s.instead.Cursor = s.watcher.Origin.Cursor
			return s.instead, s.err
		case err != nil:
			return event, err
		case s.call == "" && event.Record != nil && event.Record.Origin.Request == s.request:
			if s.call = event.Call; event.Record.Type == events.TypeEnqueue {
				s.call = event.Record.Run.ID
			}
		}
		if event.Path == nil {
			s.ours = s.call != "" && event.Call == s.call
		}
		if s.ours && event.Kind != watch.Record {
			return event, nil
		}
	}
}
