package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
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

// proposeCancel reads the running subgraphs, so that the record names their unfinished tasks too.
func (e *Engine) proposeCancel(ctx context.Context, t *service.Turn) (*fold.Proposal, error) {
	return t.Cancel(t.Stamp(), e.reader.RunningSubgraphs(ctx, t.Thread)...)
}
