package fold_test

import "testing"

func TestAnUpdateAfterAnUndoWasGivenUpIsVerified(t *testing.T) {
	const booking = `state: {n: {reducer: sum}}
		nodes: {book: {script: '{"n": 1}', undo: release}, pay: {queue: q}, release: {queue: q}}
		edges: [{from: START, to: book}, {from: book, to: pay}]`
	for _, undoIsScheduled := range []bool{false, true} {
		d := newDriver(t, booking)
		d.run(`{}`)
		d.commit(d.thread.CancelAndUndo(d.stamp()))
		if undoIsScheduled {
			d.settle()
			d.equal("the task", d.thread.Tasks()[0].Node.Name, "release")
		}
		d.commit(d.thread.CancelWithoutUndo(d.stamp()))
		d.commit(d.thread.Update(d.stamp(), object(`{"n": 1}`), "", nil))
		d.checkReplay()
		d.equal("the difference under its own definition", d.differenceUnder(booking), "")
	}
}
