package service

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// A dispatched task is looked for again after as long as it has waited, within these bounds.
const (
	minRecheck = 5 * time.Second
	maxRecheck = 10 * time.Minute
)

// taskSet is where the tasks are that an actor has taken from the fold. It does no I/O.
type taskSet struct {
	local map[string]*localTask // those that have a goroutine, by ticket
	// putOff are to be started before any further task of the fold's.
	putOff []*fold.Task

	dispatched    map[string]*fold.Task // those for a queue, and parked subgraphs, by ticket
	dispatchedAt  time.Time             // when the last of them was sent or seen
	dispatchKnown bool                  // dispatched lists every task that is in a queue
}

func newTaskSet(dispatched map[string]*fold.Task, at time.Time) taskSet {
	if dispatched == nil {
		dispatched = map[string]*fold.Task{}
	}
	return taskSet{local: map[string]*localTask{}, dispatched: dispatched, dispatchedAt: at}
}

func isQueued(task *fold.Task) bool { return task.Node.Wait.Remote && task.Node.Subgraph == nil }

// next returns a task that is due and not under way, or nil.
func (ts *taskSet) next(t *history.Thread, at events.Time) *fold.Task {
	for {
		var task *fold.Task
		if len(ts.putOff) > 0 && t.Header().Status == events.Running {
			task, ts.putOff = ts.putOff[0], ts.putOff[1:]
		} else {
			task, ts.putOff = t.NextTask(at), nil
		}
		if task == nil || !ts.isUnderWay(task) && t.Awaits(task.Message.Ticket) {
			return task
		}
	}
}

// isUnderWay reports whether the task has started, with every signal, answer and halt that is for it.
func (ts *taskSet) isUnderWay(task *fold.Task) bool {
	started := ts.dispatched[task.Message.Ticket]
	if local := ts.local[task.Message.Ticket]; local != nil {
		started = local.Task
	}
	if started == nil || started.Halts != task.Halts {
		return false
	}
	return len(started.Forward) >= len(task.Forward) && len(started.Answers) >= len(task.Answers)
}

func (ts *taskSet) addLocal(task *localTask) {
	ticket := task.Message.Ticket
	if earlier := ts.local[ticket]; earlier != nil {
		// That one goes on waiting, so that its subgraph is never without a reason to run.
		own := task.cancel
		task.cancel = func() {
			earlier.cancel()
			own()
		}
	}
	ts.local[ticket] = task
	delete(ts.dispatched, ticket)
}

// endLocal reports false if the task has been cancelled or replaced meanwhile.
func (ts *taskSet) endLocal(task *localTask) bool {
	if ts.local[task.Message.Ticket] != task {
		return false
	}
	delete(ts.local, task.Message.Ticket)
	return true
}

// cancelLocal reports whether there were any.
func (ts *taskSet) cancelLocal() bool {
	had := len(ts.local) > 0
	for _, task := range ts.local {
		task.cancel()
	}
	clear(ts.local)
	return had
}

func (ts *taskSet) addDispatched(ticket string, task *fold.Task) {
	ts.dispatched[ticket], ts.dispatchedAt = task, time.Now()
}

func (ts *taskSet) forgetDispatched() {
	clear(ts.dispatched)
	ts.dispatchKnown = false
}

// dropUnawaited cancels and forgets the tasks that the thread no longer waits for.
func (ts *taskSet) dropUnawaited(t *history.Thread) {
	if t.Header().Status != events.Running {
		clear(ts.dispatched)
	}
	for ticket, task := range ts.local {
		if !t.Awaits(ticket) {
			task.cancel()
			delete(ts.local, ticket)
		}
	}
	for ticket := range ts.dispatched {
		if !t.Awaits(ticket) {
			delete(ts.dispatched, ticket)
		}
	}
}

// subgraphsStopped starts the tasks of those subgraphs again, to fetch their results.
func (ts *taskSet) subgraphsStopped(tickets []string) {
	for _, ticket := range tickets {
		if task := ts.local[ticket]; task != nil {
			task.stopped = true
		}
		if task := ts.dispatched[ticket]; task != nil && !isQueued(task) {
			delete(ts.dispatched, ticket)
			ts.putOff = append(ts.putOff, task)
		}
	}
}

func (ts *taskSet) anyInQueue() bool {
	for _, task := range ts.dispatched {
		if isQueued(task) {
			return true
		}
	}
	return false
}

// recheckAt is when to look for lost tasks, or zero if none is dispatched. A mere look at
// the thread does not put it off, or looks that came often enough would strand them.
func (ts *taskSet) recheckAt(t *history.Thread) events.Time {
	if len(ts.dispatched) == 0 {
		return 0
	}
	waited := ts.dispatchedAt.Sub(t.Header().Time.Std())
	if ts.anyInLine() {
		waited = min(waited, maxLimitRecheck)
	}
	return events.TimeOf(ts.dispatchedAt.Add(min(max(waited, minRecheck), maxRecheck)))
}

// isDispatched reports whether this very task counts as dispatched, and the thread still waits for it.
func (ts *taskSet) isDispatched(t *history.Thread, task *fold.Task) bool {
	return ts.dispatched[task.Message.Ticket] == task && t.Awaits(task.Message.Ticket)
}

// ticketsOf leaves out the tasks that are dispatched no more.
func (ts *taskSet) ticketsOf(t *history.Thread, tasks []*fold.Task) (tickets []string) {
	for _, task := range tasks {
		if ts.isDispatched(t, task) {
			tickets = append(tickets, task.Message.Ticket)
		}
	}
	return tickets
}
