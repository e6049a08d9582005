package service

import (
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/limiter"
)

// messages are what has come for an actor since its last round.
type messages struct {
	requests []*request
	results  []taskResult
	live     []events.Event
	wakeUps  wakeUps
	stopped  []string // the tickets of subgraphs that have stopped
	grants   []grant
	permits  []*limiter.Permit
	changed  bool // another process may have added to the log
	yield    bool // another process asks for a pause
}

// needThread reports whether any of them cannot wait until the thread is next loaded.
func (m *messages) needThread() bool {
	return len(m.requests) > 0 || len(m.grants)+len(m.permits) > 0 || m.changed || m.yield
}

func (m *messages) fail(err error) {
	for _, r := range m.requests {
		r.fail(err)
	}
	m.wakeUps.end(Woken{}, err)
	releaseAll(m.permits)
	m.permits = nil
}

// inbox is how other goroutines reach an actor. What is put in that of an actor which has ended is
// lost, so whatever must arrive goes through [Service.post].
type inbox struct {
	ready chan struct{} // has an item while there are messages

	mutex   sync.Mutex
	pending messages
	filled  bool
}

func newInbox() *inbox { return &inbox{ready: make(chan struct{}, 1)} }

func (in *inbox) put(add func(*messages)) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	add(&in.pending)
	in.filled = true
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// notify makes the actor take a round.
func (in *inbox) notify() { in.put(func(*messages) {}) }

func (in *inbox) take() messages {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	select {
	case <-in.ready:
	default:
	}
	m := in.pending
	in.pending, in.filled = messages{}, false
	return m
}

func (in *inbox) isEmpty() bool {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return !in.filled
}
