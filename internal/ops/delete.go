package ops

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// DeleteRequest removes a thread.
type DeleteRequest struct {
	Caller
	Thread string
	Erase  bool // also overwrite its bytes on disk
	// IfHead, if set, refuses a thread whose head is another, as after an export.
	IfHead events.Digest
}

// Deletion is the result of a deletion, as the fronts show it.
type Deletion struct {
	Thread string        `json:"thread"`
	Status events.Status `json:"status"`
	// Erased means that its bytes have been overwritten, apart from what Unreached names.
	Erased    bool             `json:"erased,omitzero"`
	Unreached []events.Remnant `json:"unreached,omitempty"`

	tombstone *events.Record
	created   events.Time // zero if that is no longer known
	repeated  bool        // the thread had been deleted before
}

// DeleteThread commits a tombstone, and removes the thread's events and its subgraphs. Deleting
// a thread again finishes what the first deletion left. An ID that has been erased once is
// erased by every later deletion. An erasure ends with what [Engine.Delete] adds.
func (e *Engine) DeleteThread(ctx context.Context, request DeleteRequest) (*Deletion, error) {
	if err := e.admitWrite(request.Caller, request.Thread); err != nil {
		return nil, err
	}
	predecessor, err := e.reader.Predecessor(ctx, events.KeyOf(request.Thread))
	if streams.IsTransient(err) { // a damaged thread can be deleted
		return nil, err
	}
	request.Erase = request.Erase || predecessor != nil && predecessor.Erased
	return e.delete(ctx, request, predecessor, false)
}

func (e *Engine) delete(ctx context.Context, request DeleteRequest, predecessor *events.Record, isSubgraph bool) (*Deletion, error) {
	d := &Deletion{Thread: request.Thread, Status: events.Deleted}
	outcome, err := e.runner.Do(ctx, service.Operation{
		Caller: request.Caller, Thread: request.Thread, Target: service.AnyThread,
		OnSubgraph: isSubgraph || e.isOrphan(ctx, request.Thread),
		Decide: func(t *service.Turn) (proposal *fold.Proposal, err error) {
			last := t.Record()
			d.tombstone, d.repeated, d.created = last, last != nil && !t.Exists(), 0
			if t.Exists() && predecessor == nil {
				_, d.created = t.Metadata()
			}
			switch {
			case last == nil && (!isSubgraph || t.Staged):
				// A subgraph that has not started gets a tombstone, which keeps a start from outliving its owner.
				return nil, history.NoThread(request.Thread, nil)
			case d.repeated && (last.Erased || !request.Erase):
				return nil, nil
			case t.Exists() && request.IfHead != "" && request.IfHead != t.Head():
				return nil, refusal.Refused("the thread %q has changed meanwhile, and was not deleted", request.Thread)
			case request.Erase:
				proposal, err = t.Erase(t.Stamp(), predecessor)
			default:
				proposal, err = t.Delete(t.Stamp())
			}
			if err == nil {
				d.tombstone = proposal.Record
			}
			return proposal, err
		},
	})
	if err != nil {
		return nil, err
	}
	request.Erase = d.tombstone.Erased
	if err := e.purge(ctx, request, outcome.Seq); err != nil {
		return nil, unfinished(request.Thread, err)
	}
	return d, nil
}

func unfinished(thread string, cause error) error {
	return fmt.Errorf("the thread %q is deleted, but its data is not all removed; delete it again: %w", thread, cause)
}

// isOrphan reports whether a thread is gone, or is a subgraph whose owner is.
func (e *Engine) isOrphan(ctx context.Context, thread string) bool {
	header, err := e.reader.Header(ctx, thread)
	if err == nil && header.Owner != "" {
		_, err = e.reader.Header(ctx, header.Owner)
	}
	return errors.Is(err, history.ErrNoThread)
}

// purge deletes the children before the records that name them.
func (e *Engine) purge(ctx context.Context, request DeleteRequest, tombstone uint64) error {
	key := events.KeyOf(request.Thread)
	subgraphs, err := e.reader.Subgraphs(ctx, key, tombstone)
	if streams.IsTransient(err) {
		return err
	}
	if err != nil {
		e.logger.Warn("some of a deleted thread's subgraphs may remain", zap.String("thread", request.Thread), zap.Error(err))
	}
	for _, subgraph := range subgraphs {
		child := DeleteRequest{Caller: Caller{Actor: request.Actor, Reason: request.Reason}, Thread: subgraph.Thread(request.Thread), Erase: request.Erase}
		if _, err := e.delete(ctx, child, nil, true); err != nil && !errors.Is(err, history.ErrNoThread) {
			return err
		}
	}
	return e.runner.Log.Purge(ctx, key, tombstone, request.Erase)
}
