package fold

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

type queuedRun struct {
	Run    *events.Run `json:"run"`
	Actor  string      `json:"actor,omitzero"`
	Reason string      `json:"reason,omitzero"`
	events.Credentials
	events.Trace
	Stops events.Stops `json:"stops,omitzero"`
	Index int          `json:"n"` // of the record that enqueued it
	// BehindQuestion is set if a question has been open while the run waited.
	BehindQuestion bool `json:"behind_question,omitzero"`
	// What has moved the thread to a version since the run was queued: a migration, or a later run.
	Migrated  bool `json:"migrated,omitzero"`
	Overtaken bool `json:"overtaken,omitzero"`
}

func (t *Thread) applyQueueChange(r *events.Record) error {
	if r.Run == nil {
		return errors.New("it names no run")
	}
	if r.Type == events.TypeDequeue {
		t.dequeue(r.Run.ID)
		t.control.Overruled = t.control.Overruled && t.HasRunsAhead()
		return nil
	}
	if t.overrules(r.Run) {
		t.control.Overruled = true
		t.noteReplaced(r.Actor)
	}
	t.control.Queue = append(slices.Clip(t.control.Queue), queuedRun{
		Run: r.Run, Actor: r.Actor, Reason: r.Reason, Credentials: r.Credentials, Trace: r.Trace, Stops: r.Stops,
		Index: r.Index, BehindQuestion: t.hasQuestion(),
	})
	return nil
}

// dequeue takes a run out of the queue, and returns nil if it was not there.
func (t *Thread) dequeue(run string) *queuedRun {
	at := slices.IndexFunc(t.control.Queue, func(q queuedRun) bool { return q.Run.ID == run })
	if at < 0 {
		return nil
	}
	queued := t.control.Queue[at]
	t.control.Queue = slices.Concat(t.control.Queue[:at], t.control.Queue[at+1:])
	return &queued
}

// paused reports whether the run waits for a person: at a question, at a breakpoint or after an edit.
func (t *Thread) paused() bool {
	status := t.Header().Status
	return status == events.Interrupted || status == events.Failed && t.hasQuestion()
}

// overrules reports whether a run that comes now drops a paused one, as it does in LangGraph.
func (t *Thread) overrules(run *events.Run) bool {
	return run.Input != nil && !run.AfterDone && run.NotBefore == 0 && t.paused() && !t.HoldsQueue()
}

// HasRunsAhead reports whether a new run must go behind queued ones.
func (t *Thread) HasRunsAhead() bool {
	return slices.ContainsFunc(t.control.Queue, func(q queuedRun) bool {
		return q.Run.NotBefore <= t.record.Time && (!q.Run.AfterDone || t.record.Status == events.Done)
	})
}

// NextRun is the queued run that starts next, once the thread is not running. Queued runs
// wait while the thread is paused, and one that waits for a done thread lets the others pass.
func (t *Thread) NextRun() *events.Run { return t.NextRunAt(t.Header().Time) }

// NextRunAt is [Thread.NextRun] with the delayed runs whose time has come since the last record.
func (t *Thread) NextRunAt(now events.Time) *events.Run {
	if at := t.nextQueued(now); at >= 0 {
		return t.versioned(t.control.Queue[at])
	}
	return nil
}

// FailedStart is the run that has failed before its first checkpoint, and that a resume tries again; or nil.
func (t *Thread) FailedStart() *events.Run { return t.control.Unstarted }

// nextDelayed is the first time after a record's at which a queued run may start, or zero.
func (t *Thread) nextDelayed(h *events.Header) (first events.Time) {
	for _, q := range t.control.Queue {
		if q.Run.NotBefore > h.Time {
			first = earliest(first, q.Run.NotBefore)
		}
	}
	return first
}

func (t *Thread) nextQueued(now events.Time) int {
	if len(t.control.Queue) == 0 {
		return -1
	}
	waits := t.paused() && !t.control.Overruled || t.HoldsQueue()
	return slices.IndexFunc(t.control.Queue, func(q queuedRun) bool {
		if q.Run.NotBefore > max(now, t.record.Time) {
			return false
		}
		if q.Run.AfterDone {
			return t.record.Status == events.Done
		}
		return !waits || q.Run.Input == nil // that one is a resume, and drops nothing
	})
}

// versioned chooses the definition that a queued run starts under, if the thread has moved to another
// while the run waited. After a migration that is the thread's, and after a later run it is its own.
// If the chosen one would refuse the run and the other would not, the other is used.
func (t *Thread) versioned(q queuedRun) *events.Run {
	if !q.Migrated && !q.Overtaken || q.Run.Version == t.state().graph.Version {
		return q.Run
	}
	first, second := q.Run, withVersion(q.Run, t.state().graph.Version)
	if q.Migrated {
		first, second = second, first
	}
	refuses := func(run *events.Run) bool {
		_, _, err := t.admit(run, q.Stops)
		return errors.Is(err, ErrRefused) || errors.Is(err, ErrWrongCall)
	}
	if refuses(first) && !refuses(second) {
		return second
	}
	return first
}

// noteMove tells the runs that have not started of a barrier r that moves the thread to a version.
func (t *Thread) noteMove(r *events.Record, version string) {
	moves, migrates := t.checkpoint != nil && version != t.state().graph.Version, r.Source == events.SourceMigrate
	if migrates && t.control.Unstarted != nil {
		moves, t.control.Unstarted = true, withVersion(t.control.Unstarted, version)
	}
	if !moves || t.retriesStart(r) {
		return
	}
	t.control.Queue = slices.Clone(t.control.Queue)
	for i := range t.control.Queue {
		q := &t.control.Queue[i]
		if r.Run != nil && q.Run.ID == r.Run.ID {
			break // the rest came later
		}
		q.Migrated, q.Overtaken = q.Migrated || migrates, q.Overtaken || !migrates
	}
}

// retriesStart reports whether r is of the run that has failed to start.
func (t *Thread) retriesStart(r *events.Record) bool {
	return r.Run != nil && t.control.Unstarted != nil && t.control.Unstarted.ID == r.Run.ID
}

// dropsUnstarted warns if r makes the thread forget a run that has failed to start.
// A caller's new input is meant to replace the last, but not a trigger's.
func (t *Thread) dropsUnstarted(r *events.Record) []string {
	run := t.control.Unstarted
	if run == nil || t.retriesStart(r) || r.Source == events.SourceMigrate {
		return nil
	}
	newInput := r.Run != nil && r.Source != events.SourceRewind
	if newInput && !run.AfterDone {
		return nil
	}
	return []string{"this dropped the run " + run.ID + ", which had failed to start; its input stays in the log"}
}

func withVersion(run *events.Run, version string) *events.Run {
	moved := *run
	moved.Version = version
	return &moved
}
