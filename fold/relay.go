package fold

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// A subgraph that stops gives its questions in its result. One that goes on, as when a question
// races a timer, has no result yet, so it relays its questions to its owner, where they are answered.

// Relays reports whether the thread is a running subgraph whose questions cannot wait until it stops.
func (t *Thread) Relays() bool {
	h := t.Header()
	return h.Owner != "" && h.Status == events.Running && (t.HasAskedApproval() || t.superstep.relays)
}

// Relay records which questions are open in the subgraph whose thread is child. It returns
// nil if the thread knows that already, or does not wait for the subgraph.
func (t *Thread) Relay(stamp Stamp, child string, asks []events.Interrupt) (*Proposal, error) {
	at := t.awaitedSubgraph(child)
	if at < 0 || t.Header().Status != events.Running {
		return nil, nil
	}
	task := &t.superstep.tasks[at]
	sameID := func(a, b events.Interrupt) bool { return a.ID == b.ID }
	if slices.EqualFunc(task.unanswered(asks), task.asks, sameID) {
		return nil, nil
	}
	r := t.draft(stamp, events.TypeInterrupt)
	r.Relayed = &events.Relayed{Task: at, Interrupts: asks}
	return t.propose(r, nil, nil)
}

// awaitedSubgraph is the position of the task that waits for the thread child, or -1.
func (t *Thread) awaitedSubgraph(child string) int {
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if task.node.Subgraph != nil && task.awaits() && t.superstep.child(at).Thread(t.record.Thread) == child {
			return at
		}
	}
	return -1
}

func (t *Thread) applyRelayed(relayed *events.Relayed) error {
	task, err := t.openTask(relayed.Task)
	if err != nil {
		return err
	}
	if task.node.Subgraph == nil {
		return errors.New("it relays questions from a task that is no subgraph")
	}
	before := task.asks
	task.asks, t.superstep.relays = task.unanswered(relayed.Interrupts), true
	if slices.ContainsFunc(before, func(ask events.Interrupt) bool { return task.askNamed(ask.ID) < 0 }) {
		t.noteDropped(task.node.Name)
	}
	return nil
}

// askingIn returns the positions of the tasks that a record may give new questions.
func askingIn(r *events.Record) []int {
	if r.Relayed != nil {
		return append(r.FailedOrAsked(), r.Relayed.Task)
	}
	return r.FailedOrAsked()
}
