package service

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// stamp is for a record that this process writes as the thread's runner.
func (a *actor) stamp(at events.Time) fold.Stamp {
	return fold.Stamp{ID: a.s.NewID(), Now: at, Runner: a.s.peers.name()}
}

// commit stores a proposal, and does what follows from it. If another record came
// first, it reads that and reports false.
func (a *actor) commit(p *fold.Proposal) (stored bool, _ error) {
	s := a.s
	if err := s.store(s.ctx, p.Record.Definition()); err != nil {
		return false, err
	}
	if see := s.watching.proposals.Load(); see != nil {
		(*see)(p)
	}
	before, began := a.log.thread.Thread, time.Now()
	stored, err := a.log.commit(p)
	if !stored {
		return false, err
	}
	t := a.log.thread
	if p.Record.IsCheckpoint() && p.Record.OpensSuperstep() {
		a.tasks.dispatchKnown = true // nobody else can have dispatched these tasks
		a.log.snapshot()
	}
	a.noteProgress()
	a.reconcile()
	s.owners.changed(t, a.log.readAt)
	a.log.warn("some of what a run has given up is left for now", s.releaser.release(before, t))
	s.committed(p, time.Since(began))
	if len(p.Record.Unused) > 0 && s.Unused != nil && !s.serving.Load() { // there may never be a fold service
		a.log.warn("unused signals are not listed until a fold service is up", s.Unused(s.ctx, t))
	}
	a.waiters.answerStopped(t)
	return true, nil
}

// commitAsRunner stores a record that names this process as the runner.
func (a *actor) commitAsRunner(p *fold.Proposal) (stored bool, _ error) {
	// Whoever reads the record may ask at once, before its ack has come here.
	wasDriving := a.driving.Swap(true)
	stored, err := a.commit(p)
	if !stored && !wasDriving {
		a.stopDriving()
	}
	return stored, err
}

func (a *actor) onLoad() error {
	t := a.log.thread
	if len(a.wakeUps) > 0 && t.Header().Status == events.Done {
		// A load skips the writes after the end. One may be what woke the thread, and counts as ignored.
		if err := a.s.reader.CatchUp(a.s.ctx, t, nil); err != nil {
			return err
		}
	}
	a.invalidateDispatched()
	a.reconcile()
	return nil
}

func (a *actor) onRecord() {
	t := a.log.thread
	a.tasks.dispatchKnown = false
	if t.Record().Abandons && a.tasks.anyInQueue() {
		a.outbox.sentLate = true
	}
	a.s.owners.changed(t, a.log.readAt)
	a.noteProgress()
	a.reconcile()
	a.waiters.answerStopped(t)
}

// reconcile stops what the thread's last record has made pointless.
func (a *actor) reconcile() {
	h := a.log.thread.Header()
	if h.Status != events.Running || !a.s.peers.isSelf(h.Runner) {
		a.stopDriving()
	}
	a.tasks.dropUnawaited(a.log.thread)
	a.s.limiter.Retain(a.key, a.isWanted)
}

func (a *actor) stopDriving() {
	a.driving.Store(false)
	if a.tasks.cancelLocal() && a.log.thread != nil {
		a.log.thread.ResetReady()
	}
}
