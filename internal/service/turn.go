package service

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// Turn is a thread as an operation finds it on the thread's actor.
type Turn = turn

// Operation is one change to a thread.
type Operation struct {
	Caller
	Thread string
	Stops  events.Stops
	Wait   Wait
	// Decide proposes the record to commit, or nil for none. It runs on the thread's
	// actor, and runs again whenever another record was committed first.
	Decide func(*Turn) (*fold.Proposal, error)
	// Accepted, if set, is told the operation's call once that is in the log, unless it had
	// stopped before the operation came. It runs on the actor, so it must not block.
	Accepted func(call string)

	Creates    bool // the thread need not exist
	Deletes    bool // it may be damaged, or not exist
	OnSubgraph bool // it may be a subgraph
	Repeats    bool // Decide runs again after each record, until it proposes none
	StartsWork bool // it counts toward the limit on threads that are started at once
}

// Do runs an operation on its thread's actor, and waits as it says. If the thread has
// taken the caller's request already, Decide is not called, and the outcome is Repeated.
func (s *Service) Do(ctx context.Context, op Operation) (*Outcome, error) {
	return s.do(ctx, &operation{
		Caller: op.Caller, thread: op.Thread, stops: op.Stops, wait: op.Wait, decide: op.Decide, accepted: op.Accepted,
		creates: op.Creates, deletes: op.Deletes, onSubgraph: op.OnSubgraph, repeats: op.Repeats, slot: op.StartsWork,
	})
}

// Stamp is who, why and when, for the record that the operation proposes.
func (t *turn) Stamp() fold.Stamp { return t.stamp }

// SetOrigin replaces the caller's origin in the stamp, for this proposal.
func (t *turn) SetOrigin(origin events.Origin) { t.stamp.Origin = origin }

// Then says that the proposal is not the operation's last. Once it is stored, stored
// is called, and the operation decides again.
func (t *turn) Then(stored func()) { t.onStored = stored }

// HasMore reports whether [Turn.Then] has been called for this proposal.
func (t *turn) HasMore() bool { return t.onStored != nil }

// DryRun takes an operation's decisions up to its last on a copy of the thread, and stores none.
func (t *turn) DryRun(decide func(*Turn) (*fold.Proposal, error)) error {
	scratch := *t
	for {
		scratch.onStored = nil
		proposal, err := decide(&scratch)
		if err != nil || scratch.onStored == nil {
			return err
		}
		scratch.Thread = &history.Thread{Thread: proposal.Thread, Key: t.Key}
		scratch.onStored()
	}
}

// WaitFor makes the operation wait for a call other than the thread's latest.
func (t *turn) WaitFor(call string) { t.call = call }

// TakeOver makes the stamp name this process as the runner, if it is going to drive.
func (t *turn) TakeOver(version string) { t.takeOver(version) }

// HasLiveRunner reports whether a live process is in charge of the thread. That
// process then pauses until the operation is over.
func (t *turn) HasLiveRunner() bool { return t.askToYield(reconnectGrace) != gone }

// WillGoOn reports whether a running thread that no live process drives is only
// waiting for one, and has not crashed: it was detached, or a fold service had it.
func (t *turn) WillGoOn() bool { return t.willGoOn() }

// ResumeRun proposes that the thread's run goes on, in this process if the caller drives it.
func (t *turn) ResumeRun(answers []events.Answer, metadata map[string]any) (*fold.Proposal, error) {
	return t.resume(answers, metadata)
}

// CanRun reports whether this process has all the code of a definition.
func (s *Service) CanRun(version string) (bool, error) { return s.canRun(version) }

// NeedCode refuses an operation that would call Go code that this process lacks.
func (s *Service) NeedCode(version string) error { return s.needCode(version) }
