package service

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// RunAlone starts a run on a new thread that has the run's ID, so that this one
// ID finds both.
func (s *Service) RunAlone(ctx context.Context, request RunRequest) (*Outcome, error) {
	s.reader.Know(request.Graph)
	return s.do(ctx, &operation{
		Caller: request.Caller, thread: request.Thread, stops: request.Stops, wait: request.Wait, creates: true, slot: true,
		decide: func(t *turn) (*fold.Proposal, error) {
			if t.Exists() {
				return nil, exists(request.Thread)
			}
			_, proposal, err := t.run(&request, request.run(request.Thread))
			return proposal, err
		},
	})
}

// Stop cancels a call that is queued or running. Unlike [Service.Cancel], it
// leaves one that has paused at an interrupt as it is.
func (s *Service) Stop(ctx context.Context, by Caller, thread, call string) (*Outcome, error) {
	return s.do(ctx, &operation{Caller: by, thread: thread, decide: func(t *turn) (*fold.Proposal, error) {
		switch {
		case t.Queued(call):
			t.call = call
			return t.Dequeue(t.stamp, call)
		case t.Call() == call && t.Header().Status == events.Running:
			return t.cancel()
		}
		return nil, nil
	}})
}

// RollBack undoes a call that has stopped, with a rewind to the step before it,
// which is -1 for a thread's first run. It refuses if another call has followed.
func (s *Service) RollBack(ctx context.Context, by Caller, thread, call string, step int) (*Outcome, error) {
	return s.edit(ctx, by, thread, func(t *turn) (*fold.Proposal, error) {
		if t.Call() != call {
			return nil, refusal.Refused("the run %q has stopped but is not rolled back, since the thread %q has gone on; rewind the thread instead", call, thread)
		}
		if step < 0 {
			return t.Clear(t.stamp)
		}
		past, err := s.reader.At(ctx, thread, step)
		if err != nil {
			return nil, err
		}
		return t.Rewind(t.stamp, past.Thread)
	})
}
