package views

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/watch"
	"github.com/foldgraph/foldgraph/streams"
)

// Call is one start or one resume of a run, by whichever front. LangGraph's API names it a run.
type Call struct {
	ID, Thread, Graph string
	// Status is empty while it is queued, and never changes once it has stopped.
	Status           events.Status
	Started          bool // it has left the queue, and not by a cancel
	Metadata         map[string]any
	Created, Updated events.Time
	// Its events lie after From, and up to Until.
	From, Until watch.Cursor
}

// Active reports whether the call is queued or running.
func (c *Call) Active() bool { return c.Status == "" || c.Status == events.Running }

// Calls lists a thread's starts and resumes, oldest first. It folds the whole thread.
func (l *Log) Calls(ctx context.Context, thread string) ([]*Call, error) {
	list := callList{byID: map[string]*Call{}}
	for e, err := range l.reader.Records(ctx, thread) {
		if err != nil {
			return nil, err
		}
		list.take(e)
	}
	return list.calls, nil
}

// LongThread is the number of steps below which a thread is folded whole to find its calls.
const LongThread = 64

// Call returns nil if the thread has no such call. It first looks among the latest, which are those that are waited for.
func (l *Log) Call(ctx context.Context, thread, id string) (*Call, error) {
	call, err := l.recentCall(ctx, thread, id)
	if call != nil || err != nil {
		return call, err
	}
	all, err := l.Calls(ctx, thread)
	for _, call := range all {
		if call.ID == id {
			return call, nil
		}
	}
	return nil, err
}

// recentCall looks at the records of the thread's latest call, and of a few steps before that.
func (l *Log) recentCall(ctx context.Context, thread, id string) (*Call, error) {
	header, err := l.reader.Header(ctx, thread)
	if err != nil || header.Step < LongThread {
		return nil, err
	}
	t, err := l.reader.Open(ctx, thread)
	if err != nil || t.StepBefore() < LongThread {
		return nil, err
	}
	t, err = l.reader.At(ctx, thread, t.StepBefore()-8)
	if err != nil || t.Queued(id) {
		return nil, err
	}
	list := callList{byID: map[string]*Call{}, cursor: watch.CursorOf(t)}
	for e, err := range l.reader.Follow(ctx, t, history.Range{Want: streams.Named}) {
		if err != nil || !t.Exists() {
			return nil, err
		}
		if e.Record != nil {
			list.take(e)
		}
	}
	return list.byID[id], nil
}

// CallPage picks some of a thread's calls, the latest first.
type CallPage struct {
	Statuses      []events.Status // if not nil, only those with one of these
	Offset, Limit int
}

// CallsOn returns a page of calls. It folds the whole thread.
func (l *Log) CallsOn(ctx context.Context, thread string, page CallPage) ([]*Call, error) {
	all, err := l.Calls(ctx, thread)
	all = slices.DeleteFunc(all, func(c *Call) bool {
		return page.Statuses != nil && !slices.Contains(page.Statuses, c.Status)
	})
	slices.Reverse(all)
	all = all[min(page.Offset, len(all)):]
	return all[:min(page.Limit, len(all))], err
}

type callList struct {
	calls  []*Call
	byID   map[string]*Call
	cursor watch.Cursor // before the next record
}

func (l *callList) take(e *history.Event) {
	if e.Decision.Kind == fold.DecidedFork { // the copied calls were another thread's
		l.calls = nil
		clear(l.byID)
	}
	for _, change := range e.Runs {
		switch change.Event {
		case fold.RunQueued:
			l.add(change, e.Record)
		case fold.RunStarted, fold.RunResumed:
			call := l.add(change, e.Record)
			call.Started, call.From = true, l.cursor
		}
		l.update(change.Call, change.Status, e)
	}
	l.update(e.Call, e.Record.Status, e)
	l.cursor = watch.CursorOf(e.Thread)
}

// add returns the call that a change is of, which is known already if it was queued.
func (l *callList) add(change fold.RunChange, r *events.Record) *Call {
	call := l.byID[change.Call]
	if call == nil {
		call = &Call{
			ID: change.Call, Thread: r.Thread, Graph: r.Graph, Metadata: change.Metadata,
			Created: r.Time, From: l.cursor,
		}
		l.byID[call.ID], l.calls = call, append(l.calls, call)
	}
	return call
}

func (l *callList) update(id string, status events.Status, e *history.Event) {
	call := l.byID[id]
	if call != nil && call.Active() {
		call.Status, call.Updated, call.Until = status, e.Record.Time, watch.CursorOf(e.Thread)
	}
}
