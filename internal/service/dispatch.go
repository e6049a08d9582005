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

// outbox is a thread's tasks that wait for room in their queue's [backlog]. Each counts as dispatched
// already, so that if this process dies, the thread's next look for lost tasks finds it.
type outbox struct {
	held   map[string]*heldTasks // by queue
	grants []grant
	// sentLate is set when another process gives up tasks that this one has sent, perhaps after that withdrew them.
	sentLate bool
}

type heldTasks struct {
	tasks []*fold.Task
	// unrecorded is how many at the end of tasks have not been recorded as held, so that their timeouts still run.
	unrecorded int
}

func (o *outbox) hold(task *fold.Task) {
	queue := task.Node.Wait.Name
	if o.held == nil {
		o.held = map[string]*heldTasks{}
	}
	if o.held[queue] == nil {
		o.held[queue] = new(heldTasks)
	}
	o.held[queue].tasks = append(o.held[queue].tasks, task)
	o.held[queue].unrecorded++
}

// room is how many of the tasks that are held for a backlog's queue may be sent now.
func (o *outbox) room(b *backlog, key events.Key) int {
	want := len(o.held[b.queue].tasks)
	for _, g := range o.grants {
		if g.queue == b.queue {
			return min(g.tasks, want)
		}
	}
	g := b.ask(key, want)
	if g.tasks > 0 {
		o.grants = append(o.grants, g)
	}
	return g.tasks
}

// take removes the tasks that there was room for, and returns the grant for them.
func (o *outbox) take(queue string, count int) grant {
	held := o.held[queue]
	held.tasks, held.unrecorded = held.tasks[count:], 0
	at := slices.IndexFunc(o.grants, func(g grant) bool { return g.queue == queue })
	g := o.grants[at]
	o.grants = slices.Delete(o.grants, at, at+1)
	return g
}

// returnGrants gives back the room that the actor has found no use for.
func (o *outbox) returnGrants() {
	for _, unused := range o.grants {
		unused.done(0)
	}
	o.grants = nil
}

// sendHeld sends what the backlogs have room for. It reports whether another round must follow at once.
func (a *actor) sendHeld() (again bool, _ error) {
	if len(a.outbox.held) == 0 || a.s.draining.Load() {
		return false, nil
	}
	for _, queue := range slices.Sorted(maps.Keys(a.outbox.held)) {
		again, err := a.sendTo(queue)
		if again || err != nil {
			return true, err
		}
	}
	return false, nil
}

func (a *actor) sendTo(queue string) (again bool, _ error) {
	t, held := a.log.thread, a.outbox.held[queue]
	for len(held.tasks) > 0 && !a.tasks.isDispatched(t, held.tasks[0]) {
		held.tasks = held.tasks[1:]
	}
	if len(held.tasks) == 0 {
		delete(a.outbox.held, queue)
		return false, nil
	}
	count := a.outbox.room(a.s.backlogOf(a.share.familyOf(t).root, queue), a.key)
	sending := a.tasks.ticketsOf(t, held.tasks[:count])
	staying := a.tasks.ticketsOf(t, held.tasks[max(count, len(held.tasks)-held.unrecorded):])
	claim, err := t.Hold(a.stamp(now()), staying, sending)
	if claim != nil {
		_, err = a.commitAsRunner(claim)
	}
	if claim != nil || err != nil {
		return true, err
	}
	if count == 0 {
		held.unrecorded = 0
		return false, nil
	}

	ready, err := a.prepare(held.tasks[0])
	if ready {
		ready, err = a.takeLease(held.tasks[0])
	}
	if !ready {
		return true, err
	}
	g := a.outbox.take(queue, count)
	defer g.done(len(sending))
	return true, a.dispatch(sending)
}

func (a *actor) dispatch(tickets []string) error {
	s, t := a.s, a.log.thread
	if _, err := a.log.follow(a.inbox); err != nil {
		return err
	}
	dispatches, bytes := make([]streams.Dispatch, 0, len(tickets)), 0
	for _, ticket := range tickets {
		if bytes > maxDispatchMemory {
			if err := s.Log.Dispatch(s.ctx, a.key, dispatches); err != nil {
				return err
			}
			dispatches, bytes = nil, 0
		}
		task := t.Task(ticket) // anew, since its deadline may have been set while it was held
		task.Message.Trace = s.taskTrace(t, task)
		message, failure := nodes.Message(s.ctx, s.attemptFor(task))
		if failure != nil {
			delete(a.tasks.dispatched, ticket)
			a.failTask(task, failure)
			continue
		}
		message.PublishTo = s.Log.WriteSubject(a.key)
		message.StreamTo = s.Log.ChunkSubject(fold.ChunkKey(message.Thread), ticket)
		dispatches = append(dispatches, streams.Dispatch{Queue: task.Node.Wait.Name, Task: message})
		a.tasks.addDispatched(ticket, task)
		if task.Node.Request != nil {
			bytes += events.Measure(message.State.Value).Memory
		}
	}
	a.noteProgress()
	return s.Log.Dispatch(s.ctx, a.key, dispatches)
}

// invalidateDispatched makes the actor check that each task which it has dispatched is still under way.
func (a *actor) invalidateDispatched() {
	a.tasks.forgetDispatched()
	a.outbox.held = nil
	if a.log.thread != nil {
		a.log.thread.ResetReady()
	}
}

// loadDispatched finds the tasks that are in their queues. A worker publishes its write before
// it acks, so a task is lost if it is not in its queue, and a later read shows no write.
func (a *actor) loadDispatched() error {
	queued, err := a.s.Log.Queued(a.s.ctx, a.key)
	if err != nil {
		return err
	}
	if _, err := a.log.follow(a.inbox); err != nil {
		return err
	}
	if err := a.log.refresh(); err != nil {
		return err
	}
	t := a.log.thread
	for _, task := range t.Tasks() {
		if queued[task.Ticket] && t.Awaits(task.Ticket) {
			a.tasks.addDispatched(task.Ticket, &fold.Task{Node: task.Node})
		}
	}
	a.tasks.dispatchKnown = true
	return nil
}
