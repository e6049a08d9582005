package watch

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// CallFilter picks the events of one start or resume out of its thread's.
type CallFilter struct {
	Call string
	// Started is set from the call's first event. Set it for a call that began before the watcher.
	Started bool
}

// Admits reports whether the watcher's next event is the call's. A subgraph's events and
// a count of lost chunks do not name the call, so they are its own once it has started.
func (f *CallFilter) Admits(e *Event) bool {
	if len(e.Path) > 0 || e.Kind == Dropped {
		return f.Started
	}
	f.Started = f.Started || e.Call == f.Call
	return e.Call == f.Call
}

// Drops reports whether an event ends the call without a stop, as a new run does after a crash.
func (f *CallFilter) Drops(e *Event) bool {
	return len(e.Path) == 0 && e.Effects != nil && slices.ContainsFunc(e.Effects.Runs, func(c fold.RunChange) bool {
		return c.Event == fold.RunDropped && c.Call == f.Call && !e.Record.IsTombstone()
	})
}

// Deletion returns the error that tells of the watched thread's deletion, if the event is that.
func (e *Event) Deletion() error {
	if len(e.Path) > 0 || e.Status != events.Deleted {
		return nil
	}
	return history.NoThread(e.Thread, e.Record)
}
