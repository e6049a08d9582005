package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// UndoMode says what a cancel does about the tasks that have an undo.
type UndoMode int

const (
	// Undo undoes them.
	Undo UndoMode = iota
	// OnlyStop leaves them owed, and leaves an undo that has begun to go on.
	OnlyStop
	// NoUndo is OnlyStop, but gives up an undo that has begun.
	NoUndo
)

// UndoUnless is the mode of a front that has a switch for [NoUndo].
func UndoUnless(noUndo bool) UndoMode {
	if noUndo {
		return NoUndo
	}
	return Undo
}

// CancelRequest stops a run.
type CancelRequest struct {
	Caller
	Thread, OfGraph string
	// Run, if set, is the only run or call to stop. It may be queued.
	Run string
	// OnlyIfActive stops Run only while that very call is queued or running, and
	// leaves one that has paused or failed as it is.
	OnlyIfActive bool
	Undo         UndoMode
	// Wait is for the undo. One that another process was doing already is not waited for.
	Wait Wait

	only precondition // for a bulk action
}

// Cancel stops a thread's run, in whichever process, and undoes it. With nothing to undo, it keeps its finished tasks.
func (e *Engine) Cancel(ctx context.Context, request CancelRequest) (*Outcome, error) {
	run := request.Run
	return e.do(ctx, runThreads, request.OfGraph, service.Operation{
		Caller: request.Caller, Thread: request.Thread, Wait: request.Wait,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if err := request.only.check(t); err != nil {
				return nil, err
			}
			active := t.Call() == run && t.Header().Status == events.Running
			switch {
			case t.Queued(run):
				t.WaitFor(run)
				t.AnswerAtOnce()
				return t.Dequeue(t.Stamp(), run)
			case run != "" && !t.IsRun(run), request.OnlyIfActive && !active:
				t.AnswerAtOnce()
				return nil, nil
			}
			proposal, err := e.proposeCancel(ctx, t, request.Undo)
			if request.Wait != Detach && !leavesUndoToDrive(t, proposal) {
				t.AnswerAtOnce()
			}
			return proposal, err
		},
	})
}

// leavesUndoToDrive reports whether a cancel begins an undo, or has found one that no process drives.
func leavesUndoToDrive(t *service.Turn, cancel *fold.Proposal) bool {
	if cancel != nil {
		return cancel.Thread.Undoing()
	}
	return t.Undoing() && t.Header().Status == events.Running && !t.HasLiveRunner()
}

// CallRequest is a request that names one call of a thread.
type CallRequest struct {
	Caller
	Thread, Call string
}

// RollBack stops a call if it has not stopped, undoes its run if that is unfinished,
// and rewinds the thread to where the call began. It refuses if another call has followed, or is queued to.
func (e *Engine) RollBack(ctx context.Context, request CallRequest) (*Outcome, error) {
	thread, call := request.Thread, request.Call
	return e.do(ctx, runThreads, "", service.Operation{
		Caller: request.Caller, Thread: thread,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			switch status := t.Header().Status; {
			case t.Queued(call):
				t.WaitFor(call)
				return t.Dequeue(t.Stamp(), call)
			case t.Call() != call:
				return nil, refusal.Refused("the run %q has stopped but is not rolled back, "+
					"since the thread %q has gone on; rewind the thread instead", call, thread)
			case status == events.Running && t.LastQueued() != "":
				return nil, refusal.Refused("the thread %q %w: runs are queued behind this one, "+
					"and would start before it is rolled back; cancel them first", thread, ErrBusy)
			case status == events.Running, status == events.Failed && !t.Undone(), status != events.Done && t.Owes():
				return t.CancelForRollback(t.Stamp(), e.reader.RunningSubgraphs(ctx, t.Thread)...)
			}
			return e.runner.ProposeRollback(ctx, t.Thread, t.Stamp())
		},
	})
}

// proposeCancel reads the running subgraphs, so that the record names their unfinished tasks too.
func (e *Engine) proposeCancel(ctx context.Context, t *service.Turn, mode UndoMode) (*fold.Proposal, error) {
	subgraphs := e.reader.RunningSubgraphs(ctx, t.Thread)
	switch mode {
	case OnlyStop:
		return t.Cancel(t.Stamp(), subgraphs...)
	case NoUndo:
		return t.CancelWithoutUndo(t.Stamp(), subgraphs...)
	default:
		return t.CancelAndUndo(t.Stamp(), subgraphs...)
	}
}
