package ops

import (
	"context"
	"errors"
	"fmt"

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
	// Stateless says that the thread was made for one run of this caller, whose end this deletion is.
	Stateless bool
	// NoUndo also takes a thread whose unfinished run has work to undo, which is otherwise refused.
	NoUndo bool

	only precondition // for a bulk action
}

func (r DeleteRequest) action() action {
	switch {
	case r.Erase:
		return eraseThreads
	case r.Stateless:
		return runThreads
	}
	return deleteThreads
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
// erased by every later deletion. Only [Engine.Delete] and [Engine.Prune] finish an erasure.
func (e *Engine) DeleteThread(ctx context.Context, request DeleteRequest) (*Deletion, error) {
	wanted := request.action()
	if err := e.admitWrite(ctx, request.Caller, wanted, request.Thread); err != nil {
		return nil, err
	}
	predecessor, err := e.reader.Predecessor(ctx, events.KeyOf(request.Thread))
	if streams.IsTransient(err) { // a damaged thread can be deleted
		return nil, err
	}
	request.Erase = request.Erase || predecessor != nil && predecessor.Erased
	d := &Deletion{Thread: request.Thread, Status: events.Deleted}
	outcome, err := e.do(ctx, wanted, "", service.Operation{
		Caller: request.Caller, Thread: request.Thread, Target: service.AnyThread,
		OnSubgraph: e.isOrphan(ctx, request.Thread),
		Decide: func(t *service.Turn) (proposal *fold.Proposal, err error) {
			switch {
			case t.Record() == nil:
				return nil, history.NoThread(request.Thread, nil)
			case t.Exists() && request.IfHead != "" && request.IfHead != t.Head():
				return nil, refusal.Refused("the thread %q has changed meanwhile, and was not deleted", request.Thread)
			}
			if err := request.only.check(t); err != nil {
				return nil, err
			}
			if err := refuseIfOwing(t.Thread.Thread); err != nil && !request.NoUndo {
				return nil, err
			}
			d.repeated, d.created = !t.Exists(), 0
			if t.Exists() && predecessor == nil {
				_, d.created = t.Metadata()
			}
			d.tombstone, proposal, err = t.ProposeDelete(request.Erase, predecessor)
			return proposal, err
		},
	})
	if err != nil {
		return nil, err
	}
	if err := e.runner.Purge(ctx, d.tombstone, outcome.Seq); err != nil {
		return nil, unfinished(request.Thread, err)
	}
	return d, nil
}

// refuseIfOwing keeps a deletion from dropping the only account of what is still to be undone.
// A subgraph that is deleted by itself has lost its owner, and can no longer be undone.
func refuseIfOwing(t *fold.Thread) error {
	h := t.Header()
	if h.Status == events.Done || h.Owner != "" || !t.Owes() && !t.Undoing() {
		return nil
	}
	return refusal.WithFix(refusal.NoUndo, refusal.Refused(
		"the thread %q has work that is not undone; cancel it first, which undoes that", h.Thread))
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
