package fold

import (
	"github.com/foldgraph/foldgraph/events"
)

// Hold returns the claim that a runner needs to keep some tasks out of their queue, and to send
// others, or nil if it needs none. The timeout of a task that is held starts when it is sent.
func (t *Thread) Hold(stamp Stamp, held, sent []string) (*Proposal, error) {
	stops, starts := t.timedTasks(held, false), t.timedTasks(sent, true)
	if len(stops)+len(starts) == 0 {
		return nil, nil
	}
	r := t.draft(stamp, events.TypeClaim)
	r.Held, r.Sent = stops, starts
	return t.propose(r, nil, nil)
}

// timedTasks returns the positions of those tickets' tasks that have a timeout or an undo,
// and are held or are not.
func (t *Thread) timedTasks(tickets []string, held bool) (positions []int) {
	for _, ticket := range tickets {
		at, verdict := t.superstep.find(ticket)
		if verdict != Accepted {
			continue
		}
		if task := &t.superstep.tasks[at]; (task.node.Timeout > 0 || task.node.MayOwe()) && task.held == held {
			positions = append(positions, at)
		}
	}
	return positions
}

func (t *Thread) applyClaim(r *events.Record) error {
	for _, at := range r.Held {
		task, err := t.openTask(at)
		if err != nil {
			return err
		}
		task.held = true
	}
	for _, at := range r.Sent {
		task, err := t.openTask(at)
		if err != nil {
			return err
		}
		task.held, task.sentAt, task.admitted = false, r.Time, task.dispatch
	}
	return nil
}

// Task returns the task whose ticket is open as it stands now, or nil.
func (t *Thread) Task(ticket string) *Task {
	at, verdict := t.superstep.find(ticket)
	if verdict != Accepted {
		return nil
	}
	t.superstep.currentAgenda()
	return t.taskAt(at)
}
