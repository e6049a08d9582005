package service

import (
	"context"

	"github.com/foldgraph/foldgraph/fold"
)

// Cancel stops a thread's run, in whichever process, and keeps its finished
// tasks. If run is not empty, it stops only the run or resume with that ID, which may be queued.
func (s *Service) Cancel(ctx context.Context, by Caller, thread, run string) (*Outcome, error) {
	return s.do(ctx, &operation{Caller: by, thread: thread, decide: func(t *turn) (*fold.Proposal, error) {
		if t.Queued(run) {
			t.call = run
			return t.Dequeue(t.stamp, run)
		}
		if run != "" && !t.IsRun(run) {
			return nil, nil
		}
		return t.cancel()
	}})
}

// cancel reads the first of the running subgraphs, so that the record names their unfinished tasks too.
func (t *turn) cancel() (*fold.Proposal, error) {
	return t.Cancel(t.stamp, t.a.s.reader.RunningSubgraphs(t.op.ctx, t.Thread)...)
}
