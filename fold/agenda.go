package fold

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// agenda indexes what a superstep has to do, so that one result or timer costs
// the same however many tasks there are. A record drops it, and it is built anew.
type agenda struct {
	tasks        []task
	pending      int   // open tasks that have not finished
	unchecked    []int // they have a result that has not been looked at
	unsuccessful []int // their result is a failure or an interrupt
	ready        []int
	overdue      []int
	expired      bool
	contests     contests

	startAt []events.Time    // zero while concurrency holds a task back
	held    map[string][]int // by node
	timers  timers
}

func (s *superstep) currentAgenda() *agenda {
	if s.agenda == nil && s.haltedAt != 0 {
		s.agenda = s.haltedAgenda()
	} else if s.agenda == nil {
		s.agenda = s.newAgenda(false)
	}
	return s.agenda
}

// currentForecast is the agenda of a reader, which runs no router and so cannot check a result.
func (s *superstep) currentForecast() *agenda {
	if s.forecast == nil {
		s.forecast = s.newAgenda(true)
	}
	return s.forecast
}

func (s *superstep) newAgenda(trustResults bool) *agenda {
	a := &agenda{tasks: s.tasks, startAt: make([]events.Time, len(s.tasks)), contests: s.contests()}
	for at := range s.tasks {
		t := &s.tasks[at]
		for _, ask := range t.asks {
			if ask.Expires != 0 {
				heap.Push(&a.timers, timer{ask.Expires, at, expiry})
			}
		}
		if t.phase != open || t.finished() && (trustResults || t.results[0].checked) {
			continue
		}
		a.pending++
		if len(t.results) > 0 {
			a.unchecked = append(a.unchecked, at)
		}
		if t.node.Concurrency == 0 || t.node.Race != nil && t.signal != nil { // its race counts it as finished
			a.admit(at, 0)
			continue
		}
		if a.held == nil {
			a.held = map[string][]int{}
		}
		a.held[t.node.Name] = append(a.held[t.node.Name], at)
	}
	a.fillSlots()
	return a
}

// fillSlots admits the first tasks of each node that has a concurrency. A task
// keeps its slot until it has finished, so these are the ones in flight.
func (a *agenda) fillSlots() {
	if a.held == nil {
		return
	}
	freed := map[string]events.Time{}
	for at := range a.tasks {
		if t := &a.tasks[at]; t.node.Concurrency > 0 {
			freed[t.node.Name] = max(freed[t.node.Name], t.leftSlotAt())
		}
	}
	var admitted []int
	for name, held := range a.held {
		slices.SortStableFunc(held, func(x, y int) int { return cmp.Compare(a.tasks[x].reopened, a.tasks[y].reopened) })
		slots := min(len(held), a.tasks[held[0]].node.Concurrency)
		admitted, a.held[name] = append(admitted, held[:slots]...), held[slots:]
	}
	slices.Sort(admitted)
	for _, at := range admitted {
		a.admit(at, freed[a.tasks[at].node.Name])
	}
}

// leftSlotAt is when the task finished, failed for good or asked, or else zero.
func (t *task) leftSlotAt() events.Time {
	switch {
	case t.finished():
		return t.results[0].time
	case t.phase == failed || t.over():
		return t.failedAt
	case t.phase == asking:
		return t.since
	}
	return 0
}

// admit starts the task's clock, no earlier than from.
func (a *agenda) admit(at int, from events.Time) {
	t := &a.tasks[at]
	wait := t.node.Wait
	if wait.Sleeps() && !t.sleepsLater && t.reopened == 0 { // it has had its slot from the start
		from = 0
	}
	a.startAt[at] = max(max(t.since, from).Add(wait.Delay), t.until, t.retryAt, t.sentAt)
	if deadline := a.deadline(at); deadline != 0 {
		heap.Push(&a.timers, timer{deadline, at, timeout})
	}
	switch {
	case wait.Signal && t.signal == nil:
	case wait.Sleeps() || t.retryAt != 0:
		heap.Push(&a.timers, timer{a.startAt[at], at, start})
	default:
		a.ready = append(a.ready, at)
	}
}

// deadline is when a task that waits on the outside times out. Other tasks are
// timed by whatever runs them.
func (a *agenda) deadline(at int) events.Time {
	t, startAt := &a.tasks[at], a.startAt[at]
	switch wait := t.node.Wait; {
	case t.node.Timeout == 0 || startAt == 0 || t.held:
	case wait.Remote || wait.Signal && t.signal == nil:
		return startAt.Add(t.node.Timeout)
	case wait.Delay > t.node.Timeout: // its attempt is the wait before its start
		return startAt.Add(t.node.Timeout - wait.Delay)
	case t.until > t.since.Add(t.node.Timeout):
		return t.since.Add(t.node.Timeout)
	}
	return 0
}

// finish counts a task's success, and hands its slot on.
func (a *agenda) finish(at int) {
	a.pending--
	t := &a.tasks[at]
	if c := a.contests.of(t); c != nil {
		c.succeeded++
	}
	held := a.held[t.node.Name]
	if a.startAt[at] == 0 { // it finished before this agenda admitted it
		if i := slices.Index(held, at); i >= 0 {
			a.held[t.node.Name] = slices.Delete(held, i, i+1)
		}
	} else if len(held) > 0 {
		a.held[t.node.Name] = held[1:]
		a.admit(held[0], t.results[0].time)
	}
}

// tick fires the timers that are due.
func (a *agenda) tick(now events.Time) {
	for due := a.due(); due != 0 && due <= now; due = a.due() {
		switch fired := heap.Pop(&a.timers).(timer); fired.kind {
		case start:
			a.ready = append(a.ready, fired.task)
		case timeout:
			a.overdue = append(a.overdue, fired.task)
		case expiry:
			a.expired = true
		}
	}
}

// next takes the position of a task that may start now.
func (a *agenda) next(now events.Time) (at int, found bool) {
	a.tick(now)
	for len(a.ready) > 0 {
		at, a.ready = a.ready[0], a.ready[1:]
		if a.tasks[at].awaits() {
			return at, true
		}
	}
	return 0, false
}

// due is the time of the first timer that still matters, or zero.
func (a *agenda) due() events.Time {
	for len(a.timers) > 0 {
		if first := a.timers[0]; first.kind == expiry || a.tasks[first.task].awaits() {
			return first.at
		}
		heap.Pop(&a.timers)
	}
	return 0
}

type timerKind uint8

const (
	start timerKind = iota
	timeout
	expiry
)

type timer struct {
	at   events.Time
	task int
	kind timerKind
}

type timers []timer

func (h timers) Len() int      { return len(h) }
func (h timers) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *timers) Push(x any)   { *h = append(*h, x.(timer)) }

func (h timers) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].at, h[j].at), cmp.Compare(h[i].task, h[j].task)) < 0
}

func (h *timers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
