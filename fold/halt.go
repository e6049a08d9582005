package fold

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

// An undo record halts the open superstep: no task starts and no outcome is recorded. The calls in
// flight are awaited, so that an undo does not overtake what it undoes. Then a barrier drops the superstep.

// awaitCallsFor is the longest that a halted run waits.
const awaitCallsFor = 30 * time.Second

// call is what is known of whether a task's present attempt is still in flight.
type call struct {
	orphaned bool // its runner has died or left, so it may be at work with nobody to hear its answer

	// A runner tells these to its own copy of a halted thread.
	noted, ended, owesNothing bool
}

// Halted reports whether the run awaits its calls in flight, before it is undone.
func (t *Thread) Halted() bool { return t.superstep.haltedAt != 0 }

// WasHalted reports whether the run has been halted for an undo since its last step forward.
func (t *Thread) WasHalted() bool { return t.superstep.wasHalted || t.control.Undone != nil }

func (s *superstep) haltEnds() events.Time { return s.haltedAt.Add(awaitCallsFor) }

func (t *task) inFlight() bool {
	return t.awaits() && t.begun && !t.call.ended && t.node.AwaitedByUndo()
}

// halt completes r as an undo record.
func (t *Thread) halt(r *events.Record, undo *events.Undo) (*Proposal, error) {
	r.Type, r.Status, r.Undoing, r.Undo = events.TypeUndo, events.Running, true, undo
	return t.propose(r, nil, nil)
}

// HaltForOwner stops a running subgraph whose owner is being undone, once its calls in flight have
// ended. It returns nil if the subgraph has stopped, or is being undone already.
func (t *Thread) HaltForOwner(stamp Stamp) (*Proposal, error) {
	if t.Header().Status != events.Running || t.control.Undo != nil {
		return nil, nil
	}
	undo := cancelledBy(stamp)
	undo.StopOnly = true
	return t.halt(t.draft(stamp, events.TypeUndo), undo)
}

func (t *Thread) applyUndo(r *events.Record) error {
	if r.Undo == nil || t.checkpoint == nil || t.control.Undo != nil || t.control.Undone != nil {
		return errors.New("it undoes a run that cannot be undone")
	}
	if err := t.applyOutcomes(r); err != nil {
		return err
	}
	if t.Header().Status != events.Running {
		t.begin(r)
	}
	t.control.Undo = r.Undo
	t.superstep.haltedAt, t.superstep.wasHalted = r.Time, true
	return nil
}

// stopsTending reports whether the runner of the open tasks hears no more of them after r, and if so whether
// it has gone without ending its calls.
func (t *Thread) stopsTending(r *events.Record) (stops, orphans bool) {
	h := t.Header()
	if h.Status != events.Running || r.OpensSuperstep() {
		return false, false
	}
	handsOver := r.Type == events.TypeClaim && len(r.Held)+len(r.Sent) == 0
	orphans = h.Runner != "" && r.Status == events.Running && (handsOver || r.Runner != h.Runner)
	stops = r.Type == events.TypeCancel || r.Type == events.TypeUndo || r.Type == events.TypePause || r.Kept != nil
	return stops || orphans || len(r.Abandoned) > 0, orphans
}

// begunBefore is the Begun of the proposed record r.
func (t *Thread) begunBefore(r *events.Record) (positions []int) {
	stops, _ := t.stopsTending(r)
	isHalt := r.Type == events.TypeUndo
	if !stops && r.Kept == nil || !t.canIncurDebts() && !isHalt {
		return nil
	}
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		matters := task.node.MayOwe() || isHalt && task.node.AwaitedByUndo()
		refused := len(task.results) > 0 && task.wasRefused(task.results[0].write.Error)
		if matters && !refused && (task.begun || !t.Halted() && t.mayHaveStarted(at, r.Time)) {
			positions = append(positions, at)
		}
	}
	return positions
}

func (t *Thread) applyBegun(r *events.Record) error {
	_, orphans := t.stopsTending(r)
	replaced := orphans && r.Runner != t.Header().Runner // a runner also claims a thread that it has parked
	cutsOff := replaced || r.Type == events.TypeCancel || r.Type == events.TypePause
	maySendAgain := r.Type != events.TypeUndo && !t.Halted()
	for _, at := range r.Begun {
		if !t.superstep.has(at) {
			return fmt.Errorf("it names task %d, which is not scheduled", at)
		}
		task := &t.superstep.tasks[at]
		task.begun = true
		task.call.orphaned = orphans || task.call.orphaned && r.Type != events.TypeCancel
		if cutsOff && maySendAgain && !task.node.Wait.Remote {
			t.noteAttempt(at, "") // a refusal of its next request will say nothing of this one
		}
	}
	return nil
}

