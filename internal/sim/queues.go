package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

const ackWait = 3 * time.Second

// queues holds the dispatched tasks, and is their workers.
type queues struct {
	w       *world
	tasks   map[events.Key]map[string]*events.Task // by ticket
	lag     time.Duration                          // the longest that a task waits for a worker
	held    map[*events.Task]bool                  // those that a worker has come for
	working int
	waiting int // tasks that no worker has come for
	taken   uint64
}

func newQueues(w *world) *queues {
	lag := pick(w.dice, w.network, w.taskTime, 4*time.Second)
	return &queues{w: w, lag: lag, tasks: map[events.Key]map[string]*events.Task{}, held: map[*events.Task]bool{}}
}

func (q *queues) add(key events.Key, task *events.Task) {
	if q.tasks[key] == nil {
		q.tasks[key] = map[string]*events.Task{}
	}
	if q.tasks[key][task.Ticket] != nil {
		return
	}
	q.tasks[key][task.Ticket] = task
	q.w.count("queued task")
	q.waiting++
	q.later(q.w.upTo(q.lag), func() {
		q.waiting--
		q.taken++
		q.held[task] = true
		q.deliver(key, task)
	})
	if q.w.strikes(lostQueue) {
		q.later(q.w.upTo(q.lag), func() { clear(q.tasks) })
	}
}

func (q *queues) later(delay time.Duration, run func()) {
	q.working++
	q.w.after(delay, func() {
		q.working--
		run()
	})
}

func (q *queues) deliver(key events.Key, task *events.Task) {
	w := q.w
	if q.tasks[key][task.Ticket] != task {
		return
	}
	if w.calm { // a worker asks nobody, so a fault can delay the withdrawal of its task
		w.monitor.checkNotCancelled("a worker", task)
	}
	w.monitor.noteActs(task)
	if w.strikes(deadWorker) {
		q.later(ackWait, func() { q.deliver(key, task) })
		if w.chance(0.5) { // it was only slow, so the task gets two results
			q.later(w.upTo(2*ackWait), func() { q.publish(key, task) })
		}
		return
	}
	q.later(w.upTo(w.taskTime), func() {
		q.publish(key, task)
		q.later(w.latency(), func() { delete(q.tasks[key], task.Ticket) })
	})
}

func (q *queues) publish(key events.Key, task *events.Task) {
	w := q.w
	if w.strikes(strayWrite) {
		w.store.write(key, []byte(pick(w.dice,
			`not JSON`, `{"ticket":"`+task.Ticket+`"}`,
			`{"ticket":"`+task.Ticket+`9","update":{"log":["stray"]}}`, `{"ticket":"x","update":{}}`)))
	}
	write := w.program.perform(task)
	write.Ticket = task.Ticket
	data, failure := write.Encode()
	if failure != nil {
		panic(failure) // the program's own writes are sound
	}
	w.store.writeAll(key, [][]byte{data})
}

func (q *queues) tickets(key events.Key) map[string]bool {
	tickets := map[string]bool{}
	for ticket := range q.tasks[key] {
		tickets[ticket] = true
	}
	return tickets
}

func (q *queues) threads() (keys []events.Key) {
	for key, tasks := range q.tasks {
		if len(tasks) > 0 {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

type queueLength struct {
	waiting int
	taken   uint64
}

func (q *queues) length() queueLength { return queueLength{q.waiting, q.taken} }

// withdraw takes all of a thread's tasks if it is given no ticket.
func (q *queues) withdraw(key events.Key, tickets ...string) {
	maps.DeleteFunc(q.tasks[key], func(ticket string, _ *events.Task) bool {
		return len(tickets) == 0 || slices.Contains(tickets, ticket)
	})
}

func (q *queues) withdrawUntaken(key events.Key) map[string]bool {
	taken := map[string]bool{}
	for ticket, task := range q.tasks[key] {
		taken[ticket] = q.held[task]
		if !taken[ticket] {
			delete(q.tasks[key], ticket)
		}
	}
	return taken
}
