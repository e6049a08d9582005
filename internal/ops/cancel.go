package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// CancelRequest stops a run.
type CancelRequest struct {
	Caller
	Thread, OfGraph string
	// Run, if set, is the only run or call to stop. It may be queued.
	Run string
	// OnlyIfActive stops Run only while that very call is queued or running, and
	// leaves one that has paused or failed as it is.
	OnlyIfActive bool
}

// Cancel stops a thread's run, in whichever process, and keeps its finished tasks.
func (e *Engine) Cancel(ctx context.Context, request CancelRequest) (*Outcome, error) {
	run := request.Run
	return e.do(ctx, request.OfGraph, service.Operation{
		Caller: request.Caller, Thread: request.Thread,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			active := t.Call() == run && t.Header().Status == events.Running
			switch {
			case t.Queued(run):
				t.WaitFor(run)
				return t.Dequeue(t.Stamp(), run)
			case run != "" && !t.IsRun(run), request.OnlyIfActive && !active:
				return nil, nil
			}
			return e.proposeCancel(ctx, t)
		},
	})
}

// CallRequest is a request that names one call of a thread.
type CallRequest struct {
	Caller
	Thread, Call string
}

// RollBack stops a call if it has not stopped, and rewinds the thread to where the call began.
// It refuses if another call has followed, or is queued to.
func (e *Engine) RollBack(ctx context.Context, request CallRequest) (*Outcome, error) {
	thread, call := request.Thread, request.Call
	return e.do(ctx, "", service.Operation{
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
			case status == events.Running, status == events.Failed:
				return t.CancelForRollback(t.Stamp(), e.reader.RunningSubgraphs(ctx, t.Thread)...)
			}
			return e.runner.ProposeRollback(ctx, t.Thread, t.Stamp())
		},
	})
}

// proposeCancel reads the running subgraphs, so that the record names their unfinished tasks too.
func (e *Engine) proposeCancel(ctx context.Context, t *service.Turn) (*fold.Proposal, error) {
	return t.Cancel(t.Stamp(), e.reader.RunningSubgraphs(ctx, t.Thread)...)
}
