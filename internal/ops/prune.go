package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// PruneRequest deletes the threads that have stopped, and have been idle for a time.
type PruneRequest struct {
	Caller
	OlderThan             time.Duration
	Graph                 string          // if set, only this graph's threads
	Statuses              []events.Status // done, cancelled or failed; by default only done
	Erase, NoUndo, DryRun bool
	// Archive, if set, saves a thread before it is deleted, and says where.
	Archive func(Summary) (string, error)
	Bulk    Bulk
}

// Pruned is a thread that [Engine.Prune] has deleted, or would delete.
type Pruned struct {
	*Deletion
	Archive string `json:"archive,omitzero"`
}

// Prune keeps a thread that changes meanwhile. It also erases expired memory items, and does
// [Engine.CleanUp]. Once the threads are listed, the result is not nil, even with an error.
func (e *Engine) Prune(ctx context.Context, request PruneRequest) ([]*Pruned, error) {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return nil, err
	}
	statuses := request.Statuses
	if len(statuses) == 0 {
		statuses = []events.Status{events.Done}
	}
	for _, status := range statuses {
		if status != events.Done && status != events.Cancelled && status != events.Failed {
			return nil, refusal.WrongCall("only threads that are done, cancelled or failed are pruned, not %.40q", status)
		}
	}
	bulk, filter := request.Bulk.orDefaults(), Filter{Graph: request.Graph, Idle: request.OlderThan}
	threads, err := e.pick(ctx, ThreadsRequest{Caller: request.Caller, Filter: filter}, bulk)
	if err != nil {
		return nil, err
	}
	threads = slices.DeleteFunc(threads, func(thread Summary) bool {
		return thread.Queued > 0 || !slices.Contains(statuses, thread.Status)
	})
	results, failure := forEach(ctx, bulk, threads, func(thread Summary) (*Pruned, error) {
		return e.pruneOne(ctx, request, thread)
	})
	if request.DryRun || ctx.Err() != nil {
		return results, failure
	}
	deletions := make([]*Deletion, len(results))
	for i, result := range results {
		deletions[i] = result.Deletion
	}
	failure = errors.Join(failure, e.finishDeletions(ctx, deletions, request.Erase))
	return results, errors.Join(failure, e.memory.NewSweeper().Sweep(ctx))
}

func (e *Engine) pruneOne(ctx context.Context, request PruneRequest, thread Summary) (_ *Pruned, err error) {
	result := &Pruned{Deletion: &Deletion{Thread: thread.Thread, Status: thread.Status}}
	if thread.Status != events.Done && !request.NoUndo { // so that it is neither archived, nor listed by a dry run
		t, err := e.reader.Open(ctx, thread.Thread)
		if err == nil {
			err = refuseIfOwing(t.Thread)
		}
		if err != nil && Code(err) != Damaged {
			return nil, err
		}
	}
	if request.DryRun {
		return result, nil
	}
	if request.Archive != nil {
		result.Archive, err = request.Archive(thread)
		if err != nil {
			return nil, fmt.Errorf("not archived, and so not deleted: %w", err)
		}
	}
	result.Deletion, err = e.DeleteThread(ctx, DeleteRequest{
		Caller: request.Caller, Thread: thread.Thread, Erase: request.Erase, NoUndo: request.NoUndo, IfHead: thread.Head,
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// DeleteNamedRequest removes some threads, as [DeleteRequest] does one.
type DeleteNamedRequest struct {
	Caller
	Threads []string
}

// DeleteNamed deletes those of some threads that exist, and counts them. It stops at one that refuses.
// A repeat finishes a deletion that was cut short.
func (e *Engine) DeleteNamed(ctx context.Context, request DeleteNamedRequest) (deleted int, _ error) {
	if err := e.admitWrite(ctx, request.Caller, deleteThreads); err != nil {
		return 0, err
	}
	for _, thread := range request.Threads {
		deletion, err := e.Delete(ctx, DeleteRequest{Caller: request.Caller, Thread: thread})
		switch {
		case Code(err) == UnknownThread:
		case err != nil:
			return deleted, fmt.Errorf("pruning has stopped at %q, after %d others: %w", thread, deleted, err)
		case !deletion.repeated:
			deleted++
		}
	}
	return deleted, nil
}
