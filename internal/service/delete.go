package service

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// DeleteRequest removes a thread.
type DeleteRequest struct {
	Caller
	Thread string
	Erase  bool // also overwrite its bytes on disk
	// IfHead, if set, refuses a thread whose head is another, as after an export.
	IfHead events.Digest
}

// Delete commits a tombstone, and removes the thread's events and its subgraphs.
// It returns the tombstone. Deleting a thread again finishes a deletion that a
// crash has cut short, and then fails with [history.ErrNoThread].
func (s *Service) Delete(ctx context.Context, request DeleteRequest) (*events.Record, error) {
	return s.delete(ctx, request, false)
}

func (s *Service) delete(ctx context.Context, request DeleteRequest, isSubgraph bool) (*events.Record, error) {
	var tombstone *events.Record
	outcome, err := s.do(ctx, &operation{
		Caller: request.Caller, thread: request.Thread, deletes: true, onSubgraph: isSubgraph || s.isOrphan(ctx, request.Thread),
		decide: func(t *turn) (*fold.Proposal, error) {
			switch tombstone = t.Record(); {
			case tombstone == nil && (!isSubgraph || t.Staged):
				return nil, history.NoThread(request.Thread, nil)
			case tombstone == nil: // its tombstone keeps a start that is under way from outliving its owner
			case !t.Exists():
				return nil, nil
			}
			if request.IfHead != "" && request.IfHead != t.Head() {
				return nil, refusal.Refused("the thread %q has changed meanwhile, and was not deleted", request.Thread)
			}
			proposal, err := t.Delete(t.stamp)
			if err == nil {
				tombstone = proposal.Record
			}
			return proposal, err
		},
	})
	if err != nil {
		return nil, err
	}
	if err := s.purge(ctx, request, outcome.seq); err != nil {
		return nil, fmt.Errorf("the thread %q is deleted, but its events are not all removed; delete it again: %w", request.Thread, err)
	}
	if !outcome.Changed {
		return nil, history.NoThread(request.Thread, tombstone)
	}
	return tombstone, nil
}

// isOrphan reports whether a thread is a subgraph whose owner is gone.
func (s *Service) isOrphan(ctx context.Context, thread string) bool {
	header, err := s.reader.Header(ctx, thread)
	if err != nil || header.Owner == "" {
		return false
	}
	_, err = s.reader.Header(ctx, header.Owner)
	return errors.Is(err, history.ErrNoThread)
}

// purge deletes the children before the records that name them.
func (s *Service) purge(ctx context.Context, request DeleteRequest, tombstone uint64) error {
	key := events.KeyOf(request.Thread)
	subgraphs, err := s.reader.Subgraphs(ctx, key, tombstone)
	if history.IsPassing(err) {
		return err
	}
	if err != nil {
		s.Logger.Warn("some of a deleted thread's subgraphs may remain", zap.String("thread", request.Thread), zap.Error(err))
	}
	for _, subgraph := range subgraphs {
		child := DeleteRequest{Caller: Caller{Actor: request.Actor, Reason: request.Reason}, Thread: subgraph.Thread(request.Thread), Erase: request.Erase}
		if _, err := s.delete(ctx, child, true); err != nil && !errors.Is(err, history.ErrNoThread) {
			return err
		}
	}
	return s.Log.Purge(ctx, key, tombstone, request.Erase)
}
