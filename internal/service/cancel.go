package service

import (
	"context"

	"github.com/foldgraph/foldgraph/fold"
)

// Cancel stops a thread's run, in whichever process, and keeps its finished
// tasks. If run is not empty, it stops only the run or resume with that ID, which may be queued.
func (s *Service) Cancel(ctx context.Context, by Caller, thread, run string) (*Outcome, error) {
	return s.Do(ctx, Operation{Caller: by, Thread: thread, Decide: func(t *Turn) (*fold.Proposal, error) {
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
func (t *Turn) cancel() (*fold.Proposal, error) {
	return t.Cancel(t.stamp, t.actor.s.reader.RunningSubgraphs(t.request.ctx, t.Thread)...)
}
