package service

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

// Turn is a thread as an operation finds it on the thread's actor.
type Turn struct {
	*history.Thread
	actor   *actor
	request *request
	paused  string // another runner, which is told when the operation is over

	// These are for one proposal.
	stamp    fold.Stamp
	call     string // what to wait for, if not the thread's call after the proposal
	onStored func()
	detached bool
}

// Stamp is who, why and when, for the record that the operation proposes.
func (t *Turn) Stamp() fold.Stamp { return t.stamp }

// SetOrigin replaces the caller's origin in the stamp, for this proposal.
func (t *Turn) SetOrigin(origin events.Origin) { t.stamp.Origin = origin }

// SetCredentials replaces what the stamp says of the actor, for this proposal.
func (t *Turn) SetCredentials(known events.Credentials) { t.stamp.Credentials = known }

// SetContext gives the keys that a resume sets in its run's context, for this proposal.
func (t *Turn) SetContext(context map[string]any) { t.stamp.Context = context }

// Then says that the proposal is not the operation's last. Once it is stored, stored
// is called, and the operation decides again.
func (t *Turn) Then(stored func()) { t.onStored = stored }

// HasMore reports whether [Turn.Then] has been called for this proposal.
func (t *Turn) HasMore() bool { return t.onStored != nil }

// DryRun takes an operation's decisions up to its last on a copy of the thread, and stores none.
func (t *Turn) DryRun(decide func(*Turn) (*fold.Proposal, error)) error {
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
func (t *Turn) WaitFor(call string) { t.call = call }

// AnswerAtOnce makes the operation return without waiting for a run.
func (t *Turn) AnswerAtOnce() { t.detached = true }

// TakeOver makes the stamp name this process as the runner, if it is going to drive.
func (t *Turn) TakeOver(version string) {
	s := t.actor.s
	can, _ := s.CanRun(version) // an error comes again when the thread is driven
	if can && (t.request.Wait.drives() || s.serving.Load()) {
		t.stamp.Runner = s.peers.name()
	}
}

// HasLiveRunner reports whether a live process is in charge of the thread. That
// process then pauses until the operation is over.
func (t *Turn) HasLiveRunner() bool { return t.pauseRunner(reconnectGrace) != gone }

// WillGoOn reports whether a running thread that no live process drives is only
// waiting for one, and has not crashed: it was detached, or a fold service had it.
func (t *Turn) WillGoOn() bool {
	h := t.Header()
	return h.Status == events.Running && (h.Runner == "" || strings.HasSuffix(h.Runner, servingMark))
}

// ResumeRun proposes that the thread's run goes on, in this process if the caller drives it.
func (t *Turn) ResumeRun(answers []events.Answer, metadata map[string]any) (*fold.Proposal, error) {
	if t.Header().Status != events.Running {
		t.TakeOver(t.Version())
	}
	if t.FailedStart() != nil { // it is tried again
		if err := t.actor.s.NeedCode(t.Version()); err != nil {
			return nil, err
		}
	}
	return t.Resume(t.stamp, answers, metadata)
}

// perform runs an operation on its actor. A refusal goes to its caller; an error is the store's.
func perform(a *actor, r *request) error {
	if r.hasRunSlot {
		r.hasRunSlot = false
		a.share.takeRunSlot()
	}
	t := &Turn{actor: a, request: r}
	defer t.resumeRunner()
	for {
		if err := t.finishEarlierWork(); err != nil {
			return err
		}
		proposal, refused := t.propose()
		if refused != nil {
			r.waiter.finish(nil, refused)
			return nil
		}
		if proposal == nil {
			t.respond(false)
			return nil
		}
		stored, err := t.commit(proposal)
		switch {
		case err != nil:
		case !stored:
			t.pauseRunner(0) // a thread that commits without a break would always come first
			err = a.log.refresh()
		case t.onStored != nil:
			t.Thread = a.log.thread
			t.onStored()
		default:
			if err := a.finishRollback(); err != nil {
				return err
			}
			t.respond(true)
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// finishEarlierWork completes the deletion or the rollback that another operation began.
func (t *Turn) finishEarlierWork() error {
	a, target := t.actor, t.request.Target
	if target == AnyThread || a.log.damage != nil {
		return nil //nolint:nilerr // the operation itself meets the damage
	}
	if target == ExistingOrNew {
		if err := a.log.clearRemains(); err != nil {
			return err
		}
	}
	return a.finishRollback()
}

func (t *Turn) propose() (*fold.Proposal, error) {
	a, r := t.actor, t.request
	t.Thread, t.call, t.onStored, t.detached = a.log.thread, "", nil, false
	t.stamp = fold.Stamp{
		ID: a.s.NewID(), Now: now(), Thread: r.Thread, Actor: r.Actor, Reason: r.Reason, Credentials: r.Credentials,
		Origin: r.Origin, Trace: traceparent.From(r.ctx), Stops: r.Stops, Override: r.Override, User: r.User,
	}
	if last := t.Record(); last != nil && r.Admit != nil {
		if err := r.Admit(&last.Header); err != nil {
			return nil, err
		}
	}
	call, repeated := t.Repeats(r.Origin)
	switch owner := t.Header().Owner; {
	case r.ctx.Err() != nil:
		return nil, r.ctx.Err()
	case a.log.damage != nil && r.Target != AnyThread:
		return nil, fmt.Errorf("thread %q: %w", r.Thread, a.log.damage)
	case repeated && r.Target != AnyThread:
		t.call, r.waiter.repeated = call, true
		return nil, nil
	case !t.Exists() && r.Target == Existing:
		return nil, history.NoThread(r.Thread, t.Record())
	case owner != "" && !r.OnSubgraph:
		return nil, refusal.Refused("the thread %q is a subgraph; do this to its owner, %q", r.Thread, owner)
	}
	return r.Decide(t)
}

func (t *Turn) commit(p *fold.Proposal) (stored bool, _ error) {
	if t.stamp.Runner != "" {
		return t.actor.commitAsRunner(p)
	}
	if runner := t.Header().Runner; runner != "" && !t.actor.s.peers.isSelf(runner) {
		t.paused = runner
	}
	return t.actor.commit(p)
}

// respond answers the caller, or leaves it to wait on the actor.
func (t *Turn) respond(changed bool) {
	thread, r, w := t.actor.log.thread, t.request, t.request.waiter
	w.call, w.changed = cmp.Or(t.call, thread.Call()), changed
	running := thread.Call() == w.call && thread.Header().Status == events.Running
	if r.Accepted != nil && (changed || running || thread.Queued(w.call)) {
		r.Accepted(w.call)
	}
	if r.Wait == Detach || t.detached || !thread.Exists() {
		w.finish(w.outcome(thread, now()), nil)
		return
	}
	t.actor.waiters = append(t.actor.waiters, w)
}

// pauseRunner finds out whether the thread's runner is alive, and makes it pause until the operation is over.
func (t *Turn) pauseRunner(patience time.Duration) liveness {
	a, runner := t.actor, t.actor.log.thread.Header().Runner
	switch {
	case a.driving.Load():
		return driving
	case runner == "" || a.s.peers.isSelf(runner):
		return a.s.peers.whenNotDriving()
	}
	t.paused = runner
	return a.s.peers.ask(a.s.ctx, runner, ping{Key: a.key, Yield: true}, patience)
}

func (t *Turn) resumeRunner() {
	if a := t.actor; t.paused != "" {
		a.s.peers.ask(a.s.ctx, t.paused, ping{Key: a.key, Changed: true}, 0)
	}
}
