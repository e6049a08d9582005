package fold

import (
	"cmp"

	"github.com/foldgraph/foldgraph/events"
)

// A rollback of an unfinished run takes two records: a cancel, and then a rewind. The cancel names
// the rewind, so whichever process next acts on the thread makes it, and no run starts in between.

// StepBefore is the checkpoint that the latest call began from, or that the rollback which is owed
// goes back to. It is -1 if there was none.
func (t *Thread) StepBefore() int {
	if t.OwesRollback() {
		return t.record.Rollback.Step
	}
	return t.control.StepBefore
}

// CancelForRollback is [Thread.CancelAndUndo], after which the thread owes a [Thread.RollBack].
func (t *Thread) CancelForRollback(stamp Stamp, subgraphs ...*Thread) (*Proposal, error) {
	if t.checkpoint == nil {
		return t.Cancel(stamp, subgraphs...) // there is nothing to undo
	}
	return t.cancelAndUndo(stamp, &events.Place{Step: t.StepBefore()}, subgraphs)
}

// OwesRollback reports whether the thread's next record must be its [Thread.RollBack].
func (t *Thread) OwesRollback() bool { return t.record != nil && t.record.Rollback != nil }

// RollBack undoes the latest call. past is the thread at [Thread.StepBefore], or nil if that is -1.
// A first run has no checkpoint to rewind to, so it is undone by a migration to the starting values.
func (t *Thread) RollBack(stamp Stamp, past *Thread) (*Proposal, error) {
	if t.OwesRollback() {
		stamp.Actor, stamp.Reason, stamp.Trace = t.record.Actor, t.record.Reason, t.record.Trace
		stamp.Credentials = t.record.Credentials
	}
	stamp.Reason = cmp.Or(stamp.Reason, "rollback of the run "+t.Call())
	if past != nil {
		return t.Rewind(stamp, past)
	}
	if t.checkpoint == nil {
		return nil, nil
	}
	r := t.draft(stamp, events.TypeBarrier)
	r.Source = events.SourceMigrate
	return t.replaceWithStart(r)
}

// LastQueued is the ID of the newest queued run that does not wait for a done thread, or empty.
// A preempting run withdraws those, and spares the others, which are triggers'.
func (t *Thread) LastQueued() string {
	for i := len(t.control.Queue) - 1; i >= 0; i-- {
		if run := t.control.Queue[i].Run; !run.AfterDone {
			return run.ID
		}
	}
	return ""
}
