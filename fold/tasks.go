package fold

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// Task is one attempt that is ready to start.
type Task struct {
	// Message describes it. The state and the subjects are left for the caller.
	Message events.Task
	Graph   *graph.Graph
	Node    *graph.Node
	State   events.State // nil for a Send
	Input   any          // a Send's
	Signal  any          // the value that a signal node has waited for, or the reply of a decided approval
	Answers []events.Answer
	Forward []*Signal // the signals for a subgraph

	Checkpoint *Checkpoint // that State is of
	// StoredOffers are those that its write need only name, by node.
	StoredOffers map[string]events.Digest

	run        string
	sourceKeys []string

	Child  Subgraph     // the one that it runs or undoes, if its node is a subgraph
	Undoes *Debt        // set if it is an undo
	Undo   *events.Undo // why its run is being undone, or nil
	// Halts means that its subgraph is only to be halted; see [Thread.HaltForOwner].
	Halts bool
}

// NextTask takes a task that may start now, or returns nil. After each record,
// and after [Thread.ResetReady], it gives every unfinished task again, so the
// caller keeps track of the tickets that it has started.
func (t *Thread) NextTask(now events.Time) *Task {
	if t.Header().Status != events.Running {
		return nil
	}
	at, found := t.superstep.currentAgenda().next(now)
	if !found {
		return nil
	}
	return t.taskAt(at)
}

// ResetReady makes [Thread.NextTask] give the unfinished tasks again.
func (t *Thread) ResetReady() { t.superstep.agenda = nil }

func (t *Thread) messageAt(at int) events.Task {
	s := t.superstep
	task, g, id := &s.tasks[at], t.state().graph, s.taskID(at)
	message := events.Task{
		ID: id, Key: id, Ticket: s.ticket(at), Attempt: task.failures + 1,
		Thread: t.record.Thread, User: t.record.User, Graph: g.Name, Version: g.Version, Node: task.node.Name,
		Step: t.record.Step + 1, Time: s.time,
		Context: t.control.Current.Context, Answers: make([]any, len(task.answers)), Call: task.called.by,
	}
	for _, answer := range task.called.approved {
		message.AnsweredBy = answer.Actor
	}
	for i, answer := range task.answers {
		message.Answers[i], message.AnsweredBy = answer.Value, answer.Actor
		message.Answerers = append(message.Answerers, answer.Actor)
	}
	if task.undoes != nil && task.undoes.Key != "" {
		message.Key = undoKeyPrefix + task.undoes.Key
	}
	return message
}

func (t *Thread) taskAt(at int) *Task {
	s := t.superstep
	task := &s.tasks[at]
	ready := &Task{
		Graph: t.state().graph, Node: task.node, Input: task.input.Value, Answers: task.answers, Forward: task.forwarded,
		Message: t.messageAt(at), Checkpoint: t.checkpoint, Undoes: task.undoes, Undo: t.control.Undo, Halts: t.Halted(),
		sourceKeys: t.control.SourceKeys, StoredOffers: t.control.Offers,
	}
	ready.Message.Deadline, ready.run = s.agenda.deadline(at), t.callbackRun()
	if task.node.Subgraph != nil {
		ready.Child = s.child(at)
	}
	if !task.input.Present {
		ready.State = t.state().seenBy(task.node)
	}
	if task.decided != nil {
		ready.Signal = replyOf(task.decided)
	}
	if task.signal != nil {
		ready.Signal = task.signal.Value
	}
	return ready
}

// Due is when the thread next has something to do without a new event, or zero.
func (t *Thread) Due() events.Time { return t.due(&t.record.Header) }

func (t *Thread) due(h *events.Header) (first events.Time) {
	switch {
	case h.Status == events.Running && t.Halted():
		return t.superstep.haltEnds()
	case h.Status == events.Running:
		a := t.superstep.currentAgenda()
		timedOut := len(a.overdue) > 0 && len(a.outcomes()) > 0 // a timeout after its race was won needs no record
		if timedOut || a.expired && h.Owner == "" {
			return h.Time
		}
		return a.due()
	case h.Status == events.Interrupted && h.Owner == "": // a subgraph's interrupts expire in its owner
		for _, ask := range t.superstep.interrupts() {
			first = earliest(first, ask.Expires)
		}
	}
	return earliest(first, t.nextDelayed(h))
}

// earliest ignores a time that is zero.
func earliest(a, b events.Time) events.Time {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// waits groups the tasks that wait on the outside by node and kind.
func (t *Thread) waits(status events.Status, now events.Time) (waits []events.Wait) {
	groups := map[[2]string]int{}
	for at := range t.superstep.tasks {
		wait := t.waitOf(at, status, now)
		if wait.Kind == "" {
			continue
		}
		key := [2]string{wait.Node, wait.Kind}
		if i, grouped := groups[key]; grouped {
			waits[i].Tasks++
			waits[i].Since = min(waits[i].Since, wait.Since)
			waits[i].Deadline = earliest(waits[i].Deadline, wait.Deadline)
		} else {
			groups[key] = len(waits)
			waits = append(waits, wait)
		}
	}
	return waits
}

func (t *Thread) waitOf(at int, status events.Status, now events.Time) events.Wait {
	task := &t.superstep.tasks[at]
	wait := events.Wait{Node: task.node.Name, Tasks: 1, Since: task.since}
	switch {
	case t.Halted() && status == events.Running:
		return task.waitWhileHalted(t.superstep.haltEnds())
	case len(task.asks) > 0:
		wait.Kind = "interrupt"
		for _, ask := range task.asks {
			wait.Deadline = earliest(wait.Deadline, ask.Expires)
		}
	case status != events.Running || !task.awaits() || task.signal != nil:
	case task.retryAt > now:
		wait.Kind, wait.Deadline = "retry", task.retryAt
	case task.heldByLimit():
		wait.Kind, wait.Name = "limit", task.node.Limit.Name
	case task.node.Wait.Sleeps():
		a := t.superstep.currentAgenda()
		wait.Kind, wait.Deadline = task.node.Wait.Kind, earliest(a.startAt[at], a.deadline(at))
	case task.node.Wait.Kind != "":
		wait.Kind, wait.Name = task.node.Wait.Kind, task.node.Wait.Name
		wait.Deadline = t.superstep.currentAgenda().deadline(at)
	}
	return wait
}
