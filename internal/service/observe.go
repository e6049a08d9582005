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
	"github.com/foldgraph/foldgraph/internal/history"
)

const rememberedIgnored = 4096

// Observer follows the service's work. It is called on a thread's actor, so it
// must be quick, and must not keep the threads that it is shown.
type Observer interface {
	// Committed tells what a record that this process stored has done to a thread.
	Committed(thread *fold.Thread, effects fold.Effects, took time.Duration)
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
	proposals atomic.Pointer[func(*fold.Proposal)]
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

// BeforeCommit shows see each record that is about to be sent, and so before any consumer has it. The record
// may still lose its race. The rules for an [Observer] hold.
func (s *Service) BeforeCommit(see func(*fold.Proposal)) { s.watching.proposals.Store(&see) }

func (s *Service) observers() []Observer {
	if observers := s.watching.observers.Load(); observers != nil {
		return *observers
	}
	return nil
}

// committed works out a record's effects only if somebody observes them.
func (s *Service) committed(p *fold.Proposal, took time.Duration) {
	observers := s.observers()
	if len(observers) == 0 {
		return
	}
	effects := p.Effects()
	for _, observer := range observers {
		observer.Committed(p.Thread, effects, took)
	}
}

// taskTrace is the task's span if one is traced here, and else the caller's.
func (s *Service) taskTrace(t *history.Thread, task *fold.Task) events.Trace {
	for _, observer := range s.observers() {
		if tracer, traces := observer.(Tracer); traces {
			return tracer.TaskTrace(t.Thread, task.Message.Ticket)
		}
	}
	_, callers := t.Called()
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
