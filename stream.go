package foldgraph

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/watch"
)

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
	record  string // the ID of the record that makes the call
	call    string // known once that record is seen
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
		return nil, refusal.WrongCall("an Answer resumes a run, and an input or a RunContext starts one; give only one")
	case thread == "" && c.Origin.Request != "":
		return nil, refusal.WrongCall("with a RequestID, Stream needs a thread")
	}
	thread, c.RecordID = cmp.Or(thread, events.NewID()), events.NewID()
	w, err := e.watch(ctx, thread, c)
	if err != nil {
		return nil, err
	}
	s := &runStream{watcher: w, record: c.RecordID}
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
		case err != nil:
			return s.finish(err)
		case s.call == "" && event.Record != nil && event.Record.ID == s.record:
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

// finish returns the last event or error, once the watcher has failed with cause.
func (s *runStream) finish(cause error) (watch.Event, error) {
	gaveUp := s.waiting.Err() != nil && s.watcher.life.Err() == nil
	if s.close(); !gaveUp || s.err == nil && s.instead.Kind == "" {
		return watch.Event{}, cause
	}
	s.instead.Cursor = s.watcher.Origin.Cursor
	return s.instead, s.err
}
