package fold

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// ErrCallbackGone means that a callback's run cannot go on.
var ErrCallbackGone = errors.New("the run of this callback has ended")

// Callback is the right to deliver one signal to one run, once. A task hands it out.
type Callback struct {
	Thread string `json:"thread"`
	Run    string `json:"run"`
	Task   string `json:"task"`
	Signal string `json:"signal"`
}

// Callback returns the task's callback for a signal, which is the same in each attempt.
func (task *Task) Callback(signal string) Callback {
	return Callback{Thread: task.Message.Thread, Run: task.run, Task: task.Message.ID, Signal: signal}
}

// ID names the callback in its thread's log. It is no secret.
func (c Callback) ID() string { return "callback-" + shortHash(c.Task+"."+c.Signal) }

// Deliver proposes a callback's signal, which only its own run can take. It returns nil for a repeat.
func (t *Thread) Deliver(stamp Stamp, c Callback, value any) (*Proposal, error) {
	if t.HasHad(c) {
		return nil, nil
	}
	if !t.Accepts(c) {
		return nil, ErrCallbackGone
	}
	r, err := t.draftSignal(stamp, events.Signal{Name: c.Signal, Value: value})
	if err != nil {
		return nil, err
	}
	r.Callback = c.ID()
	return t.propose(r, nil, nil)
}

// HasHad reports whether the thread's latest run has had this callback.
func (t *Thread) HasHad(c Callback) bool { return slices.Contains(t.control.Callbacks, c.ID()) }

// Accepts reports whether the callback's run can go on, as far as this thread shows. A
// subgraph also needs each of its owners to keep it; see [Thread.KeepsSubgraph].
func (t *Thread) Accepts(c Callback) bool {
	return t.callbackRun() == c.Run && t.canGoOn() && !t.Undoing()
}

// callbackRun names the run in its callbacks. A fork keeps its source's run ID, and
// can take the ID of a deleted ancestor, so those two do not tell them apart.
func (t *Thread) callbackRun() string {
	if t.control.Fork == "" {
		return t.runID()
	}
	return t.runID() + "." + t.control.Fork
}

// canGoOn reports whether the run is under way, or a resume would take it further.
func (t *Thread) canGoOn() bool {
	return t.Exists() && t.record.Status != events.Done && t.control.Unstarted == nil && !t.Undone()
}

// KeepsSubgraph reports whether the thread still has a use for the result of this child thread.
func (t *Thread) KeepsSubgraph(child string) bool {
	if !t.canGoOn() || t.Halted() {
		return false
	}
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if task.node.Subgraph == nil || task.phase == handled || task.leftOut() {
			continue
		}
		if t.superstep.child(at).Thread(t.record.Thread) == child {
			return true
		}
	}
	return false
}

// noteCallback binds the signal of a record to the current run, if a callback has brought it.
func (t *Thread) noteCallback(r *events.Record, signal *Signal) error {
	if r.Callback == "" {
		return nil
	}
	if slices.Contains(t.control.Callbacks, r.Callback) {
		return errors.New("it delivers a callback a second time")
	}
	signal.Run = t.runID()
	t.control.Callbacks = append(slices.Clip(t.control.Callbacks), r.Callback)
	return nil
}

// isForCurrentRun reports whether the current run may take a signal.
func (t *Thread) isForCurrentRun(s *Signal) bool {
	return s.Index >= t.control.Accepted && (s.Run == "" || s.Run == t.runID())
}
