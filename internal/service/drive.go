package service

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
)

// gatherFor is how long results gather while more tasks wait to start, to be stored in fewer batches.
const gatherFor = 50 * time.Millisecond

// drive takes the thread one decision further, or starts its tasks, or waits.
func (a *actor) drive() (pause, error) {
	t := a.log.thread
	if !t.Exists() {
		err := a.log.purgeLateWrites()
		a.wakeUps.end(Woken{}, err)
		return pause{over: true}, err
	}
	if !a.wanted() {
		return pause{over: true}, a.log.flush()
	}
	at := now()
	leftTo, err := a.leftToAnother(at)
	if err != nil {
		return pause{}, err
	}
	if leftTo != (Woken{}) {
		return a.standBy(leftTo)
	}
	if wait := time.Until(a.yieldUntil); wait > 0 {
		return pause{sleep: wait}, a.log.flush()
	}
	if t.OwesRollback() { // its process may have died, and no queued run may start first
		return pause{}, a.finishRollback()
	}
	if err := a.relayQuestions(); err != nil {
		return pause{}, err
	}
	next, waits, err := a.awaitCatchUp(at)
	if waits {
		return next, err
	}

	if err := a.noteCalls(); err != nil || a.log.thread != t {
		return pause{}, err
	}
	proposal, err := t.Decide(a.stamp(at), a.log.fetch)
	if err != nil {
		return pause{}, err
	}
	if proposal != nil {
		if a.s.draining.Load() && t.Header().Status != events.Running { // the next service starts that run
			return a.idle()
		}
		if proposal.DecidesRace() && a.catchUp.beforeRace(t.Head(), at) {
			a.log.stale = true // a live write may have been missed
			return pause{}, nil
		}
		_, err := a.commitAsRunner(proposal)
		return pause{}, err
	}
	again, err := a.startTasks(at) // first, so that they run while the others' writes are stored
	if err == nil && (!again || time.Since(a.log.unsentAt) >= gatherFor) {
		err = a.log.flush()
	}
	if again || err != nil {
		return pause{}, err
	}
	return a.idle()
}

// wanted reports whether this process has a reason to drive the thread.
func (a *actor) wanted() bool { return a.s.serving.Load() || len(a.waiters) > 0 || len(a.wakeUps) > 0 }

// leftToAnother says why this actor must not drive the thread, or returns the zero value.
func (a *actor) leftToAnother(at events.Time) (Woken, error) {
	if a.driving.Load() {
		return Woken{}, nil
	}
	if a.waiters.allFollow() && !a.s.serving.Load() && len(a.wakeUps) == 0 {
		return Woken{Elsewhere: true}, nil
	}
	t := a.log.thread
	running, version := t.Header().Status == events.Running, t.Version()
	if !running && !t.Expires(at) {
		next := t.NextRunAt(at)
		if next == nil {
			return Woken{}, nil
		}
		if next.Input != nil || t.Header().Status == events.Done { // it is no resume
			version = next.Version
		}
	}
	if running && a.runsElsewhere() {
		return Woken{Elsewhere: true}, nil
	}
	can, err := a.s.CanRun(version)
	if !can {
		return Woken{NeedsCode: version}, err
	}
	return Woken{}, nil
}

// runsElsewhere asks the thread's runner, at most once in a poll.
func (a *actor) runsElsewhere() bool {
	runner := a.log.thread.Header().Runner
	if runner == "" || a.s.peers.isSelf(runner) {
		return false
	}
	if time.Since(a.askedAt) < pollEvery {
		return true
	}
	answer := a.s.peers.ask(a.s.ctx, runner, ping{Key: a.key, Changed: len(a.wakeUps) > 0}, reconnectGrace)
	if answer == driving || answer == parked && !a.s.serving.Load() {
		a.askedAt = time.Now()
		return true
	}
	return false
}

// standBy follows a thread that another process drives, while a caller waits for it.
func (a *actor) standBy(why Woken) (pause, error) {
	a.wakeUps.end(why, nil)
	a.share.releaseRunSlot()
	if a.s.serving.Load() {
		a.waiters.answerParked()
	}
	if len(a.waiters) == 0 || a.s.draining.Load() {
		a.waiters.fail(ErrClosed)
		return pause{over: true}, a.log.flush()
	}
	if err := a.log.flush(); err != nil {
		return pause{}, err
	}
	return a.awaitEvents(pollEvery)
}

// awaitEvents sleeps until the thread has a new event, for at most the given time.
func (a *actor) awaitEvents(sleep time.Duration) (pause, error) {
	began, err := a.log.follow(a.inbox)
	if began { // an event may have come just before
		a.log.stale = true
	}
	if err != nil || a.log.stale {
		return pause{}, err
	}
	return pause{sleep: sleep}, nil
}
