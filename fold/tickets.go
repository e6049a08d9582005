package fold

import (
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// Tickets follows a thread's open tickets by its records alone. It needs no
// definition and holds no state, so it also serves a thread that does not fold.
type Tickets struct {
	superstep superstep
	next      events.Targets
	past      map[string]bool // the epochs of earlier supersteps
}

// Apply takes the thread's next record.
func (t *Tickets) Apply(r *events.Record, digest events.Digest) {
	if r.Type == events.TypeBarrier {
		t.next = r.Next
	}
	if r.OpensSuperstep() {
		if len(t.superstep.tasks) > 0 {
			if t.past == nil {
				t.past = map[string]bool{}
			}
			t.past[t.superstep.epoch] = true
		}
		t.superstep = superstep{tasks: make([]task, len(t.next))}
		t.superstep.openedBy(r, digest)
		for at := range t.superstep.tasks {
			t.superstep.tasks[at].dispatch = 1
		}
	}
	for _, failure := range r.Failures {
		t.void(failure.Task)
	}
	for _, ask := range r.Asks {
		t.void(ask.Task)
	}
}

func (t *Tickets) void(at int) {
	if at >= 0 && at < len(t.superstep.tasks) {
		t.superstep.tasks[at].voidTicket()
	}
}

// Find returns the position and the node of the task whose ticket is open. Any
// other ticket is [Late] if the thread has issued it, and [Unknown] if not.
func (t *Tickets) Find(ticket string) (at int, node string, verdict Verdict) {
	if at, verdict = t.superstep.find(ticket); verdict == Accepted {
		return at, t.next[at].Node, verdict
	}
	if epoch, _, _ := strings.Cut(ticket, "-"); t.past[epoch] {
		verdict = Late
	}
	return 0, "", verdict
}
