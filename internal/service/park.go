package service

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
)

// linger keeps an actor for a result or a timer that is likely to come soon.
const linger = time.Second

// idle decides how to wait once nothing more can be started.
func (a *actor) idle() (pause, error) {
	if a.share.blocked { // thousands of subgraphs may wait for their turn, so none keeps its thread
		err := a.log.flush()
		if err == nil {
			a.forgetThread()
		}
		return pause{sleep: maxRecheck}, err
	}
	t := a.log.thread
	sleep, due := max(pollEvery-time.Since(a.log.readAt), time.Millisecond), t.Due()
	if due != 0 {
		sleep = max(0, min(sleep, time.Until(due.Std())))
	}
	if len(a.tasks.local) > 0 {
		drivesSubgraph := a.share.level != nil && a.driving.Load()
		again := a.wakeUps.endEarly(t, drivesSubgraph)
		return pause{sleep: min(sleep, again)}, nil
	}
	if a.s.draining.Load() {
		a.waiters.fail(ErrClosed)
		a.wakeUps.end(Woken{}, ErrClosed)
		return pause{over: true}, nil
	}
	if left := linger - time.Since(a.activeAt); left > 0 && (a.tasks.anyInQueue() || a.justJoinedLine()) {
		return pause{sleep: min(sleep, left)}, nil
	}
	dueSoon := due != 0 && time.Until(due.Std()) < linger
	if dueSoon && (a.s.serving.Load() || t.Header().Status == events.Running) {
		return pause{sleep: sleep}, nil
	}
	if recheck := a.tasks.recheckAt(t); recheck != 0 && recheck <= now() {
		a.invalidateDispatched()
		a.noteProgress()
		return pause{}, nil
	}
	if err := a.park(due); err != nil {
		return pause{}, err
	}
	if len(a.waiters) == 0 {
		return pause{over: true}, nil
	}
	return a.awaitEvents(sleep)
}

// park makes the thread's wait durable, and says so to those who woke it.
func (a *actor) park(due events.Time) error {
	a.share.releaseRunSlot()
	if a.s.serving.Load() {
		if recheck := a.tasks.recheckAt(a.log.thread); due == 0 || recheck != 0 && recheck < due {
			due = recheck
		}
		if due != 0 && !a.parked {
			if err := a.s.Log.WakeAt(a.s.ctx, a.key, due.Std()); err != nil {
				return err
			}
		}
		a.waiters.answerParked()
		a.wakeUps.passToOwner(a.s, a.log.thread)
	}
	a.parked = true
	a.wakeUps.end(Woken{}, nil)
	return nil
}
