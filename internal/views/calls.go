package views

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/watch"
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
