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
	for a.log.damage == nil && a.log.thread.OwesRollback() {
		stamp := fold.Stamp{ID: a.s.NewID(), Now: now()}
		proposal, err := a.s.ProposeRollback(a.s.ctx, a.log.thread, stamp)
		if err != nil {
			return err
		}
		if _, err := a.commit(proposal); err != nil {
			return err
		}
	}
	return nil
}
