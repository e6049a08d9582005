package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// ErrExists means that a thread's ID is taken.
var ErrExists = errors.New("already exists")

func exists(thread string) error {
	return refusal.Refused("the thread %q %w; choose another ID, or delete it first", thread, ErrExists)
}

// Vacancy readies an unused thread ID for a copy of some history, and returns
// the sequence that the copy must expect.
func (s *Service) Vacancy(ctx context.Context, thread string) (uint64, error) {
	var expect uint64
	_, err := s.Do(ctx, Operation{Thread: thread, Target: ExistingOrNew, OnSubgraph: true, Decide: func(t *Turn) (*fold.Proposal, error) {
		if t.Exists() {
			return nil, exists(thread)
		}
		expect = t.RecordSeq
		return nil, nil
	}})
	if err != nil {
		return 0, err
	}
	return expect, nil
}

// Fork starts the thread to with a copy of a thread's history up to a step, its
// subgraphs included, and runs nothing.
func (s *Service) Fork(ctx context.Context, by Caller, thread string, step int, to string) (*Outcome, error) {
	if err := checkCall(to, by); err != nil {
		return nil, err
	}
	err := s.Log.CopyFamily(ctx, events.KeyOf(to), func() ([]streams.ThreadCopy, error) {
		past, err := s.reader.At(ctx, thread, step)
		if err != nil {
			return nil, err
		}
		return s.planFork(ctx, by, thread, past, to, "")
	})
	if errors.Is(err, streams.ErrConflict) {
		return nil, exists(to)
	}
	if err != nil {
		return nil, err
	}
	forked, err := s.reader.Open(ctx, to)
	if err != nil {
		return nil, err
	}
	return &Outcome{Result: forked.Result(now()), Call: forked.Call(), Changed: true}, nil
}

// planFork lists the children first, so that a thread that is visible is whole.
func (s *Service) planFork(ctx context.Context, by Caller, thread string, past *history.Thread, to, owner string) ([]streams.ThreadCopy, error) {
	expect, err := s.Vacancy(ctx, to)
	if err != nil {
		return nil, err
	}
	subgraphs, err := s.reader.Subgraphs(ctx, past.Key, past.BarrierSeq)
	if err != nil {
		return nil, err
	}
	var copies []streams.ThreadCopy
	for _, subgraph := range subgraphs {
		children, err := s.planChild(ctx, by, subgraph.Thread(thread), subgraph.Thread(to), to, past.Header().Step)
		if err != nil {
			return nil, fmt.Errorf("copying the subgraph %q: %w", subgraph.Thread(thread), err)
		}
		copies = append(copies, children...)
	}
	last, err := past.Fork(fold.Stamp{ID: s.NewID(), Now: now(), Thread: to, Owner: owner, Actor: by.Actor, Reason: by.Reason})
	if err != nil {
		return nil, err
	}
	copied := s.historyThen(ctx, past.Key, past.BarrierSeq, last.Data)
	if owner == "" {
		copied = s.reader.WithoutOwner(past.Key, copied)
	}
	return append(copies, streams.ThreadCopy{Thread: to, Expect: expect, Events: copied}), nil
}

func (s *Service) planChild(ctx context.Context, by Caller, child, to, owner string, ownerStep int) ([]streams.ThreadCopy, error) {
	header, err := s.reader.Header(ctx, child)
	if errors.Is(err, history.ErrNoThread) || err == nil && header.Step < 0 {
		return nil, nil // it never started
	}
	if err != nil {
		return nil, err
	}
	past, err := s.reader.At(ctx, child, header.Step)
	if err != nil {
		return nil, err
	}
	if from := past.Inherits(); from != nil && from.Step > ownerStep {
		return nil, nil // it started only after a later migration, which kept its task
	}
	copies, err := s.planFork(ctx, by, child, past, to, owner)
	if errors.Is(err, ErrExists) {
		return nil, nil // an earlier try has copied it
	}
	return copies, err
}

// historyThen yields a thread's events up to the barrier at a sequence, and then one more record.
func (s *Service) historyThen(ctx context.Context, key events.Key, barrier uint64, last []byte) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		first := true
		for event, err := range s.Log.Read(ctx, key, streams.Query{Want: streams.Everything}) {
			if err != nil {
				yield(event, err)
				return
			}
			// What precedes the first record is left of an earlier thread of that ID.
			if first && (event.Write || events.IsTombstone(event.Data)) {
				continue
			}
			if first = false; !yield(event, nil) {
				return
			}
			if event.Seq == barrier {
				yield(events.Event{Data: last}, s.reader.Outlived(ctx, key, barrier))
				return
			}
		}
		yield(events.Event{}, cmp.Or(s.reader.Outlived(ctx, key, barrier), history.ErrBehind))
	}
}
