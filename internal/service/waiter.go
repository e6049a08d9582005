package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// leaveTimeout bounds the clean-up after a caller has gone.
const leaveTimeout = 5 * time.Second

var (
	errParked     = errors.New("the subgraph is parked")
	errSuperseded = errors.New("another call has followed")
)

// waiter is a caller who waits for an operation's outcome.
type waiter struct {
	wait     Wait
	call     string
	changed  bool
	repeated bool
	done     chan waited
}

type waited struct {
	outcome *Outcome
	err     error
}

func newWaiter(wait Wait) *waiter { return &waiter{wait: wait, done: make(chan waited, 1)} }

// finish does nothing after its first call.
func (w *waiter) finish(outcome *Outcome, err error) {
	select {
	case w.done <- waited{outcome, err}:
	default:
	}
}

// outcome is what the caller is told of a thread at some time.
func (w *waiter) outcome(t *history.Thread, at events.Time) *Outcome {
	outcome := &Outcome{
		Result: t.Result(at), Call: w.call, Changed: w.changed, Repeated: w.repeated,
		Seq: t.RecordSeq, signals: t.UsedSignals(),
	}
	if t.Queued(w.call) {
		outcome.Run = w.call
	}
	_, outcome.updates = t.SubgraphResult()
	if t.Header().Owner != "" {
		outcome.owes, outcome.undoUpdates = t.Owes(), t.UndoResult()
	}
	return outcome
}

// waiters are the callers who wait on an actor for their runs to stop.
type waiters []*waiter

// takeIf removes some of them, and returns those.
func (all *waiters) takeIf(takes func(*waiter) bool) (taken waiters) {
	*all = slices.DeleteFunc(*all, func(w *waiter) bool {
		if !takes(w) {
			return false
		}
		taken = append(taken, w)
		return true
	})
	return taken
}

func (all *waiters) fail(err error) {
	for _, w := range *all {
		w.finish(nil, err)
	}
	*all = nil
}

// allFollow reports whether all of them leave the thread to a fold service.
func (all *waiters) allFollow() bool {
	return !slices.ContainsFunc(*all, func(w *waiter) bool { return w.wait != Follow })
}

// answerStopped answers those whose run has just stopped.
func (all *waiters) answerStopped(t *history.Thread) {
	switch {
	case len(*all) == 0 || t.Header().Status == events.Running:
	case t.Record() == nil:
		all.fail(history.NoThread("", nil))
	case !t.Exists():
		all.fail(history.NoThread(t.Record().Thread, t.Record()))
	default:
		for _, w := range all.takeIf(func(w *waiter) bool { return w.call == t.Call() }) {
			w.finish(w.outcome(t, now()), nil)
		}
	}
}

// answerParked lets a subgraph's owner park too. It is woken when the subgraph stops.
func (all *waiters) answerParked() {
	owners := all.takeIf(func(w *waiter) bool { return w.wait == untilParked })
	owners.fail(errParked)
}

// answerWaiters also answers those whose run ended while the actor was not looking.
func (a *actor) answerWaiters() error {
	t := a.log.thread
	a.waiters.answerStopped(t)
	superseded := a.waiters.takeIf(func(w *waiter) bool { return t.Call() != w.call && !t.Queued(w.call) })
	defer superseded.fail(errSuperseded) // last, since the process may exit once its caller has an answer

	// A run that is left without a claim would count as crashed, and the next input or edit would drop it.
	for a.drivesForNobody() {
		claim, err := a.log.thread.Claim(fold.Stamp{ID: a.s.NewID(), Now: now()})
		if err == nil {
			_, err = a.commit(claim)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// drivesForNobody reports whether the actor drives a run that nobody here waits for any more.
func (a *actor) drivesForNobody() bool {
	h := a.log.thread.Header()
	return a.driving.Load() && !a.wanted() && h.Status == events.Running && h.Owner == ""
}

// leave takes a caller who has gone off the actor, and cancels its run if it asked for that.
func (s *Service) leave(gone *request) *Outcome {
	by := Caller{Actor: gone.Actor, Reason: context.Cause(gone.ctx).Error()}
	r := s.newRequest(s.ctx, Operation{Caller: by, Thread: gone.Thread, OnSubgraph: true})
	r.Decide = func(t *Turn) (*fold.Proposal, error) {
		t.actor.waiters.takeIf(func(w *waiter) bool { return w == gone.waiter })
		switch {
		case gone.Wait == UntilStoppedOrCancel && t.actor.driving.Load() && t.Call() == gone.waiter.call && !t.Undoing():
			return t.Cancel(t.stamp)
		case t.actor.drivesForNobody():
			return t.Claim(t.stamp)
		}
		return nil, nil
	}
	err := s.submit(r)
	if err != nil || gone.Wait != UntilStoppedOrCancel && gone.Wait != Follow {
		return nil
	}
	select {
	case result := <-r.waiter.done:
		return result.outcome
	case <-time.After(leaveTimeout):
		return nil
	}
}

// lookUp finds in the history how a call ended.
func (s *Service) lookUp(ctx context.Context, thread string, w *waiter) (*Outcome, error) {
	seen := false
	for event, err := range s.reader.Records(ctx, thread) {
		if err != nil {
			return nil, err
		}
		if event.Call != w.call {
			continue
		}
		seen = true
		if event.Record.Status != events.Running {
			return w.outcome(event.Thread, event.Record.Time), nil
		}
	}
	if seen {
		return nil, refusal.Refused("another call on the thread %q took over before this run had stopped", thread)
	}
	return nil, refusal.Refused("the thread %q has no run %q", thread, w.call)
}
