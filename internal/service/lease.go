package service

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// leaseTime is how long after a read a runner may start tasks. Others wait longer than that for
// its answer before they take over, so one that wakes from a pause starts nothing stale.
const leaseTime = time.Second

// lease is what a subgraph's actor knows of its owners. With the time of its own last read, it
// says whether the thread's tasks are still wanted.
type lease struct {
	ownersAt      time.Time // when they were last known to wait for it
	renewedSlowly bool      // the last renewal took longer than the lease
}

func isRunningSubgraph(t *history.Thread) bool {
	h := t.Header()
	return h.Owner != "" && h.Status == events.Running
}

// takeLease makes this process the thread's runner, as of the last second. It reports
// false if it did anything for that, since the thread may have changed.
func (a *actor) takeLease(task *fold.Task) (ready bool, _ error) {
	t := a.log.thread
	// Polling a subgraph needs no claim. That has a runner of its own, and the record would wake this thread again.
	onlyPolls := task.Node.Subgraph != nil && a.s.serving.Load() && a.s.peers.isSelf(t.Header().Runner)
	if !a.driving.Load() && !onlyPolls {
		claim, err := t.Claim(a.stamp(now()))
		if err == nil {
			_, err = a.commitAsRunner(claim)
		}
		return false, err
	}
	if time.Since(a.log.readAt) > leaseTime || isRunningSubgraph(t) && time.Since(a.lease.ownersAt) > leaseTime {
		return false, a.renewLease()
	}
	return true, nil
}

// renewLease reads the thread and its owners. As for a read, the second of two slow tries counts from its end.
func (a *actor) renewLease() error {
	began := time.Now()
	if err := a.log.refresh(); err != nil || !isRunningSubgraph(a.log.thread) {
		return err
	}
	abandoned, err := a.cancelIfAbandoned()
	if abandoned || err != nil {
		return err
	}
	slow := time.Since(began) > leaseTime
	if slow && a.lease.renewedSlowly {
		a.log.readAt, a.lease.ownersAt = time.Now(), time.Now()
	}
	a.lease.renewedSlowly = slow
	a.share.keepsLogSlot = true // or the lease might be over before the next round
	return nil
}

// joinBeforeLoad puts a subgraph that its owner calls under its family's limits at once. One that is woken
// comes under them only after its first round, since it is not known to be a subgraph until it is loaded.
func (a *actor) joinBeforeLoad(r *request) {
	if r.owner == "" {
		return
	}
	found, err := a.s.owners.trace(a.s.ctx, r.Thread, r.owner)
	if err == nil && found.gaveUp == nil { // if not, the round finds that out again
		a.lease.ownersAt = found.readAt
		a.share.join(found.root, found.depth)
	}
}

// cancelIfAbandoned cancels a running subgraph that an owner has given up, and reports whether it tried to.
func (a *actor) cancelIfAbandoned() (abandoned bool, _ error) {
	t := a.log.thread
	if !isRunningSubgraph(t) || a.share.family != nil && time.Since(a.lease.ownersAt) <= ownersFreshFor {
		return false, nil
	}
	found, err := a.s.owners.trace(a.s.ctx, t.Header().Thread, t.Header().Owner)
	if err != nil {
		return false, err
	}
	if found.gaveUp == nil {
		a.lease.ownersAt = found.readAt
		a.share.join(found.root, found.depth)
		return false, nil
	}
	if isBeingUndone(found.gaveUp) && t.Undoing() { // it starts nothing but undos
		a.lease.ownersAt = time.Now()
		return false, nil
	}
	a.lease.ownersAt = time.Time{}
	stamp := fold.Stamp{ID: a.s.NewID(), Now: now(), Reason: "its owner no longer waits for it"}
	if cause := found.gaveUp; cause.Abandons || cause.Undoing {
		stamp.Actor, stamp.Reason = cause.Actor, cause.Reason
	}
	var cancel *fold.Proposal
	if isBeingUndone(found.gaveUp) {
		cancel, err = t.HaltForOwner(stamp)
	} else {
		cancel, err = t.Cancel(stamp)
	}
	if err == nil {
		_, err = a.commit(cancel)
	}
	return true, err
}
