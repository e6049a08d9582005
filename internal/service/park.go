package service

import (
	"context"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

const (
	// linger keeps an actor for a result or a timer that is likely to come soon.
	linger = time.Second
	// A task in a queue is looked for again after as long as it has waited, within these bounds.
	minRecheck = 5 * time.Second
	maxRecheck = 10 * time.Minute
	// wakePatience is how long a wake-up waits for a subgraph's local tasks.
	wakePatience = 10 * time.Millisecond
)

// Woken says why a woken thread was left alone. Its zero value means that the
// thread has stopped, or that all its work is durably queued or timed.
type Woken struct {
	Elsewhere bool   // another live process drives it, or it is a subgraph that this one drives
	NeedsCode string // the version whose Go code this process lacks
}

type wake struct {
	recheck bool
	at      time.Time
	stopped string // the ticket of the subgraph that has passed it on to its owner, if one has
	done    chan wakeResult
}

type wakeResult struct {
	Woken
	err error
}

// Wake drives a thread as far as it goes, and returns when it would lose nothing
// if this process died. With recheck it also looks for lost tasks. It is for a
// service that serves.
func (s *Service) Wake(ctx context.Context, key events.Key, recheck bool) (Woken, error) {
	w := &wake{recheck: recheck, at: time.Now(), done: make(chan wakeResult, 1)}
	if err := s.post(key, func(m *mail) { m.wakes = append(m.wakes, w) }); err != nil {
		return Woken{}, err
	}
	select {
	case result := <-w.done:
		return result.Woken, result.err
	case <-ctx.Done():
		return Woken{}, ctx.Err()
	}
}

func (a *actor) endWakes(woken Woken, err error) {
	for _, w := range a.wakes {
		w.done <- wakeResult{woken, err}
	}
	a.wakes = nil
}

func (a *actor) endWakesThat(ends func(*wake) bool, woken Woken) {
	a.wakes = slices.DeleteFunc(a.wakes, func(w *wake) bool {
		if !ends(w) {
			return false
		}
		w.done <- wakeResult{Woken: woken}
		return true
	})
}

// endWakesEarly answers, while local tasks run, the wake-ups that need not wait for them. A wide fan-out
// makes thousands, and other threads' wait behind them. It returns how soon to do so again.
func (a *actor) endWakesEarly() time.Duration {
	// A subgraph's result is stored by now, and that write wakes its owner.
	a.endWakesThat(func(w *wake) bool { return w.stopped != "" && !a.thread.Awaits(w.stopped) }, Woken{})
	if a.level == nil || !a.driving.Load() {
		return pollEvery
	}
	a.endWakesThat(func(w *wake) bool { return w.stopped == "" && time.Since(w.at) >= wakePatience }, Woken{Elsewhere: true})
	if slices.ContainsFunc(a.wakes, func(w *wake) bool { return w.stopped == "" }) {
		return wakePatience
	}
	return pollEvery
}

// rest decides how to wait once nothing more can be started.
func (a *actor) rest() (pause, error) {
	if a.lacksPlace {
		return a.awaitPlace()
	}
	sleep, due := max(pollEvery-time.Since(a.readAt), time.Millisecond), a.thread.Due()
	if due != 0 {
		sleep = max(0, min(sleep, time.Until(due.Std())))
	}
	if len(a.local) > 0 {
		return pause{sleep: min(sleep, a.endWakesEarly())}, nil
	}
	if a.s.draining.Load() {
		a.failWaiters(ErrClosed)
		a.endWakes(Woken{}, ErrClosed)
		return pause{over: true}, nil
	}
	if left := linger - time.Since(a.activeAt); left > 0 && a.awaitsQueue() {
		return pause{sleep: min(sleep, left)}, nil
	}
	if due != 0 && time.Until(due.Std()) < linger && (a.s.serving.Load() || a.thread.Header().Status == events.Running) {
		return pause{sleep: sleep}, nil
	}
	if recheck := a.recheckAt(); recheck != 0 && recheck <= now() {
		a.doubtAway()
		a.progress()
		return pause{}, nil
	}
	if err := a.settle(due); err != nil {
		return pause{}, err
	}
	if len(a.waiters) == 0 {
		return pause{over: true}, nil
	}
	if err := a.follow(true); err != nil || a.stale {
		return pause{}, err
	}
	return pause{sleep: sleep}, nil
}

func (a *actor) awaitsQueue() bool {
	for _, task := range a.away {
		if isQueued(task) {
			return true
		}
	}
	return false
}

// recheckAt is when to look for lost tasks, or zero if none is away. A mere look at the
// thread does not put it off, or one that came often enough would strand them.
func (a *actor) recheckAt() events.Time {
	if len(a.away) == 0 {
		return 0
	}
	waited := a.awayAt.Sub(a.thread.Header().Time.Std())
	return events.TimeOf(a.awayAt.Add(min(max(waited, minRecheck), maxRecheck)))
}

// settle makes the thread's wait durable, and says so to those who woke it.
func (a *actor) settle(due events.Time) error {
	a.freeSlot()
	if a.s.serving.Load() && !a.settled {
		if recheck := a.recheckAt(); due == 0 || recheck != 0 && recheck < due {
			due = recheck
		}
		if due != 0 {
			if err := a.s.Log.WakeAt(a.s.ctx, a.key, due.Std()); err != nil {
				return err
			}
		}
	}
	a.settled = true
	a.dismissParkable()
	a.tellOwner()
	a.endWakes(Woken{}, nil)
	return nil
}
