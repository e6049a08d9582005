package service

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/limiter"
)

// An actor works in rounds. In each it takes what has come to its inbox, brings its copy of the
// thread up to the log, runs the operations, and drives the thread one decision further.
// Each of its parts keeps one kind of state, and only the actor's goroutine touches them.

const (
	// pollEvery is how often a waiting actor reads the log, in case it missed a
	// live event or its thread's runner has died.
	pollEvery = time.Second
	// yieldFor is the longest pause for another process's operation.
	yieldFor = time.Second
)

// actor is the one goroutine that works on a thread in this process.
type actor struct {
	s     *Service
	key   events.Key
	inbox *inbox
	// driving is set while the thread's last record names this process as the runner, and the actor is at work.
	driving atomic.Bool

	log     threadLog
	tasks   taskSet
	outbox  outbox
	permits []*limiter.Permit // of tasks that have not started
	share   share
	lease   lease
	catchUp catchUp
	waiters waiters
	wakeUps wakeUps

	yieldUntil time.Time // it commits nothing before then
	askedAt    time.Time // when another runner last said that it drives
	activeAt   time.Time // of the last progress
	parked     bool      // its timer is set, and nothing has happened since
	relayed    string    // the call and the questions that its owner was last told of
}

func newActor(s *Service, key events.Key, cached cachedThread) *actor {
	a := &actor{s: s, key: key, inbox: newInbox(), activeAt: time.Now()}
	a.log = threadLog{s: s, key: key, listener: a, thread: cached.thread, stale: true}
	a.tasks = newTaskSet(cached.dispatched, cached.dispatchedAt)
	a.outbox = outbox{held: cached.held}
	a.share = share{s: s}
	return a
}

// pause says what an actor does after a round. With the zero value, it takes the next at once.
type pause struct {
	over  bool          // it has nothing left to do
	sleep time.Duration // or it waits this long for a message
}

func (a *actor) run() {
	timer := time.NewTimer(pollEvery)
	defer timer.Stop()
	for {
		m := a.inbox.take()
		next, err := a.roundWithinLimits(&m)
		if a.s.ctx.Err() != nil {
			err = ErrClosed
		}
		if err != nil {
			a.abort(&m, err)
		}
		if err != nil || next.over {
			a.letGo()
			if a.s.retire(a) {
				m = a.inbox.take()
				m.fail(ErrClosed) // there are any only if the service has closed
				return
			}
		} else if next.sleep > 0 {
			timer.Reset(next.sleep)
			select {
			case <-a.inbox.ready:
			case <-timer.C:
			case <-a.s.ctx.Done():
			}
		}
	}
}

// roundWithinLimits takes a round when the limits of the thread's family allow it, and
// gives back what the actor has no use for while it waits.
func (a *actor) roundWithinLimits(m *messages) (pause, error) {
	if a.log.thread == nil && !m.needThread() && !a.s.draining.Load() && a.share.awaitsReservation() {
		a.note(m) // it will look at every task when it loads its thread again
		a.wakeUps.keepFirst()
		return pause{sleep: maxRecheck}, nil
	}
	isNewcomer := a.share.family == nil
	if isNewcomer && len(m.requests) > 0 {
		a.joinBeforeLoad(m.requests[0])
	}
	a.share.beginRound(isNewcomer)
	next, err := a.safeRound(m)
	waits := next != pause{}
	a.share.endRound(waits)
	if waits {
		a.outbox.returnGrants()
		a.returnPermits()
	}
	if waits && len(a.tasks.local) == 0 && !a.share.blocked {
		a.share.releaseTasks()
	}
	return next, err
}

// safeRound keeps a panic in one thread from the others.
func (a *actor) safeRound(m *messages) (next pause, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic in the fold service: %v\n%s", recovered, debug.Stack())
		}
	}()
	return a.round(m)
}

func (a *actor) round(m *messages) (pause, error) {
	a.note(m)
	a.takeResults(m.results)
	if a.log.applyLive(m.live) {
		a.noteProgress()
	}
	if a.log.stale || len(m.requests) > 0 || time.Since(a.log.readAt) >= pollEvery {
		if err := a.log.refresh(); err != nil {
			return pause{}, err
		}
	}
	for len(m.requests) > 0 {
		if err := perform(a, m.requests[0]); err != nil {
			return pause{}, err
		}
		m.requests = m.requests[1:]
	}
	if a.log.damage != nil {
		return pause{}, a.log.damage
	}
	if err := a.answerWaiters(); err != nil {
		return pause{}, err
	}
	a.tasks.subgraphsStopped(m.stopped)
	if err := a.finishRelease(); err != nil {
		return pause{}, err
	}
	abandoned, err := a.cancelIfAbandoned()
	if abandoned || err != nil {
		return pause{}, err
	}
	return a.drive()
}

// note takes in the messages that need no thread.
func (a *actor) note(m *messages) {
	if m.yield {
		a.yieldUntil = time.Now().Add(yieldFor)
	} else if m.changed {
		a.yieldUntil = time.Time{}
	}
	if m.changed || len(m.wakeUps) > 0 || len(m.stopped) > 0 {
		a.log.stale = true
	}
	for _, w := range m.wakeUps {
		a.parked, a.askedAt = false, time.Time{}
		if w.recheck {
			a.invalidateDispatched()
		}
	}
	a.wakeUps = append(a.wakeUps, m.wakeUps...)
	a.outbox.grants = append(a.outbox.grants, m.grants...)
	a.permits = append(a.permits, m.permits...)
	m.wakeUps, m.grants, m.permits = nil, nil, nil
}

func (a *actor) noteProgress() { a.activeAt, a.parked = time.Now(), false }

// abort fails everyone who waits on the actor, and forgets the thread.
func (a *actor) abort(m *messages, err error) {
	unheard := a.s.ctx.Err() == nil && len(m.requests)+len(a.waiters) == 0
	// A fork or an import stores subgraphs before their owner, so it is no fault if one is woken first.
	if unheard && !errors.Is(err, history.ErrNoOwner) {
		a.s.Logger.Warn("a thread cannot go on for now", zap.String("key", string(a.key)), zap.Error(err))
	}
	m.fail(err)
	a.waiters.fail(err)
	a.wakeUps.end(Woken{}, err)
	a.forgetThread()
}

func (a *actor) forgetThread() {
	a.log.forget()
	a.tasks.forgetDispatched()
	a.tasks.putOff, a.outbox.held = nil, nil
}

// letGo gives up all that the actor holds.
func (a *actor) letGo() {
	a.stopDriving()
	a.outbox.returnGrants()
	a.returnPermits()
	a.share.releaseRunSlot()
	a.share.leave()
	a.log.unfollow()
}
