package service

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

const (
	// pollEvery is how often a waiting actor reads the log, in case it missed a
	// live event or its thread's runner has died.
	pollEvery = time.Second
	// yieldFor is the longest pause for another process's operation.
	yieldFor = time.Second
)

// mail is what has come for an actor since its last turn.
type mail struct {
	full    bool
	ops     []*operation
	outputs []output
	heard   []events.Event
	wakes   []*wake
	stopped []string // the tickets of subgraphs
	grants  []grant
	refresh bool
	yield   bool
}

func (m *mail) hear(q question) {
	m.yield = q.Yield || m.yield && !q.Changed
	m.refresh = m.refresh || q.Changed
	if q.Stopped != "" {
		m.stopped = append(m.stopped, q.Stopped)
	}
}

// actor is the one goroutine that works on a thread in this process.
type actor struct {
	s       *Service
	key     events.Key
	bell    chan struct{}
	mailbox mail // guarded by the service's mutex
	// driving is set while the head names this actor's process and it is at work.
	driving atomic.Bool

	thread   *history.Thread // nil until it is loaded
	damage   error           // why only the thread's last record is loaded
	stale    bool            // the log may have moved
	readAt   time.Time       // when the thread was last known to be current
	unsent   [][]byte        // writes that the fold has, and the log has not
	unsentAt time.Time       // when the first of them came
	yielding time.Time       // until when it commits nothing
	askedAt  time.Time       // when another runner last said that it drives
	activeAt time.Time       // of the last progress
	unfollow func()
	slot     bool // it holds one of the service's busy slots

	readSlowly bool // its last read outlasted the lease

	ownersAt      time.Time // when a subgraph's owners were last known to wait for it
	renewedSlowly bool      // its last renewal of the lease outlasted the lease

	family     *family // nil until it needs one
	level      *level  // nil unless it is a subgraph
	hasTurn    bool    // of its level
	keepsTurn  bool    // for the next turn too, which must follow within the lease
	place      *place  // among its level's tasks
	lacksPlace bool    // and so has left tasks unstarted in this turn
	budget     *budget // of the local tasks

	held   map[string]*heldTasks // by queue
	grants []grant
	// mayHaveSentLate is set when another process gives up tasks that this one has sent.
	mayHaveSentLate bool

	local   map[string]*localTask // in flight, by ticket
	away    map[string]*fold.Task // in a queue, or a parked subgraph; by ticket
	awayAt  time.Time             // when the last of them was sent or seen
	again   []*fold.Task          // subgraphs to look at once more
	sure    bool                  // away lists every task that is in a queue
	catchUp catchUp
	waiters []*waiter
	wakes   []*wake
	settled bool // its timer is set, and nothing has happened since
}

// newActor is called with the service's mutex held.
func newActor(s *Service, key events.Key) *actor {
	rested := s.rested.take(key)
	a := &actor{
		s: s, key: key, bell: make(chan struct{}, 1), stale: true, activeAt: time.Now(),
		thread: rested.thread, away: rested.away, awayAt: rested.awayAt, held: rested.held, local: map[string]*localTask{},
	}
	if a.away == nil {
		a.away = map[string]*fold.Task{}
	}
	return a
}

// ring is called with the service's mutex held.
func (a *actor) ring() {
	a.mailbox.full = true
	select {
	case a.bell <- struct{}{}:
	default:
	}
}

// post puts something in this actor's mailbox, where it is lost if the actor has ended.
func (a *actor) post(put func(*mail)) {
	a.s.mutex.Lock()
	defer a.s.mutex.Unlock()
	put(&a.mailbox)
	a.ring()
}

func (a *actor) collect() mail {
	a.s.mutex.Lock()
	defer a.s.mutex.Unlock()
	select {
	case <-a.bell:
	default:
	}
	m := a.mailbox
	a.mailbox = mail{}
	return m
}

// pause says what an actor does after a turn.
type pause struct {
	over  bool          // it has nothing left to do
	sleep time.Duration // or it waits this long for mail
}

