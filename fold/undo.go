package fold

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// A run that is undone takes one superstep for each debt, from the last to the first. Its barrier
// names only the node. The task's input and key are made from the debt and the state.

// undoKeyPrefix comes before the key of the task that is undone.
const undoKeyPrefix = "undo-"

// ErrUndone matches the refusal to resume a run that has been undone.
var ErrUndone = errors.New("has been undone or aborted, and cannot be resumed")

// Undoing reports whether the run is being undone. It may have stopped part way.
func (t *Thread) Undoing() bool { return t.control.Undo != nil }

// Undone reports whether the run's undo is over, so that it cannot be resumed.
func (t *Thread) Undone() bool { return t.control.Undone != nil && t.control.Unstarted == nil }

// HoldsQueue reports whether a new run must wait, since it would drop what this one owes.
func (t *Thread) HoldsQueue() bool {
	status := t.Header().Status
	return t.Undoing() || (status == events.Failed || status == events.Running) && t.Owes()
}

// mayOwe is [Thread.Owes], and also true if a task that could be undone may be starting just now.
func (t *Thread) mayOwe() bool {
	starting := func(task task) bool {
		return task.node.MayOwe() && task.awaits() && (task.inFlight() || !t.Halted())
	}
	running := t.Header().Status == events.Running && t.canIncurDebts()
	return running && slices.ContainsFunc(t.superstep.tasks, starting) || t.Owes()
}

// CancelAndUndo stops the run and undoes it. With nothing to undo, it is [Thread.Cancel].
func (t *Thread) CancelAndUndo(stamp Stamp, subgraphs ...*Thread) (*Proposal, error) {
	return t.cancelAndUndo(stamp, nil, subgraphs)
}

func (t *Thread) cancelAndUndo(stamp Stamp, rollback *events.Place, subgraphs []*Thread) (*Proposal, error) {
	if t.Undoing() || t.Header().Status == events.Done || !t.mayOwe() {
		return t.cancel(stamp, rollback, subgraphs)
	}
	undo := cancelledBy(stamp)
	undo.Rollback = rollback
	return t.halt(t.draft(stamp, events.TypeUndo), undo)
}

func cancelledBy(stamp Stamp) *events.Undo {
	cause := events.Error{Code: events.CancelledRun, Message: cmp.Or(stamp.Reason, "the run was cancelled")}
	return &events.Undo{Cause: cause, Actor: stamp.Actor}
}

// CancelWithoutUndo is [Thread.Cancel], and also gives up an undo that has begun.
func (t *Thread) CancelWithoutUndo(stamp Stamp, subgraphs ...*Thread) (*Proposal, error) {
	if !t.Undoing() {
		return t.Cancel(stamp, subgraphs...)
	}
	r := t.draftCancel(stamp, subgraphs)
	r.Undoing, r.Undo = false, cancelledBy(stamp)
	if left := t.allDebts(r.Time); len(left) > 0 {
		r.Warnings = append(r.Warnings, "the undo is given up, and these are not undone: "+nameDebts(left))
	}
	return t.propose(r, nil, nil)
}

// applyCancel ends an undo that r gives up, or a halt that has found nothing to undo.
func (t *Thread) applyCancel(r *events.Record) {
	if !t.Undoing() || r.Undoing {
		return
	}
	t.control.Undo = nil
	t.superstep.unhalt()
	if r.Undo != nil {
		t.control.Undone, t.control.Owed = r.Undo, nil
	}
}

// UndoForOwner begins the undo of a subgraph that has stopped. It returns nil if that owes nothing.
func (t *Thread) UndoForOwner(stamp Stamp, owners *events.Undo) (*Proposal, error) {
	if !t.Owes() {
		return nil, nil
	}
	stamp.Actor, stamp.Reason = owners.Actor, owners.Cause.Message
	return t.halt(t.draft(stamp, events.TypeUndo), &events.Undo{Cause: owners.Cause, Actor: owners.Actor})
}

// UndoResult is, for a subgraph, the writes of its undos to shared fields, in order.
func (t *Thread) UndoResult() []map[string]any { return slices.Clip(t.control.UndoExports) }

