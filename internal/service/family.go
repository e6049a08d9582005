package service

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/nodes"
)

// Limits are what a thread and its descendants share in one process. Zero is the default.
type Limits struct {
	// Tasks bounds the local tasks of a thread, and at each depth below it, the open tasks of the
	// subgraphs that run local ones.
	Tasks int
	// Backlog bounds the tasks that wait in one queue for a worker.
	Backlog int
}

const (
	defaultTasks   = 10_000
	defaultBacklog = 200
	// bytesPerTask is how much of a subgraph's memory counts as one more task.
	bytesPerTask = 64 << 10
	// parallelTurns is how many subgraphs at one depth use the log at once. Another thread's
	// request to the store waits behind no more than these.
	parallelTurns = 128
)

func (l Limits) orDefaults() Limits {
	return Limits{Tasks: cmp.Or(l.Tasks, defaultTasks), Backlog: cmp.Or(l.Backlog, defaultBacklog)}
}

// family is a thread and its descendants, while any of them has an actor in this process.
type family struct {
	root      string
	members   int
	levels    map[int]*level // by depth, from 1
	semaphore nodes.Semaphore
}

// level is the limits of a family's subgraphs at one depth. A subgraph only ever waits for
// deeper ones, so with limits for each depth, those that wait cannot shut out those that they wait for.
type level struct {
	tasks   *semaphore.Weighted
	turns   chan struct{}
	results resultCount
}

type families struct {
	mutex  sync.Mutex
	byRoot map[string]*family
}

// join makes the actor a member of its family, until it ends.
func (a *actor) join(root string, depth int) {
	if a.family != nil {
		return
	}
	all := &a.s.families
	all.mutex.Lock()
	defer all.mutex.Unlock()
	f := all.byRoot[root]
	if f == nil {
		f = &family{root: root, levels: map[int]*level{}}
		all.byRoot[root] = f
	}
	if depth > 0 && f.levels[depth] == nil {
		f.levels[depth] = &level{tasks: semaphore.NewWeighted(int64(a.s.Limits.Tasks)), turns: make(chan struct{}, parallelTurns)}
	}
	f.members++
	a.family, a.level = f, f.levels[depth]
}

// ownFamily is for an actor that starts a task. A subgraph has joined by then.
func (a *actor) ownFamily() *family {
	a.join(a.thread.Header().Thread, 0)
	return a.family
}

func (a *actor) leaveFamily() {
	if a.family == nil {
		return
	}
	a.leavePlace()
	a.endTurn()
	all := &a.s.families
	all.mutex.Lock()
	defer all.mutex.Unlock()
	a.family.members--
	if a.family.members == 0 {
		delete(all.byRoot, a.family.root)
	}
	a.family, a.level = nil, nil
}

// awaitTurn waits until a subgraph may use the log. One that was woken has its first
// turn at once, since it is not known to be a subgraph until it is loaded.
func (a *actor) awaitTurn(ops []*operation) {
	if a.family == nil && len(ops) > 0 && ops[0].owner != "" {
		found, err := a.s.owners.trace(a.s.ctx, ops[0].thread, ops[0].owner)
		if err == nil && found.gaveUp == nil { // if not, the turn finds that out again
			a.ownersAt = found.readAt
			a.join(found.root, found.depth)
		}
	}
	a.keepsTurn = false
	if a.level == nil || a.hasTurn {
		return
	}
	select {
	case a.level.turns <- struct{}{}:
		a.hasTurn = true
	case <-a.s.ctx.Done():
	}
}

func (a *actor) endTurn() {
	if a.hasTurn {
		a.hasTurn = false
		<-a.level.turns
	}
}

// place is the part of its level's tasks that a subgraph holds, or waits for.
type place struct {
	weight int64
	step   int // of the superstep that it was weighed for
	// While the subgraph waits, acquired will tell whether it got the place before cancel was called.
	acquired chan bool
	cancel   context.CancelFunc
}

// takePlace reports whether the actor may start local tasks. If not, it is rung when it may.
func (a *actor) takePlace() bool {
	if a.level == nil || len(a.local) > 0 {
		return true
	}
	if a.waitsForPlace() {
		return false
	}
	step := a.thread.Header().Step
	if a.place != nil && a.place.step == step {
		return true
	}
	weight := min(a.weigh(), int64(a.s.Limits.Tasks)) // a larger one goes alone
	if a.place != nil && weight <= a.place.weight {
		a.level.tasks.Release(a.place.weight - weight)
		a.place.weight, a.place.step = weight, step
		return true
	}
	a.leavePlace()
	a.place = &place{weight: weight, step: step}
	tasks := a.level.tasks
	if tasks.TryAcquire(weight) {
		return true
	}
	ctx, cancel := context.WithCancel(a.s.ctx)
	acquired := make(chan bool, 1)
	a.place.acquired, a.place.cancel = acquired, cancel
	a.s.working.Go(func() {
		acquired <- tasks.Acquire(ctx, weight) == nil
		a.s.Handoff(a.key, "place")
		a.post(func(*mail) {})
	})
	return false
}

// weigh counts the open superstep's tasks, and what the thread holds in memory.
func (a *actor) weigh() int64 {
	state, writes := a.thread.Memory()
	bytes, next := state+writes, a.thread.Checkpoint().Record.Next
	for _, target := range next {
		if target.IsSend() {
			bytes += events.Measure(target.Input.Value).Memory
		}
	}
	return int64(len(next) + bytes/bytesPerTask)
}

func (a *actor) waitsForPlace() bool {
	p := a.place
	if p == nil || p.acquired == nil {
		return false
	}
	select {
	case got := <-p.acquired:
		p.cancel()
		p.acquired = nil
		if !got { // the service is closing
			a.place = nil
		}
		return false
	default:
		return true
	}
}

// leavePlace is called when the actor has no local task, so a subgraph that only waits holds nothing.
func (a *actor) leavePlace() {
	a.closeBudget()
	p := a.place
	if p == nil {
		return
	}
	a.place = nil
	if p.acquired != nil {
		p.cancel()
		if got := <-p.acquired; !got {
			return
		}
	}
	a.level.tasks.Release(p.weight)
}

// awaitPlace forgets the thread until it has a place, so that those which wait take little memory.
func (a *actor) awaitPlace() (pause, error) {
	err := a.flush()
	if err != nil {
		return pause{}, err
	}
	a.thread, a.again, a.held, a.stale = nil, nil, nil, true
	clear(a.away)
	return pause{sleep: maxRecheck}, nil
}

// staysInLine reports whether an actor that waits for a place can put its mail off. It will
// look at every task when it loads its thread again.
func (a *actor) staysInLine(m *mail) bool {
	needsThread := len(m.ops)+len(m.grants) > 0 || m.refresh || m.yield || a.s.draining.Load()
	if a.thread != nil || needsThread || !a.waitsForPlace() {
		return false
	}
	a.note(m)
	if len(a.wakes) > 1 { // the first is enough to bring it back if this process dies
		first := a.wakes[0]
		a.endWakesThat(func(w *wake) bool { return w != first && w.stopped != "" }, Woken{})
	}
	return true
}
