package sim

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
)

// cancelGrace is how long after a cancel is stored a task may still start.
const cancelGrace = time.Second

// checkNotCancelled requires that neither a task's thread nor any of its owners was cancelled over a second ago.
func (m *monitor) checkNotCancelled(who string, task *events.Task) {
	for id, below := task.Thread, task.ID; id != ""; {
		t := m.thread(events.KeyOf(id))
		if !t.exists() {
			return
		}
		if t.last.Status == events.Cancelled {
			m.w.count("task just after a cancel")
			if since := m.w.now() - t.cancelledAt; since > cancelGrace {
				t.violate(checkCancel, "%s starts %s %v after the cancel", who, task.Ticket, since)
			}
		}
		t.checkNotAbandoned(who, task, below)
		id, below = t.last.Owner, id
	}
}

// storeIsSlow reports whether a process may have found the store slower than its lease. It
// then trusts what it has read for longer, since no run would go on otherwise.
func (w *world) storeIsSlow() bool {
	return w.report.Faults[string(slowCall)]+w.report.Faults[string(pause)] > 1
}
