package fold

import (
	"regexp"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// Presume takes the results that have come at their word, so that
// [Thread.NextTask] gives the tasks that waited for their slots. It runs no
// router, and so is for a follower, who must never call [Thread.Decide] after it.
func (t *Thread) Presume() {
	a := t.superstep.plan()
	for _, at := range a.unjudged {
		task := &a.tasks[at]
		if task.results[0].judged = true; task.finished() {
			a.finish(at)
		}
	}
	a.unjudged = nil
}

// NextStart is when [Thread.NextTask] may next have more without a new event, or zero.
func (t *Thread) NextStart() events.Time { return t.superstep.plan().due() }

// TicketAt returns the ticket of the task at a position, or "" if that is not open.
func (t *Thread) TicketAt(at int) string {
	if _, err := t.openTask(at); err != nil {
		return ""
	}
	return t.superstep.ticket(at)
}

// InterruptsAt returns the open questions of the task at a position.
func (t *Thread) InterruptsAt(at int) []events.Interrupt { return t.superstep.tasks[at].asks }

// TaskFor returns the attempt that an open ticket stands for, or nil.
func (t *Thread) TaskFor(ticket string) *Task {
	at, verdict := t.superstep.find(ticket)
	if verdict != Accepted {
		return nil
	}
	t.superstep.plan()
	return t.taskAt(at)
}

// The two forms of [Subgraph.Thread].
var (
	namedChild  = regexp.MustCompile(`(?s)^(.+)/[^/]+:[0-9a-f]{24}-[0-9]+$`)
	hashedChild = regexp.MustCompile(`^([0-9a-f]{32})/[0-9a-f]{24}-[0-9]+$`)
)

// ChunkKey returns the key that a thread's chunks are sent under. A subgraph
// uses that of the outermost owner that its ID shows, so whoever watches that
// owner hears it from its first chunk.
func ChunkKey(thread string) events.Key {
	if !strings.Contains(thread, "/") {
		return events.KeyOf(thread)
	}
	for parts := namedChild.FindStringSubmatch(thread); parts != nil; parts = namedChild.FindStringSubmatch(thread) {
		thread = parts[1]
	}
	if parts := hashedChild.FindStringSubmatch(thread); parts != nil {
		return events.Key(parts[1])
	}
	return events.KeyOf(thread)
}
