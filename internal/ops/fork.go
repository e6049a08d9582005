package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// ForkRequest copies a thread's history up to a step.
type ForkRequest struct {
	Caller
	Thread, OfGraph string
	Step            int
	To              string // the new thread
}

// Fork starts a thread with a copy of another's history, its subgraphs included, and runs nothing.
func (e *Engine) Fork(ctx context.Context, request ForkRequest) (*Outcome, error) {
	if err := e.admitWrite(ctx, request.Caller, editThreads, request.Thread); err != nil {
		return nil, err
	}
	if err := checkRequest(request.Caller, editThreads, request.To); err != nil {
		return nil, err
	}
	if err := e.checkNew(ctx, request.Caller, request.To); err != nil {
		return nil, err
	}
	err := e.runner.Log.CopyFamily(ctx, events.KeyOf(request.To), func() ([]streams.ThreadCopy, error) {
		past, err := e.reader.At(ctx, request.Thread, request.Step)
		if err != nil {
			return nil, err
		}
		if err := fold.CheckGraph(request.Thread, past.Header().Graph, request.OfGraph); err != nil {
			return nil, err
		}
		return e.planFork(ctx, request.Caller, request.Thread, past, request.To, "")
	})
	if errors.Is(err, streams.ErrConflict) {
		return nil, exists(request.To)
	}
	if err != nil {
		return nil, err
	}
	forked, err := e.reader.Open(ctx, request.To)
	if err != nil {
		return nil, err
	}
	return &Outcome{Result: forked.Result(now()), Call: forked.Call(), Changed: true}, nil
}

// reserveID readies an unused thread ID for a copy of some history, and returns
// the sequence that the copy must expect.
func (e *Engine) reserveID(ctx context.Context, thread string) (uint64, error) {
	var expect uint64
	_, err := e.runner.Do(ctx, service.Operation{
		Thread: thread, Target: service.ExistingOrNew, OnSubgraph: true,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if t.Exists() {
				return nil, exists(thread)
			}
			expect = t.RecordSeq
			return nil, nil
		},
	})
	if err != nil {
		return 0, err
	}
	return expect, nil
}

// planFork lists the children first, so that a thread that is visible is whole.
func (e *Engine) planFork(
	ctx context.Context, by Caller, thread string, past *history.Thread, to, owner string,
) ([]streams.ThreadCopy, error) {
	expect, err := e.reserveID(ctx, to)
	if err != nil {
		return nil, err
	}
	subgraphs, err := e.reader.Subgraphs(ctx, past.Key, past.BarrierSeq)
	if err != nil {
		return nil, err
	}
	var copies []streams.ThreadCopy
	for _, subgraph := range subgraphs {
		children, err := e.planChild(ctx, by, subgraph.Thread(thread), subgraph.Thread(to), to, past.Header().Step)
		if err != nil {
			return nil, fmt.Errorf("copying the subgraph %q: %w", subgraph.Thread(thread), err)
		}
		copies = append(copies, children...)
	}
	var sourceKeys []string
	if owner == "" && past.Checkpoint().Graph().UndoesOwnKeys() {
		sourceKeys, err = e.reader.UndoableKeys(ctx, thread, now())
		if streams.IsTransient(err) { // a damaged thread gives those that can be read, and can still be forked
			return nil, err
		}
	}
	last, err := past.Fork(fold.Stamp{
		ID: e.runner.NewID(), Now: now(), Thread: to, Owner: owner, SourceKeys: sourceKeys,
		Actor: by.Actor, Reason: by.Reason, Credentials: by.Credentials,
		AskedApproval: owner == "" && e.hasAskedApproval(ctx, thread, past),
	})
	if err != nil {
		return nil, err
	}
	copied := e.historyThen(ctx, past.Key, past.BarrierSeq, last.Data)
	if owner == "" {
		copied = e.reader.WithoutOwner(past.Key, copied)
	}
	return append(copies, streams.ThreadCopy{Thread: to, Expect: expect, Events: copied}), nil
}

// hasAskedApproval looks at the whole thread, since a fork of a step before a "no" could pass that by too.
// A thread that cannot be read to its end may have asked.
func (e *Engine) hasAskedApproval(ctx context.Context, thread string, past *history.Thread) bool {
	if !past.Checkpoint().Graph().HasApproval() {
		return false
	}
	whole, err := e.reader.Open(ctx, thread)
	return err != nil || whole.HasAskedApproval()
}

func (e *Engine) planChild(
	ctx context.Context, by Caller, child, to, owner string, ownerStep int,
) ([]streams.ThreadCopy, error) {
	header, err := e.reader.Header(ctx, child)
	if errors.Is(err, history.ErrNoThread) || err == nil && header.Step < 0 {
		return nil, nil // it never started
	}
	if err != nil {
		return nil, err
	}
	past, err := e.reader.At(ctx, child, header.Step)
	if err != nil {
		return nil, err
	}
	if from := past.Inherits(); from != nil && from.Step > ownerStep {
		return nil, nil // it started only after a later migration, which kept its task
	}
	copies, err := e.planFork(ctx, by, child, past, to, owner)
	if errors.Is(err, ErrExists) {
		return nil, nil // an earlier try has copied it
	}
	return copies, err
}

// historyThen yields a thread's events up to the barrier at a sequence, and then one more record.
func (e *Engine) historyThen(
	ctx context.Context, key events.Key, barrier uint64, last []byte,
) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		first := true
		for event, err := range e.runner.Log.Read(ctx, key, streams.Query{Want: streams.Everything}) {
			if err != nil {
				yield(event, err)
				return
			}
			// What precedes the first record is left of an earlier thread of that ID.
			if first && (event.Write || events.IsTombstone(event.Data)) {
				continue
			}
			first = false
			if !yield(event, nil) {
				return
			}
			if event.Seq == barrier {
				yield(events.Event{Data: last}, e.reader.Outlived(ctx, key, barrier))
				return
			}
		}
		yield(events.Event{}, cmp.Or(e.reader.Outlived(ctx, key, barrier), history.ErrBehind))
	}
}
