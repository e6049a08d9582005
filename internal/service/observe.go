package service

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

const rememberedIgnored = 4096

// Observer follows the service's work. It is called on a thread's actor, so it
// must be quick, and must not keep the threads that it is shown.
type Observer interface {
	// Committed shows a thread on both sides of a record that this process stored.
	Committed(before, after *fold.Thread, took time.Duration)
	// Ignored tells of a write that does not count.
	Ignored(verdict fold.Verdict)
}

// Tracer is an [Observer] that gives each task a span of its own.
type Tracer interface {
	Observer
	TaskTrace(thread *fold.Thread, ticket string) events.Trace
}

// TaskObserver is an [Observer] that hears of each local task's write, before it is stored.
type TaskObserver interface {
	Observer
	Finished(task *events.Task, write *events.Write)
}

type watching struct {
	mutex     sync.Mutex
	observers atomic.Pointer[[]Observer]
	ignored   *lru.Cache[ignoredWrite, struct{}]
}

type ignoredWrite struct {
	key events.Key
	seq uint64
}

// Observe adds an observer.
func (s *Service) Observe(observer Observer) {
	s.watching.mutex.Lock()
	defer s.watching.mutex.Unlock()
	observers := append(slices.Clone(s.observers()), observer)
	s.watching.observers.Store(&observers)
}

func (s *Service) observers() []Observer {
	if observers := s.watching.observers.Load(); observers != nil {
		return *observers
	}
	return nil
}

// taskTrace is the task's span if one is traced here, and else the caller's.
func (a *actor) taskTrace(task *fold.Task) events.Trace {
	for _, observer := range a.s.observers() {
		if tracer, traces := observer.(Tracer); traces {
			return tracer.TaskTrace(a.thread.Thread, task.Message.Ticket)
		}
	}
	_, callers := a.thread.Called()
	return callers
}

// ignored reports a write once, though a thread may be read many times.
func (s *Service) ignored(key events.Key, write events.Event, verdict fold.Verdict) {
	if known, _ := s.watching.ignored.ContainsOrAdd(ignoredWrite{key, write.Seq}, struct{}{}); known {
		return
	}
	s.Logger.Debug("a write is ignored; replay events says why",
		zap.String("key", string(key)), zap.Uint64("seq", write.Seq), zap.String("verdict", string(verdict)))
	for _, observer := range s.observers() {
		observer.Ignored(verdict)
	}
}

// Attempt is one try of a task, which a record has settled.
type Attempt struct {
	fold.TaskStatus
	Interrupted bool
	Failure     *events.Error
}

// Attempts lists those that the record r settles. before is the thread that proposed it.
func Attempts(before *fold.Thread, r *events.Record) (attempts []Attempt) {
	if len(r.Writes)+len(r.Asks)+len(r.Failures) == 0 {
		return nil
	}
	tasks := before.Tasks()
	for at, write := range r.Writes {
		if write != "" {
			attempts = append(attempts, Attempt{TaskStatus: tasks[at]})
		}
	}
	for _, ask := range r.Asks {
		attempts = append(attempts, Attempt{TaskStatus: tasks[ask.Task], Interrupted: true})
	}
	for i, failure := range r.Failures {
		attempts = append(attempts, Attempt{TaskStatus: tasks[failure.Task], Failure: &r.Failures[i].Error})
	}
	for i := range attempts {
		if attempts[i].Ended == 0 { // it timed out
			attempts[i].Ended = r.Time
		}
		attempts[i].Ended = max(attempts[i].Ended, attempts[i].Began) // the clocks may be of two machines
	}
	return attempts
}

// Stops reports whether a record ends a run or a resume, as an edit does not.
func Stops(r *events.Record) bool {
	if r.Type == events.TypeBarrier {
		return r.Status != events.Running && (r.Source == events.SourceInput || r.Source == events.SourceLoop)
	}
	return r.Type == events.TypePause || r.Type == events.TypeCancel
}
