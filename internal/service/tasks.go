package service

import (
	"context"
	"errors"
	"runtime"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/limiter"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

// tasksPerRound lets quick tasks end before more start, so that few are alive at once.
const tasksPerRound = 128

// startTasks starts or dispatches what is due. It reports whether another round must follow at once.
func (a *actor) startTasks(at events.Time) (again bool, _ error) {
	var blocked []*fold.Task // by the family's limit on tasks
	defer func() { a.tasks.putOff = append(a.tasks.putOff, blocked...) }()
	started, tooLarge := 0, a.stopIfTooLarge()
	if len(a.permits) > 0 && !tooLarge {
		if again, err := a.startPermitted(); again || err != nil {
			return true, err
		}
	}
	for len(a.tasks.local) < a.s.Limits.Tasks && started < tasksPerRound && !a.s.draining.Load() {
		task := a.tasks.next(a.log.thread, at)
		if task == nil {
			break
		}
		if task.Node.Limit != nil && !tooLarge {
			if failure := a.askLimit(task); failure != nil {
				a.failTask(task, failure)
				return true, nil
			}
			continue
		}
		toQueue := isQueued(task) && !tooLarge
		ready, err := a.prepare(task)
		if ready && !toQueue { // a queue's task needs the lease only when it is sent
			ready, err = a.takeLease(task)
		}
		if !ready {
			a.tasks.putOff = append(a.tasks.putOff, task)
			return true, err
		}
		switch {
		case toQueue:
			a.outbox.hold(task)
			a.tasks.addDispatched(task.Message.Ticket, task)
		case tooLarge:
			a.failTask(task, resultsTooLarge())
			started++
		case len(a.tasks.local) == 0 && !a.share.reserveTasks(a.log.thread, a.inbox.notify):
			blocked = append(blocked, task)
		default:
			a.startLocal(task, nil)
			started++
		}
	}
	if started == tasksPerRound {
		runtime.Gosched()
	}
	again, err := a.sendHeld()
	return again || started == tasksPerRound || tooLarge && started > 0, err
}

// prepare does what must come before a task. It reports false if it did anything, since the thread may have changed.
func (a *actor) prepare(task *fold.Task) (ready bool, _ error) {
	switch {
	case task.Node.Concurrency > 0 && len(a.log.unsent) > 0: // a slot is free once its result is durable
		return false, a.log.flush()
	case isQueued(task) && !a.tasks.dispatchKnown:
		return false, a.loadDispatched()
	}
	return true, nil
}

// stopIfTooLarge stops waiting for the tasks that are under way, if the superstep's results are past their limit.
func (a *actor) stopIfTooLarge() bool {
	t := a.log.thread
	_, memory := t.Memory()
	if !overResultLimit(int64(t.Written), int64(memory)) {
		return false
	}
	if len(a.tasks.local)+len(a.tasks.dispatched) > 0 {
		a.tasks.cancelLocal()
		clear(a.tasks.dispatched)
		t.ResetReady()
	}
	return true
}

// startLocal takes a permit if the task's node has a limit.
func (a *actor) startLocal(task *fold.Task, permit *limiter.Permit) {
	s, t := a.s, a.log.thread
	task.Message.Trace = s.taskTrace(t, task)
	family := a.share.familyOf(t)
	if len(a.tasks.local) == 0 {
		a.share.openBudget(t)
	}
	if task.Node.Subgraph != nil {
		s.owners.of(a.key).note(t, a.log.readAt) // which spares the subgraph a read
	}
	budget := a.share.budget
	ctx, cancel := context.WithCancel(traceparent.Into(budget.contextFor(task.Node), task.Message.Trace))
	local := &localTask{Task: task, cancel: cancel, budget: budget, permit: permit}
	local.semaphore, local.owner = &family.semaphore, t.Header().Owner
	// Only now, since the claim that tells of a crash may have come after the task was taken.
	local.restarted = task.Node.Kind.Work() == graph.CallsOut && t.Restarted(task.Message.Ticket)
	a.tasks.addLocal(local)
	s.startLocal(ctx, local, a.inbox)
}

// takeResults folds the results of the local tasks that are still wanted.
func (a *actor) takeResults(results []taskResult) {
	for _, result := range results {
		task, isParked := result.task, errors.Is(result.err, errParked)
		subgraph, hasHalted := errors.AsType[halted](result.err)
		switch wanted := a.tasks.endLocal(task); {
		case !wanted:
		case hasHalted:
			a.log.thread.NoteSubgraphHalted(task.Message.Ticket, subgraph.owes)
		case result.write != nil:
			a.addResult(result)
		case isParked && !task.stopped:
			a.tasks.addDispatched(task.Message.Ticket, task.Task)
		default: // its subgraph has stopped since it parked, or could not be run
			if !isParked {
				a.log.warn("a subgraph cannot go on for now", result.err)
			}
			a.tasks.putOff, a.log.stale = append(a.tasks.putOff, task.Task), true
		}
	}
}

// failTask gives a task that has not started an error as its result.
func (a *actor) failTask(task *fold.Task, failure *events.Error) {
	result := taskResult{task: &localTask{Task: task}, write: &events.Write{Error: failure}}
	result.encode(a.s.NewID())
	a.addResult(result)
}

func (a *actor) addResult(result taskResult) {
	a.noteProgress()
	a.log.add(result)
	for _, observer := range a.s.observers() {
		if observer, cares := observer.(TaskObserver); cares {
			observer.Finished(&result.task.Message, result.write)
		}
	}
}
