package service

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// ProposeDelete returns the thread's tombstone, and the proposal of it unless the thread has one
// that does as much. Predecessor is the tombstone of an earlier thread of this ID, if there is one.
func (t *Turn) ProposeDelete(erase bool, predecessor *events.Record) (_ *events.Record, p *fold.Proposal, err error) {
	last, stamp := t.Record(), t.stamp
	stamp.Reused = predecessor != nil
	switch {
	case last != nil && !t.Exists() && (last.Erased || !erase):
		return last, nil, nil
	case erase:
		p, err = t.Erase(stamp, predecessor)
	default:
		p, err = t.Delete(stamp)
	}
	if err != nil {
		return nil, nil, err
	}
	return p.Record, p, nil
}

// Purge removes what comes before a tombstone, which is at seq. It deletes the
// thread's subgraphs before the records that name them. A fork's bytes are always
// overwritten, since a later erasure of the thread that it copied could not find them.
func (s *Service) Purge(ctx context.Context, tombstone *events.Record, seq uint64) error {
	isFork, err := s.reader.IsFork(ctx, events.KeyOf(tombstone.Thread), seq)
	if streams.IsTransient(err) { // a damaged thread can be deleted
		return err
	}
	return s.purge(ctx, tombstone, seq, isFork)
}

func (s *Service) purge(ctx context.Context, tombstone *events.Record, seq uint64, inFork bool) error {
	key := events.KeyOf(tombstone.Thread)
	if s.BeforePurge != nil {
		if err := s.BeforePurge(ctx, key); err != nil {
			return err
		}
	}
	subgraphs, err := s.reader.Subgraphs(ctx, key, seq)
	if streams.IsTransient(err) {
		return err
	}
	if err != nil {
		s.Logger.Warn("some of a deleted thread's subgraphs may remain",
			zap.String("thread", tombstone.Thread), zap.Error(err))
	}
	for _, subgraph := range subgraphs {
		err := s.deleteSubgraph(ctx, subgraph.Thread(tombstone.Thread), tombstone, inFork)
		if err != nil && !errors.Is(err, history.ErrNoThread) {
			return err
		}
	}
	return s.Log.Purge(ctx, key, seq, tombstone.Erased || inFork)
}

// deleteSubgraph gives a tombstone even to one that has not started, which keeps a
// start that is under way from outliving its owner.
func (s *Service) deleteSubgraph(ctx context.Context, thread string, owners *events.Record, inFork bool) error {
	var tombstone *events.Record
	outcome, err := s.Do(ctx, Operation{
		Caller: Caller{Actor: owners.Actor, Reason: owners.Reason}, Thread: thread, Target: AnyThread, OnSubgraph: true,
		Decide: func(t *Turn) (proposal *fold.Proposal, err error) {
			if t.Record() == nil && t.Staged {
				return nil, history.NoThread(thread, nil)
			}
			tombstone, proposal, err = t.ProposeDelete(owners.Erased, nil)
			return proposal, err
		},
	})
	if err != nil {
		return err
	}
	return s.purge(ctx, tombstone, outcome.Seq, inFork)
}
