package fold

import (
	"fmt"

	"github.com/foldgraph/foldgraph/events"
)

// An attempt of a node that has a limit starts only after a claim has named its task as
// sent. So the log shows which attempts were still held back, and never started.

// heldByLimit reports whether the task's present attempt still waits for its limit.
func (t *task) heldByLimit() bool { return t.node.Limit != nil && t.admitted != t.dispatch }

// Admit returns the claim that a runner must store before it starts the tasks of these
// tickets, which their limits have let through. It returns nil if they need none.
func (t *Thread) Admit(stamp Stamp, tickets []string) (*Proposal, error) {
	var positions []int
	for _, ticket := range tickets {
		at, verdict := t.superstep.find(ticket)
		if verdict == Accepted && t.superstep.tasks[at].heldByLimit() {
			positions = append(positions, at)
		}
	}
	if positions == nil {
		return nil, nil
	}
	r := t.draft(stamp, events.TypeClaim)
	r.Sent = positions
	return t.propose(r, nil, nil)
}

// auditAdmitted checks that a barrier folds no attempt that its limit still held back.
func (t *Thread) auditAdmitted(r *events.Record) error {
	for at, write := range r.Writes {
		if write == "" || !t.superstep.has(at) {
			continue
		}
		if task := &t.superstep.tasks[at]; task.heldByLimit() {
			return fmt.Errorf("it folds a write of %q, which the limit %q had not let through",
				task.node.Name, task.node.Limit.Name)
		}
	}
	return nil
}
