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

// abandonTimeout bounds the clean-up after a caller has gone.
const abandonTimeout = 5 * time.Second

var errParked = errors.New("the subgraph is parked")

// waiter is a caller who waits for a run or a resume to stop.
type waiter struct {
	call     string
	changed  bool
	repeated bool
	parkable bool
	follows  bool // it leaves the run to a fold service
	done     chan waited
}

type waited struct {
	outcome *Outcome
	err     error
}

func (w *waiter) finish(outcome *Outcome, err error) {
	select {
	case w.done <- waited{outcome, err}:
	default:
	}
}

// abandon takes a caller who has gone off the actor, and cancels its run if it asked for that.
func (s *Service) abandon(ctx context.Context, gone *operation) *Outcome {
	cause := context.Cause(ctx)
	op := &operation{
		Caller: Caller{Actor: gone.Actor, Reason: cause.Error()}, ctx: s.ctx, thread: gone.thread, onSubgraph: true,
	}
	op.waiter = &waiter{done: make(chan waited, 1)}
	op.decide = func(t *turn) (*fold.Proposal, error) {
		t.a.waiters = slices.DeleteFunc(t.a.waiters, func(w *waiter) bool { return w == gone.waiter })
		switch {
		case gone.wait == AttendOrCancel && t.a.driving.Load() && t.Call() == gone.waiter.call:
			return t.Cancel(t.stamp)
		case t.a.leavesARun():
			return t.Claim(t.stamp)
		}
		return nil, nil
	}
	key := events.KeyOf(op.thread)
	s.Handoff(key, "abandon")
	if s.post(key, func(m *mail) { m.ops = append(m.ops, op) }) != nil || gone.wait == Detach || gone.wait == Attend {
		return nil
	}
	select {
	case result := <-op.waiter.done:
		return result.outcome
	case <-time.After(abandonTimeout):
		return nil
	}
}

var errSuperseded = errors.New("another call has followed")

// answerStopped answers the callers whose run has just stopped.
func (a *actor) answerStopped() {
	t := a.thread
	if t.Header().Status == events.Running {
		return
	}
	a.waiters = slices.DeleteFunc(a.waiters, func(w *waiter) bool {
		switch {
		case !t.Exists():
			w.finish(nil, history.NoThread(threadOf(t), t.Record()))
		case t.Call() == w.call:
			w.finish(a.outcome(w), nil)
		default:
			return false
		}
		return true
	})
}

func threadOf(t *history.Thread) string {
	if t.Record() == nil {
		return ""
	}
	return t.Record().Thread
}

// answerWaiters also answers those whose run ended while the actor was not looking.
func (a *actor) answerWaiters() error {
	a.answerStopped()
	var passed []*waiter
	a.waiters = slices.DeleteFunc(a.waiters, func(w *waiter) bool {
		over := a.thread.Call() != w.call && !a.thread.Queued(w.call)
		if over {
			passed = append(passed, w)
		}
		return over
	})
	err := a.handBack() // first, since the process may exit once its caller has an answer
	for _, w := range passed {
		w.finish(nil, errSuperseded)
	}
	return err
}

// leavesARun reports whether the actor drives a run that nobody here waits for any more.
func (a *actor) leavesARun() bool {
	h := a.thread.Header()
	return a.driving.Load() && !a.wanted() && h.Status == events.Running && h.Owner == ""
}

// handBack leaves such a run as a detached one. Otherwise it would count as
// crashed, and the next input or edit would drop it.
func (a *actor) handBack() error {
	for a.leavesARun() {
		claim, err := a.thread.Claim(fold.Stamp{ID: a.s.NewID(), Now: now()})
		if err == nil {
			_, err = a.commit(claim)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookUp finds in the history how a call ended.
func (s *Service) lookUp(ctx context.Context, thread string, w *waiter) (*Outcome, error) {
	seen := false
	for e, err := range s.reader.Records(ctx, thread) {
		if err != nil {
			return nil, err
		}
		t := e.Thread
		if t.Call() == w.call {
			seen = true
			if t.Header().Status != events.Running {
				_, updates := t.Handover()
				return &Outcome{
					Result: t.Result(t.Header().Time), Call: w.call, Changed: w.changed, Repeated: w.repeated,
					updates: updates, signals: t.UsedSignals(),
				}, nil
			}
		}
	}
	if seen {
		return nil, refusal.Refused("another call on the thread %q took over before this run had stopped", thread)
	}
	return nil, refusal.Refused("the thread %q has no run %q", thread, w.call)
}
