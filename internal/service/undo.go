package service

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

var errOwnerUndoes = errors.New("the request was not sent, since an owner of this subgraph is being undone")

// halted is the result of a task whose subgraph has stopped for its owner's undo.
type halted struct{ owes bool }

func (halted) Error() string { return "the subgraph has halted" }

// isBeingUndone reports whether an owner that no longer waits for a subgraph will come back to undo it.
func isBeingUndone(owner *events.Header) bool { return owner.Undoing && owner.Status == events.Running }

// noteCalls tells a halted thread which of its calls are in flight.
func (a *actor) noteCalls() error {
	if !a.log.thread.Halted() {
		return nil
	}
	a.outbox.held = nil
	a.tasks.putOff = slices.DeleteFunc(a.tasks.putOff, func(task *fold.Task) bool { return !task.Halts })
	taken, err := a.withdrawUntaken()
	if err != nil {
		return err
	}
	t := a.log.thread
	for _, task := range t.UnnotedCalls() {
		hasWorker, wasQueued := taken[task.Ticket]
		isParked := task.Node.Subgraph != nil && a.tasks.dispatched[task.Ticket] != nil
		switch {
		case hasWorker || isParked || a.tasks.local[task.Ticket] != nil:
			t.NoteCall(task.Position, fold.CallInFlight)
		case wasQueued:
			t.NoteCall(task.Position, fold.CallWithdrawn)
		case !a.driving.Load() && t.Header().Runner != "":
			t.NoteCall(task.Position, fold.CallOrphaned)
		default:
			t.NoteCall(task.Position, fold.CallAbsent)
		}
	}
	return nil
}

// withdrawUntaken empties the queues of a halted thread's tasks, but for those that workers have.
func (a *actor) withdrawUntaken() (taken map[string]bool, _ error) {
	forWorker := func(task fold.TaskStatus) bool { return task.Node.Wait.Remote && task.Node.Subgraph == nil }
	if !slices.ContainsFunc(a.log.thread.UnnotedCalls(), forWorker) {
		return nil, nil
	}
	if _, err := a.log.follow(a.inbox); err != nil {
		return nil, err
	}
	taken, err := a.s.Log.WithdrawUntaken(a.s.ctx, a.key)
	if err != nil {
		return nil, err
	}
	return taken, a.log.refresh() // a task that has left its queue has a write by now
}

// proposeForUndo is the part of [Turn.ensureSubgraph] for an owner that is being undone.
// If it has not decided, the subgraph goes on as any does.
func (t *Turn) proposeForUndo(task *fold.Task) (_ *fold.Proposal, decided bool, _ error) {
	running := t.Header().Status == events.Running
	switch undoes := task.Undoes != nil && task.Undoes.Child != nil; {
	case t.Undone():
		return nil, true, nil
	case !task.Halts && (!undoes || t.Undoing()):
		return nil, false, nil
	case !t.Exists():
		return nil, true, nil
	case task.Halts || running:
		t.stamp.Actor, t.stamp.Reason = task.Undo.Actor, task.Undo.Cause.Message
		proposal, err := t.HaltForOwner(t.stamp)
		return proposal, true, err
	}
	t.TakeOver(t.Version())
	proposal, err := t.UndoForOwner(t.stamp, task.Undo)
	return proposal, true, err
}

// undoWrite is the write of a task that undoes a subgraph, or nil if that has only halted so far.
func undoWrite(child *Outcome) *events.Write {
	switch {
	case !child.Undoing && !child.owes:
		return &events.Write{Updates: append([]map[string]any{}, child.undoUpdates...), Signals: child.signals}
	case child.Undoing && child.Status != events.Cancelled:
		return subgraphWrite(child)
	}
	return nil
}
