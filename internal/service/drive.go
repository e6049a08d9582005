package service

import (
	"errors"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// drive takes the thread one decision further, or starts its tasks, or waits.
func (a *actor) drive() (pause, error) {
	t := a.thread
	if !t.Exists() {
		return a.afterDeletion()
	}
	if !a.wanted() {
		return pause{over: true}, a.flush()
	}
	at := now()
	role, err := a.role(at)
	if err != nil {
		return pause{}, err
	}
	if role != (Woken{}) {
		return a.standBy(role)
	}
	if wait := time.Until(a.yielding); wait > 0 {
		return pause{sleep: wait}, a.flush()
	}
	if next, waits, err := a.awaitCatchUp(at); waits {
		return next, err
	}
	proposal, err := t.Decide(a.stamp(at), a.fetch)
	if err != nil {
		return pause{}, err
	}
	if proposal != nil {
		if a.s.draining.Load() && t.Header().Status != events.Running {
			return a.rest()
		}
		_, err := a.commitAsRunner(proposal)
		return pause{}, err
	}
	again, err := a.startTasks(at) // first, so that they run while the others' writes are stored
	if err == nil && (!again || time.Since(a.unsentAt) >= gatherFor) {
		err = a.flush()
	}
	if again || err != nil {
		return pause{}, err
	}
	return a.rest()
}

func (a *actor) afterDeletion() (pause, error) {
	a.unsent = nil
	var err error
	if a.thread.Record() != nil {
		err = a.purgeLateWrites()
	}
	a.endWakes(Woken{}, err)
	return pause{over: true}, err
}

// wanted reports whether this process has a reason to drive the thread.
func (a *actor) wanted() bool { return a.s.serving.Load() || len(a.waiters) > 0 || len(a.wakes) > 0 }

// onlyFollows reports whether all who wait here leave the thread to a fold service.
func (a *actor) onlyFollows() bool {
	drives := slices.ContainsFunc(a.waiters, func(w *waiter) bool { return !w.follows })
	return !drives && !a.s.serving.Load() && len(a.wakes) == 0
}

// role says why this actor must leave the thread to another, if it must.
func (a *actor) role(at events.Time) (Woken, error) {
	t := a.thread
	running, version := t.Header().Status == events.Running, t.Version()
	if a.driving.Load() {
		return Woken{}, nil
	}
	if a.onlyFollows() {
		return Woken{Elsewhere: true}, nil
	}
	if due := t.Due(); !running && (due == 0 || due > at) {
		next := t.NextRun()
		if next == nil {
			return Woken{}, nil
		}
		if next.Input != nil || t.Header().Status == events.Done {
			version = next.Version
		}
	}
	if running && a.runsElsewhere() {
		return Woken{Elsewhere: true}, nil
	}
	if can, err := a.s.canRun(version); !can {
		return Woken{NeedsCode: version}, err
	}
	return Woken{}, nil
}

// runsElsewhere asks the thread's runner, at most once in a poll.
func (a *actor) runsElsewhere() bool {
	runner := a.thread.Header().Runner
	if runner == "" || a.s.runners.isSelf(runner) {
		return false
	}
	if time.Since(a.askedAt) < pollEvery {
		return true
	}
	answer := a.s.runners.ask(a.s.ctx, runner, question{Key: a.key, Changed: len(a.wakes) > 0}, reconnectGrace)
	if answer == driving || answer == parked && !a.s.serving.Load() {
		a.askedAt = time.Now()
		return true
	}
	return false
}

// standBy follows a thread that another process drives, while a caller waits for it.
func (a *actor) standBy(role Woken) (pause, error) {
	a.endWakes(role, nil)
	a.freeSlot()
	a.dismissParkable()
	if len(a.waiters) == 0 || a.s.draining.Load() {
		a.failWaiters(ErrClosed)
		return pause{over: true}, a.flush()
	}
	if err := errors.Join(a.flush(), a.follow(true)); err != nil || a.stale {
		return pause{}, err
	}
	return pause{sleep: pollEvery}, nil
}

func (a *actor) stamp(at events.Time) fold.Stamp {
	return fold.Stamp{ID: a.s.NewID(), Now: at, Runner: a.s.runners.name()}
}

// commitAsRunner stores a record that names this process as the runner.
func (a *actor) commitAsRunner(p *fold.Proposal) (bool, error) {
	// Whoever reads the record may ask at once, before its ack has come here.
	wasDriving := a.driving.Swap(true)
	stored, err := a.commit(p)
	if !stored && !wasDriving {
		a.stopDriving()
	}
	return stored, err
}

// reconcile stops what the thread's last record has made pointless.
func (a *actor) reconcile() {
	t := a.thread
	if h := t.Header(); h.Status != events.Running || !a.s.runners.isSelf(h.Runner) {
		a.stopDriving()
	}
	if t.Header().Status != events.Running {
		clear(a.away)
	}
	for ticket, task := range a.local {
		if !t.Awaits(ticket) {
			task.cancel()
			delete(a.local, ticket)
		}
	}
	for ticket := range a.away {
		if !t.Awaits(ticket) {
			delete(a.away, ticket)
		}
	}
}

func (a *actor) stopDriving() {
	a.driving.Store(false)
	if len(a.local) == 0 {
		return
	}
	for _, task := range a.local {
		task.cancel()
	}
	clear(a.local)
	a.reoffer()
}

func (a *actor) reoffer() {
	if a.thread != nil {
		a.thread.Reoffer()
	}
}

// fetch reads the update that a worker has stored as a blob.
func (a *actor) fetch(name string) (map[string]any, error) {
	update, err := history.FetchUpdate(a.s.ctx, a.s.Log, name)
	if errors.Is(err, fold.ErrWrongCall) {
		a.warn("a write is ignored", err)
	}
	return update, err
}

func (a *actor) failWaiters(err error) {
	for _, w := range a.waiters {
		w.finish(nil, err)
	}
	a.waiters = nil
}

// dismissParkable lets a subgraph's owner park too. It is woken when the subgraph stops.
func (a *actor) dismissParkable() {
	if a.s.serving.Load() {
		a.waiters = slices.DeleteFunc(a.waiters, func(w *waiter) bool {
			if w.parkable {
				w.finish(nil, errParked)
			}
			return w.parkable
		})
	}
}