// abortOn returns the undo that the first of the failures with on_error: ABORT starts, or nil.
func (t *Thread) abortOn(failures []events.Failure) *events.Undo {
	for _, f := range failures {
		task := &t.superstep.tasks[f.Task]
		if f.Handled && !task.isCalled() && t.state().graph.Aborts(task.node.OnError.To) {
			cause := f.Error
			cause.Code = events.Aborted
			cause.Message = fmt.Sprintf("%q failed with %s: %s", f.Error.Node, f.Error.Code, f.Error.Message)
			return &events.Undo{Cause: cause}
		}
	}
	return nil
}

// abortAfter returns the undo of a barrier at which something leads to ABORT.
func (l *layout) abortAfter(ran []*Contribution) *events.Undo {
	cause := events.Error{Code: events.Aborted, Message: "a join led to ABORT"}
	for _, c := range ran {
		chosen := slices.ContainsFunc(c.targets, func(target events.Target) bool { return target.Node == graph.Abort })
		if chosen || c.followsEdges() && slices.Contains(l.plain[c.Node], graph.Abort) {
			cause.Node, cause.Message = c.Node, fmt.Sprintf("%q led to ABORT", c.Node)
			break
		}
	}
	return &events.Undo{Cause: cause}
}

// routedBy is where the graph's edges led at a barrier.
func routedBy(r *events.Record) plan {
	next := resumedFrom(r)
	next.aborts = r.Undo != nil
	return next
}

// resumedFrom is what a rewind to a barrier or a fork at it schedules, which is never an undo.
func resumedFrom(r *events.Record) plan {
	if r.Undoing {
		return plan{}
	}
	return planOf(r)
}

// forwardPlan is what the run would go on with.
func (t *Thread) forwardPlan() plan {
	if t.checkpoint == nil || t.control.Undone != nil {
		return plan{}
	}
	return resumedFrom(t.checkpoint.Record)
}

func nextUndo(owed []Debt) events.Undoes {
	if len(owed) == 0 {
		return events.Undoes{}
	}
	last := &owed[len(owed)-1]
	return events.Undoes{Node: last.Node, Key: last.Key}
}

func undoPlan(owed []Debt, g *graph.Graph) plan {
	if len(owed) == 0 {
		return plan{}
	}
	return plan{next: events.Targets{{Node: owed[len(owed)-1].undoneBy(g)}}}
}

func (t *Thread) refuseIfUndoing() error {
	if !t.Undoing() {
		return nil
	}
	return refusal.Refused("the thread %q is being undone; wait for that or resume it, "+
		"or give it up with engine cancel --no-undo", t.record.Thread)
}

// planUndo completes the proposed barrier r with what the run owes, and returns what it schedules in place of next.
func (t *Thread) planUndo(r *events.Record, after *state, ran []*Contribution, next plan) (plan, error) {
	if r.Source != events.SourceLoop && r.Source != events.SourceUndo && r.Source != events.SourceMigrate {
		if err := t.refuseIfUndoing(); err != nil {
			return plan{}, err
		}
	}
	if r.Source == events.SourceInput {
		r.Warnings = append(r.Warnings, t.dropsDebts(r.Time)...)
	} else if r.Kept == nil {
		r.Owes = t.owing(r.Time, r.Source != events.SourceLoop)
	}
	if next.aborts && r.Source == events.SourceUpdate {
		return plan{}, refusal.WrongCall("an update as %q leads to ABORT; to undo the run, cancel it", r.AsNode)
	}
	if next.aborts {
		r.Undo = after.abortAfter(ran)
	}
	if r.IsEdit() && len(next.next) > 0 { // a thread that is left done cannot be undone until another edit
		debts := t.allDebts(r.Time)
		rename(debts, r.Renames)
		if err := t.checkUndoable(debts, after.graph); err != nil {
			return plan{}, err
		}
	}
	undo := cmp.Or(r.Undo, t.control.Undo)
	if undo == nil {
		return next, nil
	}
	owed := t.owedAfter(r, ran)
	r.Undoing, r.Undoes = len(owed) > 0, nextUndo(owed)
	if !r.Undoing && undo.Rollback != nil { // all of the run is undone, so all of it is rolled back
		r.Rollback, r.Actor = &events.Place{Step: t.control.RunBefore}, undo.Actor
	}
	return undoPlan(owed, after.graph), nil
}

// dropsDebts warns if a new run drops what an unfinished one owes.
func (t *Thread) dropsDebts(now events.Time) []string {
	if t.Header().Status == events.Done || !t.Owes() {
		return nil
	}
	return []string{"this run dropped an unfinished one, and these are not undone: " + nameDebts(t.allDebts(now))}
}

