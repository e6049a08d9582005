package fold

import "github.com/foldgraph/foldgraph/events"

// RunEvent is what happened to a run.
type RunEvent string

// What can happen to a run.
const (
	RunQueued    RunEvent = "queued"
	RunWithdrawn RunEvent = "withdrawn" // it was cancelled while it was queued
	RunStarted   RunEvent = "started"
	RunResumed   RunEvent = "resumed"
	RunStopped   RunEvent = "stopped" // it is done, interrupted, failed or cancelled
	RunDropped   RunEvent = "dropped" // it was running when another run, an edit or a deletion came
	RunEdited    RunEvent = "edited"  // by an update, a rewind, a migration or a fork, which leaves it stopped
)

// RunChange is one thing that happened to a run.
//
// A run is one input's way through the graph, and keeps its ID however often it
// is resumed. A call is one start, resume or edit of it. The call that starts a
// run has the run's ID.
type RunChange struct {
	Event     RunEvent
	Run, Call string
	// Status is the run's from here on. It is empty while the run is queued.
	Status events.Status

	// Request is what was asked for, with a run that is queued or started, or
	// resumed by one that was queued without input.
	Request *events.Run
	// Metadata is the caller's, with a run that is queued, started or resumed.
	Metadata map[string]any

	// These tell of a stop.
	Error      *events.Error
	Breakpoint bool // it is interrupted between two steps, and not by a question
	Undone     bool // its last undo has finished
	WasIdle    bool // it had stopped before, and is now cancelled
}

// BeginsCall reports whether the change is a start, a resume or an edit.
func (c *RunChange) BeginsCall() bool {
	return c.Event == RunStarted || c.Event == RunResumed || c.Event == RunEdited
}

// EndsCall reports whether whoever waits for the call has their answer.
func (c *RunChange) EndsCall() bool {
	return c.Event == RunStopped || c.Event == RunWithdrawn || c.Event == RunEdited
}

// runChanges lists those that the thread's last record has made.
func (t *Thread) runChanges(before priorState) (changes []RunChange) {
	r := t.record
	switch r.Type {
	case events.TypeEnqueue:
		return []RunChange{{Event: RunQueued, Run: r.Run.ID, Call: r.Run.ID, Request: r.Run, Metadata: r.Run.Metadata}}
	case events.TypeDequeue:
		return []RunChange{{Event: RunWithdrawn, Run: r.Run.ID, Call: r.Run.ID, Status: events.Cancelled}}
	}
	newCall := t.Call() != before.call
	if newCall && before.status == events.Running && r.Type != events.TypeFork {
		changes = append(changes, RunChange{
			Event: RunDropped, Run: before.run, Call: before.call, Status: events.Cancelled,
		})
	}
	if newCall && t.Exists() {
		changes = append(changes, t.callBegun())
	}
	if r.EndsRun() {
		changes = append(changes, RunChange{
			Event: RunStopped, Run: t.runID(), Call: t.Call(), Status: r.Status, Error: r.Error,
			Breakpoint: r.IsCheckpoint() && r.Status == events.Interrupted,
			Undone:     r.IsCheckpoint() && t.Undone(),
			WasIdle:    !newCall && before.status != events.Running,
		})
	}
	return changes
}

// callBegun describes the call that the thread's last record begins.
func (t *Thread) callBegun() RunChange {
	r := t.record
	change := RunChange{Event: RunResumed, Run: t.runID(), Call: t.Call(), Status: events.Running, Metadata: r.Metadata}
	switch {
	case r.IsEdit():
		return RunChange{Event: RunEdited, Run: change.Run, Call: change.Call, Status: r.Status}
	case change.Call == change.Run:
		change.Event = RunStarted
	}
	if r.Run != nil {
		change.Request, change.Metadata = r.Run, r.Run.Metadata
	}
	return change
}

// ResultOf is the result of a call that the thread's last record has ended. It reads the whole state.
func (t *Thread) ResultOf(change RunChange) *events.Result {
	result := t.Result(t.record.Time)
	if change.Event != RunWithdrawn {
		return result
	}
	// The thread's questions, waits and failure are those of another run.
	result.Run, result.Status, result.Next = change.Run, change.Status, []string{}
	result.Interrupts, result.Waiting, result.Error = nil, nil, nil
	result.Warnings = append([]string{"this run was cancelled while it was queued, and never started"},
		t.record.Warnings...)
	return result
}
