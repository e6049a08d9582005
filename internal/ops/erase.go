package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// copyCleanupPatience is how long a deletion that does not erase spends on unfinished copies.
const copyCleanupPatience = 5 * time.Second

// Delete is [Engine.DeleteThread] with the steps that concern the whole store. It finishes an
// erasure, and removes the copies that did not finish. If the thread was one of those, it succeeds.
func (e *Engine) Delete(ctx context.Context, request DeleteRequest) (*Deletion, error) {
	if err := e.admitWrite(ctx, request.Caller, request.action(), request.Thread); err != nil {
		return nil, err
	}
	repeated, err := e.deletedPredecessor(ctx, request)
	if repeated != nil || err != nil {
		return repeated, err
	}
	deletion, err := e.DeleteThread(ctx, request)
	missing := errors.Is(err, history.ErrNoThread)
	if err != nil && !missing {
		return nil, err
	}
	key := events.KeyOf(request.Thread)
	removed, cleanupErr := e.removeCopiesFor(ctx, request.Erase)
	switch {
	case cleanupErr != nil:
		return nil, unfinished(request.Thread, cleanupErr)
	case missing && slices.Contains(removed, key):
		return &Deletion{Thread: request.Thread, Status: events.Deleted, Erased: request.Erase}, nil
	case missing:
		return e.deleteStaged(ctx, request, err)
	case deletion.repeated:
		err = e.store.PurgeAgain(ctx, key, deletion.tombstone.Erased)
	}
	if err == nil {
		err = e.finishErasures(ctx, deletion)
	}
	if err != nil {
		return nil, unfinished(request.Thread, err)
	}
	return deletion, nil
}

// deletedPredecessor returns the deletion that an earlier try of the request has made, if the
// ID is in use again since. The repeat must spare that new thread.
func (e *Engine) deletedPredecessor(ctx context.Context, request DeleteRequest) (*Deletion, error) {
	if request.Origin.Request == "" {
		return nil, nil
	}
	_, err := e.Header(ctx, ThreadRequest{Caller: request.Caller, Thread: request.Thread})
	var tombstone *events.Record
	if err == nil {
		tombstone, err = e.reader.Predecessor(ctx, events.KeyOf(request.Thread))
	}
	if streams.IsTransient(err) { // the deletion itself deals with any other
		return nil, err
	}
	if tombstone == nil || tombstone.Origin != request.Origin {
		return nil, nil
	}
	return &Deletion{Thread: request.Thread, Status: events.Deleted, Erased: tombstone.Erased}, nil
}

// deleteStaged removes a copy that is under way, or that has no journal. If there is none, it fails with missing.
func (e *Engine) deleteStaged(ctx context.Context, request DeleteRequest, missing error) (*Deletion, error) {
	key := events.KeyOf(request.Thread)
	head, err := e.store.Head(ctx, key)
	if err != nil || !head.Staged {
		return nil, cmp.Or(err, missing)
	}
	if err := e.store.Discard(ctx, key, head.Seq); err != nil {
		return nil, fmt.Errorf("a copy to the thread %q is under way; delete it again: %w", request.Thread, err)
	}
	return &Deletion{Thread: request.Thread, Status: events.Deleted, Erased: request.Erase}, nil
}

// removeCopiesFor removes the copies that did not finish. They may hold an erased thread's
// data, so an erasure waits for that. Any other deletion only gives it a few seconds.
func (e *Engine) removeCopiesFor(ctx context.Context, erasure bool) ([]events.Key, error) {
	if erasure {
		return e.store.RemoveUnfinishedCopies(ctx)
	}
	brief, cancel := context.WithTimeout(ctx, copyCleanupPatience)
	defer cancel()
	removed, err := e.store.RemoveUnfinishedCopies(brief)
	if err != nil && ctx.Err() == nil {
		e.logger.Warn("a fork or an import that did not finish is not all removed yet", zap.Error(err))
	}
	return removed, nil
}

// finishErasures does for the deletions that erased what is done once for the whole store,
// and fills in their Erased and Unreached.
func (e *Engine) finishErasures(ctx context.Context, deletions ...*Deletion) error {
	erasures := slices.DeleteFunc(slices.Clone(deletions), func(d *Deletion) bool {
		return d.tombstone == nil || !d.tombstone.Erased
	})
	if len(erasures) == 0 {
		return nil
	}
	since := erasures[0].created
	for _, d := range erasures {
		since = min(since, d.created)
	}
	if slices.ContainsFunc(erasures, func(d *Deletion) bool { return d.tombstone.Residue }) {
		if err := e.store.DropSnapshots(ctx); err != nil {
			return err
		}
	}
	shared, err := e.scrub(ctx, since)
	if err != nil {
		return err
	}
	forks, err := e.views.Lineages(ctx)
	if err != nil {
		return err
	}
	for _, d := range erasures {
		tooLate := d.repeated && d.tombstone.Residue
		d.Erased, d.Unreached = !tooLate, nil
		if d.tombstone.Residue {
			d.Unreached = append(d.Unreached, events.Remnant{Kind: events.RemnantDeletion,
				Detail: "an earlier deletion of this ID did not erase, so what it removed " +
					"stays in the store's files until the server reuses that space"})
		}
		for _, fork := range slices.Sorted(maps.Keys(forks)) {
			if forks[fork].Includes(d.Thread) {
				d.Unreached = append(d.Unreached, events.Remnant{Kind: events.RemnantFork, Thread: fork,
					Detail: "this fork has its own copy of the thread's history; erase it too"})
			}
		}
		d.Unreached = append(d.Unreached, shared...)
	}
	return nil
}

// scrub clears the files that all threads share of those that have been erased. None of them is older than since.
func (e *Engine) scrub(ctx context.Context, since events.Time) (unreached []events.Remnant, _ error) {
	unreached, err := e.store.Scrub(ctx, since.Std())
	if err != nil {
		return nil, err
	}
	return unreached, e.eraseFromIndex(ctx)
}

// CleanUp removes what processes that died have left: copies that did not finish,
// and the events, large values and notices of deleted threads.
func (e *Engine) CleanUp(ctx context.Context) error {
	if _, err := e.store.RemoveUnfinishedCopies(ctx); err != nil {
		return err
	}
	tombstones, err := e.store.Unpurged(ctx)
	if err != nil {
		return err
	}
	for _, entry := range tombstones {
		tombstone, err := history.HeaderOf(entry)
		if err != nil {
			continue // verify reports it
		}
		by := Caller{Actor: tombstone.Actor, Reason: tombstone.Reason}
		request := DeleteRequest{Caller: by, Thread: tombstone.Thread, IfHead: events.DigestOf(entry.Data)}
		_, err = e.DeleteThread(ctx, request)
		if err != nil && !errors.Is(err, refusal.ErrRefused) { // or its ID is in use again
			return fmt.Errorf("finishing the deletion of %q: %w", tombstone.Thread, err)
		}
	}
	return nil
}
