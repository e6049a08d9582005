package httpapi

import (
	"cmp"
	"context"
	"maps"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// The statuses of a run.
const (
	pending     = "pending"
	running     = "running"
	success     = "success"
	failed      = "error"
	interrupted = "interrupted"
)

// settingsKey holds, in a run's stored metadata, the options that outlive its request.
const settingsKey = "__http__"

var runKeys = []string{"run_id", "thread_id", "assistant_id", "status", "metadata", "multitask_strategy", "created_at", "updated_at"}

// run is a call that started or resumed a thread, by whichever front.
type run struct {
	id, thread, graph, status string
	metadata                  object // with the settings
	created, updated          events.Time
	started                   bool
	// Its events lie after from, and up to until.
	from, until watch.Cursor
	// triggered marks a trigger's run, which waits until the thread is done.
	triggered bool
}

func (r *run) active() bool { return r.status == pending || r.status == running }

func (r *run) settings() *options {
	settings, _ := r.metadata[settingsKey].(object)
	return newOptions(settings)
}

func (r *run) json() object {
	metadata := maps.Clone(r.metadata)
	delete(metadata, settingsKey)
	return object{
		"run_id": r.id, "thread_id": r.thread, "assistant_id": r.graph, "status": r.status, "metadata": metadata,
		"multitask_strategy": cmp.Or(r.settings().text("multitask_strategy"), enqueue), "created_at": r.created, "updated_at": r.updated,
	}
}

// runStatus is that of the thread's current call. A pause at an interrupt is a success.
func runStatus(status events.Status) string {
	switch status {
	case events.Running:
		return running
	case events.Failed:
		return failed
	case events.Cancelled:
		return interrupted
	}
	return success
}

// ledger is a thread's runs, oldest first, as its records tell of them.
type ledger struct {
	runs []*run
	byID map[string]*run
	// current is the run that is the thread's latest call, if that is one.
	current *run
	call    string
	step    int
	cursor  watch.Cursor
}

func (a *API) ledger(ctx context.Context, thread string) (*ledger, error) {
	l := &ledger{byID: map[string]*run{}, step: -1}
	for t, err := range a.stack.Reader().Walk(ctx, thread) {
		if err != nil {
			return nil, err
		}
		l.observe(t)
	}
	return l, nil
}

func (l *ledger) observe(t *history.Thread) {
	r := t.Record()
	switch {
	case r.Type == events.TypeFork:
		*l = ledger{byID: map[string]*run{}} // the copied runs were another thread's
	case r.Type == events.TypeEnqueue:
		l.add(r.Run.ID, r)
	case r.Type == events.TypeDequeue:
		l.byID[r.Run.ID].move(interrupted, t)
	case t.Call() != l.call:
		l.current.move(interrupted, t)
		l.current = nil
		if startsRun(r) {
			l.current = l.add(t.Call(), r)
			l.current.started, l.current.from = true, l.cursor
		}
	}
	l.current.move(runStatus(r.Status), t)
	l.call, l.step, l.cursor = t.Call(), r.Step, watch.CursorOf(t)
}

// startsRun reports whether a record that begins a call is more than an edit.
func startsRun(r *events.Record) bool {
	return r.Source == events.SourceInput || r.Type == events.TypeResume || r.Type == events.TypePause
}

func (l *ledger) add(id string, r *events.Record) *run {
	if l.byID[id] == nil {
		added := &run{id: id, thread: r.Thread, graph: r.Graph, status: pending, metadata: r.Metadata, created: r.Time, updated: r.Time, from: l.cursor}
		if r.Run != nil {
			added.metadata, added.triggered = r.Run.Metadata, r.Run.AfterDone
		}
		l.byID[id], l.runs = added, append(l.runs, added)
	}
	return l.byID[id]
}

// move changes the status of a run that has not stopped. The run may be nil.
func (r *run) move(status string, t *history.Thread) {
	if r != nil && r.active() {
		r.status, r.updated, r.until = status, t.Header().Time, watch.CursorOf(t)
	}
}

// findRun returns the run that the path names.
func (a *API) findRun(x *exchange) (*ledger, *run, error) {
	l, err := a.ledger(x.ctx, x.thread())
	if err != nil {
		return nil, nil, err
	}
	id := x.r.PathValue("run_id")
	if l.byID[id] == nil {
		return nil, nil, notFound("run", "the thread %q has no run %q", x.thread(), id)
	}
	return l, l.byID[id], nil
}