// UnnotedCalls lists the tasks of a halted run that may be in flight, and that [Thread.NoteCall] has not been told of.
func (t *Thread) UnnotedCalls() (tasks []TaskStatus) {
	for at := range t.superstep.tasks {
		if task := &t.superstep.tasks[at]; t.Halted() && task.awaits() && task.node.AwaitedByUndo() && !task.call.noted {
			tasks = append(tasks, t.superstep.statusAt(at))
		}
	}
	return tasks
}

// CallState is what a runner finds of a task when its run is halted.
type CallState int

// The states of a call.
const (
	CallAbsent    CallState = iota // the runner has not started it, and it is in no queue
	CallInFlight                   // the runner or a worker is doing it
	CallWithdrawn                  // it was in its queue, and no worker had taken it
	CallOrphaned                   // the runner that may have started it is gone
)

// NoteCall tells a halted thread what its runner has found of a task.
func (t *Thread) NoteCall(at int, found CallState) {
	s := t.superstep
	task := &s.tasks[at]
	switch found {
	case CallInFlight, CallWithdrawn:
		task.begun = true
	case CallOrphaned:
		task.begun = t.mayHaveStarted(at, s.haltedAt)
		task.call.orphaned = true
	}
	// An orphan has no answer to wait for, so all the time is given to one that has an undo.
	lingers := task.call.orphaned && task.node.Undo != "" && !task.node.Wait.Remote
	task.call.noted = true
	task.call.ended = found != CallInFlight && !lingers && task.node.Subgraph == nil
	s.agenda = nil
}

// NoteSubgraphHalted tells a halted thread that a task's subgraph has stopped, and whether it owes anything.
func (t *Thread) NoteSubgraphHalted(ticket string, owes bool) {
	at, verdict := t.superstep.find(ticket)
	if verdict != Accepted || !t.Halted() {
		return
	}
	task := &t.superstep.tasks[at]
	task.call.ended, task.call.owesNothing, task.childOwes = true, !owes, owes
}

// haltedAgenda only looks at results, and has the subgraphs halt too.
func (s *superstep) haltedAgenda() *agenda {
	a := &agenda{tasks: s.tasks, startAt: make([]events.Time, len(s.tasks))}
	for at := range s.tasks {
		task := &s.tasks[at]
		if task.phase == open && len(task.results) > 0 && !task.results[0].checked {
			a.unchecked = append(a.unchecked, at)
		}
		if task.node.Subgraph != nil && task.inFlight() {
			a.ready = append(a.ready, at)
		}
	}
	return a
}

func (t *task) waitWhileHalted(until events.Time) events.Wait {
	if !t.inFlight() {
		return events.Wait{}
	}
	wait := t.node.Wait
	return events.Wait{
		Node: t.node.Name, Kind: cmp.Or(wait.Kind, "call"), Name: wait.Name, Tasks: 1, Since: t.since, Deadline: until,
	}
}

// endHalt proposes what follows the wait for calls, or nil while that goes on.
func (t *Thread) endHalt(stamp Stamp) (*Proposal, error) {
	s, undo := t.superstep, t.control.Undo
	inFlight := slices.ContainsFunc(s.tasks, func(task task) bool { return task.inFlight() })
	if inFlight && stamp.Now < s.haltEnds() && (undo.StopOnly || t.mayOwe()) {
		return nil, nil
	}
	// A subgraph that its owner undoes must end as undone, even with nothing to undo, or its owner would ask again.
	mayResume := undo.Cause.Code != events.Aborted && t.record.Owner == ""
	if undo.StopOnly || mayResume && !t.Owes() {
		stamp.Actor, stamp.Reason = undo.Actor, undo.Cause.Message
		return t.stop(stamp, undo.Rollback, nil)
	}
	r := t.draft(stamp, events.TypeBarrier)
	r.Source, r.Warnings = events.SourceUndo, t.unknownOutcomes(r.Time)
	changed, failure := t.state().fold(nil, nil)
	if failure != nil {
		return nil, failure
	}
	return t.proposeBarrier(r, changed, nil, plan{})
}

// unhalt makes the superstep one that a resume can go on with.
func (s *superstep) unhalt() {
	s.haltedAt = 0
	for at := range s.tasks {
		s.tasks[at].call = call{}
	}
}
