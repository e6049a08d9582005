// Package waker decides when a fold service looks at a thread.
//
// It is given a message for each stored event and each timer. It keeps a thread's newest message
// unacknowledged until the thread has stopped or parked, so if this process dies, another gets that
// message. While some process drives the thread, the waker only asks it now and then whether it still does.
//
// It knows nothing of NATS, so the simulation runs it too.
package waker

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// lookEvery is how often a thread's runner is asked whether it still drives.
	lookEvery = time.Second
	// writeGrace lets a runner fold a write before it is asked, so that a busy thread costs no questions.
	writeGrace = 25 * time.Millisecond
)

// Runner drives threads. A [*service.Service] is one.
type Runner interface {
	Wake(ctx context.Context, key events.Key, recheck bool) (service.Woken, error)
	Driven(ctx context.Context, key events.Key, runner string, changed bool) bool
}

// Log is what the waker needs of a store.
type Log interface {
	Head(ctx context.Context, key events.Key) (streams.Entry, error)
	// WakeFor passes a thread on to the processes that have the Go code of a version.
	WakeFor(ctx context.Context, version string, key events.Key) error
}

// Config is what a waker is made of. All of it is needed.
type Config struct {
	Runner Runner
	Log    Log
	// Shows fails unless reads show a thread's event at seq. On a cluster, a message can come first.
	Shows  func(ctx context.Context, key events.Key, seq uint64) error
	Holds  *hold.Set // of the messages that it is given
	Logger *zap.Logger
}

// Waker watches threads until they have stopped or parked. It is safe for concurrent use.
type Waker struct {
	cfg  Config
	ctx  context.Context
	gate gate

	mutex   sync.Mutex
	watches map[cause]*watch // nil once it has stopped
	looks   sync.WaitGroup
}

type source int

const (
	fromLog source = iota
	fromTimer
	fromSweep
)

// cause is a reason to look at a thread. Each is watched apart from the others, so
// that a timer does not wait behind a wake-up that lasts.
type cause struct {
	key     events.Key
	source  source
	version string // of a wake-up for Go code
}

// watch is a thread that has not been seen to stop or park since its cause came.
type watch struct {
	cause
	held   *hold.Message // nil in a sweep
	newest uint64        // the highest sequence that held stands in for
	runner string        // who drives it, as far as is known

	changed  bool // a record has come that its runner did not write
	messages int  // how many have come
	failures int  // of looks, in a row

	timer   *time.Timer
	due     time.Time // of the next look
	looking bool
}

// New returns a waker that looks at threads until ctx ends.
func New(ctx context.Context, cfg Config) *Waker {
	return &Waker{cfg: cfg, ctx: ctx, gate: newGate(), watches: map[cause]*watch{}}
}

// OnWrite takes one use of a write's message. It releases that at once if it already holds one for the thread.
func (w *Waker) OnWrite(key events.Key, message *hold.Message) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	t, delay := w.watchFor(cause{key: key}), writeGrace
	if t.held == nil || t.held.Seq == message.Seq {
		w.replace(t, message)
		delay = 0
	} else {
		w.cfg.Holds.Release(message)
	}
	t.newest = max(t.newest, message.Seq)
	w.lookWithin(t, delay)
}

// OnRecord takes one use of a record's message.
func (w *Waker) OnRecord(key events.Key, message *hold.Message, record *events.Header) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	t := w.watchFor(cause{key: key})
	if message.Seq < t.newest && message.Seq != t.held.Seq { // it comes again, behind newer ones
		w.cfg.Holds.Release(message)
		w.lookWithin(t, writeGrace)
		return
	}
	latest := message.Seq >= t.newest
	w.replace(t, message)
	t.newest, t.runner, t.failures = max(t.newest, message.Seq), record.Runner, 0
	switch {
	case latest && !record.NeedsWork():
		w.end(t)
	case !record.ByRunner() || message.Again:
		t.changed = true
		w.lookWithin(t, 0)
	case t.changed:
		w.lookWithin(t, 0)
	default:
		t.due = time.Time{}
		w.lookWithin(t, lookEvery)
	}
}

// OnTimer takes one use of a timer's message, or with a version, of one that asks for that version's Go code.
func (w *Waker) OnTimer(key events.Key, version string, message *hold.Message) {
	w.recheck(cause{key: key, source: fromTimer, version: version}, message)
}

// Sweep wakes a thread for which no message may be left.
func (w *Waker) Sweep(key events.Key) { w.recheck(cause{key: key, source: fromSweep}, nil) }

// Waiting is how many wake-ups are due and have not begun.
func (w *Waker) Waiting() int64 { return w.gate.waiting.Load() }

// Stop waits for the looks that are under way. Call it once its context has ended and no more messages can come.
func (w *Waker) Stop() {
	w.mutex.Lock()
	for _, t := range w.watches {
		if t.timer != nil {
			t.timer.Stop()
		}
	}
	w.watches = nil
	w.mutex.Unlock()
	w.looks.Wait()
}

// recheck wakes a thread, which also looks for its lost tasks.
func (w *Waker) recheck(c cause, message *hold.Message) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	t := w.watchFor(c)
	w.replace(t, message)
	t.runner = ""
	w.lookWithin(t, 0)
}

// The rest are called with the mutex held.

func (w *Waker) watchFor(c cause) *watch {
	t := w.watches[c]
	if t == nil {
		t = &watch{cause: c}
		w.watches[c] = t
	}
	t.messages++
	return t
}

func (w *Waker) replace(t *watch, message *hold.Message) {
	if t.held != nil && message != nil && t.held.Seq == message.Seq {
		w.cfg.Holds.Forget(t.held) // to acknowledge one delivery is to acknowledge both
	} else {
		w.cfg.Holds.Release(t.held)
	}
	t.held = message
}

func (w *Waker) end(t *watch) {
	if t.timer != nil {
		t.timer.Stop()
	}
	w.replace(t, nil)
	delete(w.watches, t.cause)
}

func (w *Waker) lookWithin(t *watch, delay time.Duration) {
	due := time.Now().Add(delay)
	if t.due.IsZero() || due.Before(t.due) {
		t.due = due
	}
	switch {
	case t.looking: // the end of that look sets the timer
	case t.timer == nil:
		t.timer = time.AfterFunc(time.Until(t.due), func() { w.look(t) })
	default:
		t.timer.Reset(time.Until(t.due))
	}
}
