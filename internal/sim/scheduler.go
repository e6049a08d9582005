package sim

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"sync"
	"testing/synctest"
	"time"
)

// scheduler runs one action at a time, each at an instant of its own.
type scheduler struct {
	began   time.Time
	agenda  agenda
	planned int
	ranAt   time.Duration
	steps   int

	story []byte

	mutex    sync.Mutex // guards arrivals
	arrivals []arrival
	bell     chan struct{}
}

// arrival is what another goroutine asks of the scheduler. Those that come
// together are taken in the order of their names, and not of their coming.
type arrival struct {
	name  string
	admit func()
}

type action struct {
	at    time.Duration
	order int
	run   func()
}

func newScheduler() *scheduler {
	return &scheduler{began: time.Now(), bell: make(chan struct{}, 1)}
}

func (s *scheduler) now() time.Duration { return time.Since(s.began) }

// arrive may be called from any goroutine.
func (s *scheduler) arrive(name string, admit func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.arrivals = append(s.arrivals, arrival{name, admit})
	select {
	case s.bell <- struct{}{}:
	default:
	}
}

func (s *scheduler) after(delay time.Duration, run func()) {
	s.planned++
	heap.Push(&s.agenda, action{s.now() + delay, s.planned, run})
}

// runUntil runs actions until done, which it asks while every goroutine is blocked.
func (s *scheduler) runUntil(done func() bool) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		synctest.Wait()
		if s.admitArrivals() {
			continue
		}
		if done() {
			return
		}
		if wait := max(s.agenda[0].at, s.ranAt+1) - s.now(); wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-s.bell: // one of the service's own timers came first
			}
			continue
		}
		s.ranAt = s.now()
		s.steps++
		heap.Pop(&s.agenda).(action).run()
	}
}

func (s *scheduler) admitArrivals() bool {
	s.mutex.Lock()
	arrivals := s.arrivals
	s.arrivals = nil
	select {
	case <-s.bell:
	default:
	}
	s.mutex.Unlock()
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.name, b.name) })
	for _, a := range arrivals {
		a.admit()
	}
	return len(arrivals) > 0
}

// note adds a line to the story.
func (s *scheduler) note(format string, args ...any) {
	s.story = fmt.Appendf(s.story, "%12d ", s.now().Microseconds())
	s.story = fmt.Appendf(s.story, format+"\n", args...)
}

type agenda []action

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(action)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), cmp.Compare(a[i].order, a[j].order)) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