func (a *actor) run() {
	timer := time.NewTimer(pollEvery)
	defer timer.Stop()
	for {
		m := a.collect()
		next, err := a.takeTurn(&m)
		if a.s.ctx.Err() != nil {
			err = ErrClosed
		}
		if err != nil {
			a.abort(&m, err)
		}
		if err != nil || next.over {
			a.letGo()
			if a.s.retire(a) {
				m = a.collect()
				m.fail(ErrClosed) // there is any only if the service has closed
				return
			}
		} else if next.sleep > 0 {
			timer.Reset(next.sleep)
			select {
			case <-a.bell:
			case <-timer.C:
			case <-a.s.ctx.Done():
			}
		}
	}
}

// takeTurn takes a turn within the limits of the thread's family.
func (a *actor) takeTurn(m *mail) (pause, error) {
	if a.staysInLine(m) {
		return pause{sleep: maxRecheck}, nil
	}
	a.awaitTurn(m.ops)
	a.lacksPlace = false
	next, err := a.safeTurn(m)
	waits := next != pause{}
	if waits || !a.keepsTurn {
		a.endTurn()
	}
	if waits {
		a.returnGrants()
	}
	if waits && len(a.local) == 0 && !a.lacksPlace {
		a.leavePlace()
	}
	return next, err
}

// safeTurn keeps a panic in one thread from the others.
func (a *actor) safeTurn(m *mail) (next pause, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic in the fold service: %v\n%s", recovered, debug.Stack())
		}
	}()
	return a.turn(m)
}

func (a *actor) turn(m *mail) (pause, error) {
	a.note(m)
	a.takeOutputs(m.outputs)
	a.overhear(m.heard)
	if a.stale || len(m.ops) > 0 || time.Since(a.readAt) >= pollEvery {
		if err := a.refresh(); err != nil {
			return pause{}, err
		}
	}
	for len(m.ops) > 0 {
		if err := a.perform(m.ops[0]); err != nil {
			return pause{}, err
		}
		m.ops = m.ops[1:]
	}
	if a.damage != nil {
		return pause{}, a.damage
	}
	if err := a.answerWaiters(); err != nil {
		return pause{}, err
	}
	a.takeBack(m.stopped)
	if err := a.finishRelease(); err != nil {
		return pause{}, err
	}
	if givenUp, err := a.heedOwners(); givenUp || err != nil {
		return pause{}, err
	}
	return a.drive()
}

// note takes in the mail that needs no thread.
func (a *actor) note(m *mail) {
	if m.yield {
		a.yielding = time.Now().Add(yieldFor)
	} else if m.refresh {
		a.yielding = time.Time{}
	}
	a.stale = a.stale || m.refresh || len(m.wakes) > 0 || len(m.stopped) > 0
	for _, w := range m.wakes {
		a.settled, a.askedAt = false, time.Time{}
		if w.recheck {
			a.doubtAway()
		}
	}
	a.wakes, m.wakes = append(a.wakes, m.wakes...), nil
	a.grants, m.grants = append(a.grants, m.grants...), nil
}

// abort fails everyone who waits on the actor, and forgets the thread.
func (a *actor) abort(m *mail, err error) {
	if a.s.ctx.Err() == nil && len(m.ops)+len(a.waiters) == 0 {
		a.s.Logger.Warn("a thread cannot go on for now", zap.String("key", string(a.key)), zap.Error(err))
	}
	m.fail(err)
	a.failWaiters(err)
	a.endWakes(Woken{}, err)
	a.thread, a.damage, a.unsent, a.again, a.stale = nil, nil, nil, nil, true
	clear(a.away)
}

func (m *mail) fail(err error) {
	for _, op := range m.ops {
		op.fail(err)
	}
	for _, w := range m.wakes {
		w.done <- wakeResult{err: err}
	}
}

// letGo gives up all that the actor holds.
func (a *actor) letGo() {
	a.stopDriving()
	a.freeSlot()
	a.returnGrants()
	a.leaveFamily()
	if a.unfollow != nil {
		a.unfollow()
		a.unfollow = nil
	}
}

func (a *actor) freeSlot() {
	if a.slot {
		a.slot = false
		<-a.s.busy
	}
}
