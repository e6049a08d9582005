package service

import (
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// maxDispatchMemory is how much of what request scripts make for workers is gathered before it is stored.
const maxDispatchMemory = 16 << 20

// heldTasks are a thread's tasks for one queue that have not been sent yet. Each also counts
// as away, so that if this process dies, the thread's next look for lost tasks finds it.
type heldTasks struct {
	tasks []*fold.Task
	// timed is how many at the end of tasks may have a timeout that still runs.
	timed int
}

func (a *actor) hold(task *fold.Task) {
	queue := task.Node.Wait.Name
	if a.held == nil {
		a.held = map[string]*heldTasks{}
	}
	if a.held[queue] == nil {
		a.held[queue] = new(heldTasks)
	}
	a.held[queue].tasks = append(a.held[queue].tasks, task)
	a.held[queue].timed++
	a.noteAway(task.Message.Ticket, task)
}

func (a *actor) stillHolds(task *fold.Task) bool {
	return a.away[task.Message.Ticket] == task && a.thread.Awaits(task.Message.Ticket)
}

// sendHeld sends what the backlogs have room for. It reports whether the turn must be taken again.
func (a *actor) sendHeld() (again bool, _ error) {
	if len(a.held) == 0 || a.s.draining.Load() {
		return false, nil
	}
	for _, queue := range slices.Sorted(maps.Keys(a.held)) {
		if again, err := a.sendTo(queue); again || err != nil {
			return true, err
		}
	}
	return false, nil
}

func (a *actor) sendTo(queue string) (again bool, _ error) {
	held := a.held[queue]
	for len(held.tasks) > 0 && !a.stillHolds(held.tasks[0]) {
		held.tasks = held.tasks[1:]
	}
	if len(held.tasks) == 0 {
		delete(a.held, queue)
		return false, nil
	}
	at := slices.IndexFunc(a.grants, func(g grant) bool { return g.queue == queue })
	if at < 0 {
		granted := a.s.backlogOf(a.ownFamily().root, queue).ask(a.key, len(held.tasks))
		if granted.tasks > 0 {
			at = len(a.grants)
			a.grants = append(a.grants, granted)
		}
	}
	count := 0
	if at >= 0 {
		count = min(a.grants[at].tasks, len(held.tasks))
	}

	sending := a.ticketsOf(held.tasks[:count])
	staying := a.ticketsOf(held.tasks[max(count, len(held.tasks)-held.timed):])
	claim, err := a.thread.Hold(a.stamp(now()), staying, sending)
	if claim != nil {
		_, err = a.commitAsRunner(claim)
	}
	if claim != nil || err != nil {
		return true, err
	}
	if count == 0 {
		held.timed = 0
		return false, nil
	}
	if ready, err := a.mayStart(held.tasks[0]); !ready {
		return true, err
	}

	held.tasks, held.timed = held.tasks[count:], 0
	granted := a.grants[at]
	a.grants = slices.Delete(a.grants, at, at+1)
	defer granted.settle(len(sending))
	return true, a.dispatch(sending)
}

func (a *actor) ticketsOf(tasks []*fold.Task) (tickets []string) {
	for _, task := range tasks {
		if a.stillHolds(task) {
			tickets = append(tickets, task.Message.Ticket)
		}
	}
	return tickets
}

// returnGrants gives back the room that the actor has found no use for.
func (a *actor) returnGrants() {
	for _, unused := range a.grants {
		unused.settle(0)
		if held := a.held[unused.queue]; held != nil { // a claim may have called some of them sent
			held.timed = len(held.tasks)
		}
	}
	a.grants = nil
}

func (a *actor) dispatch(tickets []string) error {
	if err := a.follow(false); err != nil {
		return err
	}
	dispatches, bytes := make([]streams.Dispatch, 0, len(tickets)), 0
	for _, ticket := range tickets {
		if bytes > maxDispatchMemory {
			if err := a.s.Log.Dispatch(a.s.ctx, a.key, dispatches); err != nil {
				return err
			}
			dispatches, bytes = nil, 0
		}
		task := a.thread.Task(ticket) // anew, since its deadline may have been set while it was held
		task.Message.Trace = a.taskTrace(task)
		message, failure := nodes.Message(a.s.ctx, a.attemptFor(task))
		if failure != nil {
			delete(a.away, ticket)
			a.fail(task, failure)
			continue
		}
		message.PublishTo = a.s.Log.WriteSubject(a.key)
		message.StreamTo = a.s.Log.ChunkSubject(fold.ChunkKey(message.Thread), ticket)
		dispatches = append(dispatches, streams.Dispatch{Queue: task.Node.Wait.Name, Task: message})
		a.noteAway(ticket, task)
		if task.Node.Request != nil {
			bytes += events.Measure(message.State.Value).Memory
		}
	}
	a.progress()
	return a.s.Log.Dispatch(a.s.ctx, a.key, dispatches)
}
