package service

import (
	"context"

	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// ProposeRollback proposes the rewind that undoes a thread's latest call.
func (s *Service) ProposeRollback(ctx context.Context, t *history.Thread, stamp fold.Stamp) (*fold.Proposal, error) {
	if t.StepBefore() < 0 {
		return t.RollBack(stamp, nil)
	}
	past, err := s.reader.At(ctx, t.Header().Thread, t.StepBefore())
	if err != nil {
		return nil, err
	}
	return t.RollBack(stamp, past.Thread)
}

// finishRollback stores the rewind that the thread's last record asks for, whichever process made that.
func (a *actor) finishRollback() error {
	for a.damage == nil && a.thread.OwesRollback() {
		proposal, err := a.s.ProposeRollback(a.s.ctx, a.thread, fold.Stamp{ID: a.s.NewID(), Now: now()})
		if err != nil {
			return err
		}
		if _, err := a.commit(proposal); err != nil {
			return err
		}
	}
	return nil
}
