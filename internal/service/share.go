package service

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
)

// bytesPerTask is how much of a subgraph's memory counts as one more task.
const bytesPerTask = 64 << 10

// share is what one actor holds of the limits of its family, and of its service.
type share struct {
	s      *Service
	family *family // nil until it needs one
	level  *level  // nil unless it is a subgraph

	hasRunSlot   bool // of the service's
	hasLogSlot   bool // of its level's
	keepsLogSlot bool // for the next round too

	reserved *reservation
	blocked  bool    // in this round, it has left tasks unstarted for want of a reservation
	budget   *budget // for the results of its local tasks
}

// reservation is the part of its level's tasks that a subgraph holds, or waits for.
type reservation struct {
	weight int64
	step   int // of the superstep that it was weighed for
	// While the subgraph waits, acquired will tell whether it got the weight before cancel was called.
	acquired chan bool
	cancel   context.CancelFunc
}

// join makes the actor a member of its family, until it ends.
func (sh *share) join(root string, depth int) {
	if sh.family == nil {
		sh.family, sh.level = sh.s.families.join(root, depth, sh.s.Limits)
	}
}

// familyOf is for an actor that starts a task. A subgraph has joined by then, so any other thread is a root.
func (sh *share) familyOf(t *history.Thread) *family {
	sh.join(t.Header().Thread, 0)
	return sh.family
}

func (sh *share) leave() {
	if sh.family == nil {
		return
	}
	sh.releaseTasks()
	sh.endRound(true)
	sh.s.families.leave(sh.family)
	sh.family, sh.level = nil, nil
}

// takeRunSlot takes over the slot that a caller has waited for. A thread needs only one.
func (sh *share) takeRunSlot() {
	sh.releaseRunSlot()
	sh.hasRunSlot = true
}

func (sh *share) releaseRunSlot() {
	if sh.hasRunSlot {
		sh.hasRunSlot = false
		<-sh.s.runSlots
	}
}

// beginRound waits until a subgraph may use the log.
func (sh *share) beginRound(isNewcomer bool) {
	sh.keepsLogSlot, sh.blocked = false, false
	if sh.level == nil || sh.hasLogSlot {
		return
	}
	if isNewcomer && acquire(sh.s.ctx, sh.level.newcomers) {
		defer func() { <-sh.level.newcomers }()
	}
	sh.hasLogSlot = acquire(sh.s.ctx, sh.level.logSlots)
}

// acquire takes a slot, unless ctx ends first.
func acquire(ctx context.Context, slots chan<- struct{}) bool {
	select {
	case slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (sh *share) endRound(waits bool) {
	if sh.hasLogSlot && (waits || !sh.keepsLogSlot) {
		sh.hasLogSlot = false
		<-sh.level.logSlots
	}
}

// reserveTasks reports whether the thread may start the local tasks of its open superstep.
// If not, notify is called when it may.
func (sh *share) reserveTasks(t *history.Thread, notify func()) bool {
	if sh.level == nil {
		return true
	}
	if sh.blocked || sh.awaitsReservation() {
		sh.blocked = true
		return false
	}
	tasks, step := sh.level.tasks, t.Header().Step
	if sh.reserved != nil && sh.reserved.step == step {
		return true
	}
	weight := min(weigh(t), int64(sh.s.Limits.Tasks)) // a larger one goes alone
	if sh.reserved != nil && weight <= sh.reserved.weight {
		tasks.Release(sh.reserved.weight - weight)
		sh.reserved.weight, sh.reserved.step = weight, step
		return true
	}
	sh.releaseTasks()
	sh.reserved = &reservation{weight: weight, step: step}
	if tasks.TryAcquire(weight) {
		return true
	}
	ctx, cancel := context.WithCancel(sh.s.ctx)
	acquired := make(chan bool, 1)
	sh.reserved.acquired, sh.reserved.cancel, sh.blocked = acquired, cancel, true
	sh.s.working.Go(func() {
		acquired <- tasks.Acquire(ctx, weight) == nil
		notify()
	})
	return false
}

// weigh counts the open superstep's tasks, and what the thread holds in memory.
func weigh(t *history.Thread) int64 {
	state, writes := t.Memory()
	bytes, next := state+writes, t.Checkpoint().Record.Next
	for _, target := range next {
		if target.IsSend() {
			bytes += events.Measure(target.Input.Value).Memory
		}
	}
	return int64(len(next) + bytes/bytesPerTask)
}

func (sh *share) awaitsReservation() bool {
	r := sh.reserved
	if r == nil || r.acquired == nil {
		return false
	}
	select {
	case got := <-r.acquired:
		r.cancel()
		r.acquired = nil
		if !got { // the service is closing
			sh.reserved = nil
		}
		return false
	default:
		return true
	}
}

// openBudget is called before the first of some local tasks starts.
func (sh *share) openBudget(t *history.Thread) {
	sh.budget.close()
	var shared *resultSize
	if sh.level != nil {
		shared = &sh.level.results
	}
	_, memory := t.Memory()
	sh.budget = newBudget(shared, int64(t.Written), int64(memory))
}

// releaseTasks is called when the actor has no local task, so a subgraph that only waits holds nothing.
func (sh *share) releaseTasks() {
	sh.budget.close()
	r := sh.reserved
	sh.budget, sh.reserved = nil, nil
	if r == nil {
		return
	}
	if r.acquired != nil {
		r.cancel()
		if got := <-r.acquired; !got {
			return
		}
	}
	sh.level.tasks.Release(r.weight)
}
