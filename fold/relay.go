package fold

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// A subgraph that stops gives its questions in its result. One that goes on, as when an approval
// races a timer, has no result yet, so it relays its approvals to its owner, where they are answered.

// OpenApprovals lists the open questions that are approvals.
func (t *Thread) OpenApprovals() []events.Interrupt { return approvalsAmong(t.Interrupts()) }

func approvalsAmong(asks []events.Interrupt) []events.Interrupt {
	return slices.DeleteFunc(slices.Clone(asks), func(ask events.Interrupt) bool { return !isApproval(ask) })
}

// Relay records which approvals are open in the subgraph whose thread is child. It returns
// nil if the thread knows that already, or does not wait for the subgraph.
func (t *Thread) Relay(stamp Stamp, child string, approvals []events.Interrupt) (*Proposal, error) {
	at := t.awaitedSubgraph(child)
	if at < 0 || t.Header().Status != events.Running {
		return nil, nil
	}
	task := &t.superstep.tasks[at]
	sameID := func(a, b events.Interrupt) bool { return a.ID == b.ID }
	if slices.EqualFunc(task.unanswered(approvals), approvalsAmong(task.asks), sameID) {
		return nil, nil
	}
	r := t.draft(stamp, events.TypeInterrupt)
	r.Relayed = &events.Relayed{Task: at, Approvals: approvals}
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
		return errors.New("it relays approvals from a task that is no subgraph")
	}
	others := slices.DeleteFunc(slices.Clone(task.asks), isApproval)
	task.asks = append(others, task.unanswered(approvalsAmong(relayed.Approvals))...)
	return nil
}

// askingIn returns the positions of the tasks that a record may give new questions.
func askingIn(r *events.Record) []int {
	if r.Relayed != nil {
		return append(r.FailedOrAsked(), r.Relayed.Task)
	}
	return r.FailedOrAsked()
}