// applyDebts follows the barrier r, while the superstep that it ends is still the thread's.
func (t *Thread) applyDebts(r *events.Record, made *Checkpoint) error {
	if err := t.checkOwes(r, made.Contributions); err != nil {
		return err
	}
	if t.Halted() != (r.Source == events.SourceUndo) || t.Undoing() && r.Source != events.SourceMigrate && r.IsEdit() {
		return errors.New("it does not fit the undo of the run")
	}
	c := &t.control
	c.Owed, c.Undo = t.owedAfter(r, made.Contributions), cmp.Or(r.Undo, c.Undo)
	if r.Source == events.SourceInput || r.Source == events.SourceRewind || len(r.Next) > 0 || t.OwesRollback() {
		c.Undone = nil
	}
	if r.Source == events.SourceInput {
		c.RunBefore = t.Header().Step
	}
	if c.Undo == nil {
		return nil
	}
	if want := undoPlan(c.Owed, made.state.graph); !want.equal(planOf(r)) {
		return fmt.Errorf("it does not schedule the undo that is owed: %s", want.differenceFrom(planOf(r)))
	}
	if r.Undoes != nextUndo(c.Owed) {
		return fmt.Errorf("it undoes a task of %q, which is not the one that is owed next", r.Undoes.Node)
	}
	if len(c.Owed) == 0 {
		c.Undo, c.Undone, c.Owed = nil, c.Undo, nil
	}
	return nil
}

// prepareUndo gives the task of an undo's superstep its debt and its input.
func (t *Thread) prepareUndo() {
	if !t.Undoing() || len(t.superstep.tasks) == 0 {
		return
	}
	task, debt, undo := &t.superstep.tasks[0], t.control.Owed[len(t.control.Owed)-1], t.control.Undo
	task.undoes, task.node = &debt, task.node.AsUndo()
	if debt.Child != nil {
		task.node.Attempts, task.node.Timeout = 1, 0 // the subgraph's own undos have theirs
	}
	cause := map[string]any{"code": string(undo.Cause.Code), "message": undo.Cause.Message, "actor": nil}
	if undo.Actor != "" {
		cause["actor"] = undo.Actor
	}
	input := map[string]any{
		"update": nil, "input": debt.Input.Value, "key": debt.Key, "state": events.Values(t.state()), "cause": cause,
	}
	if debt.Update != nil {
		input["update"] = debt.Update
	}
	if g := task.node.Subgraph; g != nil { // it takes the parts that it declares as fields
		maps.DeleteFunc(input, func(name string, value any) bool { return g.Fields[name] == nil || value == nil })
	}
	task.input = events.Some(input)
}

// statusOfUndo is where the thread stands after the barrier r, if its undo decides that.
func (t *Thread) statusOfUndo(r *events.Record) (events.Status, *events.Error) {
	switch undone := t.control.Undone; {
	case t.Undoing() && r.Source != events.SourceMigrate:
		return events.Running, nil
	case !t.Undone():
		return "", nil
	case undone.Cause.Code == events.Aborted:
		return events.Failed, &undone.Cause
	}
	return events.Cancelled, nil
}

// migrateUndo moves a thread that is being undone. Its open task becomes one of the undo that g gives its debt.
func (t *Thread) migrateUndo(r *events.Record, now *state) (*Proposal, error) {
	if t.Halted() {
		return nil, refusal.Refused("the thread %q awaits its calls in flight before it is undone; try again in %v",
			t.record.Thread, awaitCallsFor)
	}
	owed := t.owedAfter(r, nil)
	if err := t.checkUndoable(owed, now.graph); err != nil {
		return nil, err
	}
	next := undoPlan(owed, now.graph)
	if !t.stillFailsToFold(now, next) {
		if err := t.planKeeping(r, now, next); err != nil {
			return nil, err
		}
	}
	return t.replace(r, now, next)
}

// child is the subgraph that the task at a position runs, or undoes.
func (s *superstep) child(at int) Subgraph {
	task := &s.tasks[at]
	if task.undoesChild() {
		return *task.undoes.Child
	}
	return Subgraph{task.node.Name, s.taskID(at)}
}

func (t *task) undoesChild() bool { return t.undoes != nil && t.undoes.Child != nil }
