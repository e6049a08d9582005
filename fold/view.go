package fold

import (
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

var noHeader = events.Header{Step: -1}

// Exists reports whether the thread has a record, and is not deleted.
func (t *Thread) Exists() bool { return t.record != nil && t.record.Status != events.Deleted }

// Header is that of the last record, and blank if the thread does not exist.
// It must not be modified.
func (t *Thread) Header() *events.Header {
	if !t.Exists() {
		return &noHeader
	}
	return &t.record.Header
}

// Record is the last record, which may be a tombstone, or nil.
func (t *Thread) Record() *events.Record { return t.record }

// Head is the digest of the last record.
func (t *Thread) Head() events.Digest { return t.head }

// Checkpoint is the last checkpoint, or nil.
func (t *Thread) Checkpoint() *Checkpoint { return t.checkpoint }

// Version is the definition that the thread goes on under, or empty.
func (t *Thread) Version() string {
	switch {
	case t.control.Unstarted != nil:
		return t.control.Unstarted.Version
	case t.checkpoint != nil:
		return t.state().graph.Version
	}
	return ""
}

// Size is the length of the state as JSON.
func (t *Thread) Size() int {
	if t.checkpoint == nil {
		return 0
	}
	return t.state().size().JSON
}

// Memory estimates what the state takes in memory, and what the writes do that no barrier has folded yet.
func (t *Thread) Memory() (state, writes int) {
	if t.checkpoint != nil {
		state = t.state().size().Memory
	}
	return state, t.superstep.held
}

// Call identifies the latest run, resume or edit: a run by its ID, and the
// others by that of their record.
func (t *Thread) Call() string { return t.control.CallID }

// Called is when that call began, and the W3C trace context that it came with.
func (t *Thread) Called() (at events.Time, trace events.Trace) {
	return t.control.CallTime, t.control.Trace
}

// Queued reports whether the run still waits for its turn.
func (t *Thread) Queued(run string) bool {
	return slices.ContainsFunc(t.control.Queue, func(q queuedRun) bool { return q.Run.ID == run })
}

// Repeats reports whether the thread has already taken a call from this origin,
// and returns that call if it was a request.
func (t *Thread) Repeats(origin events.Origin) (call string, repeated bool) {
	if origin.Request != "" {
		key := requestKey(origin.Request)
		for _, request := range t.control.Requests {
			if call, found := strings.CutPrefix(request, key); found {
				return call, true
			}
		}
	}
	return "", origin.Trigger != "" && origin.Sequence <= t.control.Positions[origin.Trigger]
}

// Metadata is what the thread was created with, and when.
func (t *Thread) Metadata() (map[string]any, events.Time) { return t.control.Labels, t.control.Created }

// SubgraphResult is, for a subgraph, the owner's ticket that it last ran for, and its
// writes to shared fields in order.
func (t *Thread) SubgraphResult() (ticket string, updates []map[string]any) {
	return t.control.Ticket, slices.Clip(t.control.Exports)
}

// Edited reports whether the thread has not run since an update, a rewind or a fork.
func (t *Thread) Edited() bool { return t.control.Edited }

func (t *Thread) runID() string {
	if t.control.Unstarted != nil {
		return t.control.Unstarted.ID
	}
	return t.control.Current.ID
}

// Result says where the thread stands. It reads the whole state.
func (t *Thread) Result(now events.Time) *events.Result {
	h := t.Header()
	result := &events.Result{
		Thread: h.Thread, Graph: h.Graph, Run: t.runID(), Version: t.Version(), Head: t.head, Status: h.Status,
		Checkpoint: events.Checkpoint{Step: -1, Values: map[string]any{}, Next: []string{}},
		Interrupts: t.Interrupts(), Error: t.control.Failure, Warnings: slices.Clone(t.control.Warnings),
		Waiting: slices.DeleteFunc(t.waits(h.Status, now), func(w events.Wait) bool { return w.Kind == "interrupt" }),
	}
	if t.checkpoint != nil {
		result.Checkpoint = t.checkpoint.Whole()
		result.Undoing, result.Undone = t.Undoing(), t.Undone()
		if t.Halted() || !t.Undoing() && len(t.forwardPlan().next) == 0 {
			result.Next = []string{}
		} else if h.Status == events.Running || h.Status == events.Interrupted {
			result.Warnings = append(result.Warnings, t.superstep.contests().warnings()...)
		}
	}
	for _, queued := range t.control.Queue {
		result.Queued = append(result.Queued, queued.Run.ID)
	}
	return result
}

// TaskStatus is where one task of the open superstep stands.
type TaskStatus struct {
	ID, Ticket string
	Position   int // in its superstep
	Node       *graph.Node
	Failures   int
	Error      *events.Error // of its last failure, until a resume
	Interrupts []events.Interrupt
	Answered   bool          // it keeps an answer to an interrupt
	Write      *events.Write // its kept result, if it has finished
	Abandoned  bool          // for good
	Child      Subgraph      // the one that it runs or undoes, if its node is a subgraph
	// Began and Ended bound its present attempt. Ended is zero until a write has come.
	Began, Ended events.Time
}

// Tasks lists the tasks of the open superstep, in fold order.
func (t *Thread) Tasks() []TaskStatus {
	tasks := make([]TaskStatus, len(t.superstep.tasks))
	for at := range tasks {
		tasks[at] = t.superstep.statusAt(at)
	}
	return tasks
}

func (s *superstep) statusAt(at int) TaskStatus {
	task := &s.tasks[at]
	status := TaskStatus{
		ID: s.taskID(at), Ticket: s.ticket(at), Position: at, Node: task.node,
		Failures: task.failures, Error: task.failure, Interrupts: task.asks, Answered: len(task.answers) > 0,
		Abandoned: task.phase == abandoned, Began: max(task.since, task.retryAt),
	}
	if task.node.Subgraph != nil {
		status.Child = s.child(at)
	}
	if len(task.results) > 0 {
		status.Ended = task.results[0].time
	}
	if task.finished() {
		status.Write = task.shown(task.results[0].write)
	}
	return status
}
