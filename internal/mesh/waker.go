package mesh

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/service"
)

const (
	// lookEvery is how often the runner of a held thread is asked whether it still drives.
	lookEvery = time.Second
	// writeGrace lets a runner fold a write before it is asked, so that a busy thread costs no questions.
	writeGrace = 25 * time.Millisecond
	askTimeout = 500 * time.Millisecond
	maxBackoff = 5 * time.Minute
)

type source int

const (
	fromLog source = iota
	fromWake
	fromSweep
)

// cause is a reason to look at a thread. Each has its own message and its own
// turn, so that a timer is not kept waiting by a wake that lasts.
type cause struct {
	key     events.Key
	source  source
	version string // of a wake-up for Go code
}

// watch is a thread that has not been seen to settle since its cause came.
type watch struct {
	cause
	held   *hold  // nil in a sweep
	newest uint64 // the highest sequence that held stands for
	runner string // who drives it, as far as is known

	changed  bool // a record has come that its runner did not write
	news     int  // counts what has come
	failures int

	timer   *time.Timer
	due     time.Time
	looking bool
}

// waker watches threads until they have stopped or parked.
type waker struct {
	*Server
	gate    gate
	leaders *leaders

	mutex   sync.Mutex
	watches map[cause]*watch // nil once it has stopped
	looks   sync.WaitGroup
}

func newWaker(s *Server) *waker {
	return &waker{Server: s, gate: newGate(), leaders: newLeaders(s), watches: map[cause]*watch{}}
}

// wrote takes a write, which a message that is held already stands for.
func (w *waker) wrote(key events.Key, d feed.Delivery) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	t, delay := w.watchFor(cause{key: key}), writeGrace
	if t.held == nil || t.held.Seq == d.Seq {
		w.replace(t, w.holds.take(d, 1))
		delay = 0
	} else {
		d.Ack()
	}
	t.newest = max(t.newest, d.Seq)
	w.lookWithin(t, delay)
}

// recorded takes a record, and one use of its message.
func (w *waker) recorded(key events.Key, held *hold, record *events.Header) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	t := w.watchFor(cause{key: key})
	if held.Seq < t.newest && held.Seq != t.held.Seq { // it comes again, behind newer ones
		w.holds.release(held)
		w.lookWithin(t, writeGrace)
		return
	}
	latest := held.Seq >= t.newest
	w.replace(t, held)
	t.newest, t.runner, t.failures = max(t.newest, held.Seq), record.Runner, 0
	switch {
	case latest && needsNothing(record):
		w.end(t)
	case !byItsRunner(record) || held.Again:
		t.changed = true
		w.lookWithin(t, 0)
	case t.changed:
		w.lookWithin(t, 0)
	default:
		t.due = time.Time{}
		w.lookWithin(t, lookEvery)
	}
}

func needsNothing(h *events.Header) bool {
	if h.Abandons { // whoever wrote it may die before it has freed those tasks
		return false
	}
	return h.Status == events.Deleted || h.Status != events.Running && h.Queued == 0 && h.Due == 0 && h.Owner == ""
}

// byItsRunner reports whether a record is one that a runner writes as it drives.
func byItsRunner(h *events.Header) bool {
	switch h.Type {
	case events.TypeBarrier, events.TypeClaim, events.TypeRetry, events.TypeInterrupt:
		return h.Runner != ""
	}
	return false
}

// recheck wakes a thread, which also looks for its lost tasks.
func (w *waker) recheck(c cause, held *hold) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	t := w.watchFor(c)
	w.replace(t, held)
	t.runner = ""
	w.lookWithin(t, 0)
}

// The next four are called with the mutex held.

func (w *waker) watchFor(c cause) *watch {
	t := w.watches[c]
	if t == nil {
		t = &watch{cause: c}
		w.watches[c] = t
	}
	t.news++
	return t
}

func (w *waker) replace(t *watch, held *hold) {
	if t.held != nil && held != nil && t.held.Seq == held.Seq {
		w.holds.forget(t.held) // to acknowledge one delivery is to acknowledge both
	} else {
		w.holds.release(t.held)
	}
	t.held = held
}

func (w *waker) end(t *watch) {
	if t.timer != nil {
		t.timer.Stop()
	}
	w.replace(t, nil)
	delete(w.watches, t.cause)
}

func (w *waker) lookWithin(t *watch, delay time.Duration) {
	due := time.Now().Add(delay)
	if !t.due.IsZero() && t.due.Before(due) {
		due = t.due
	}
	switch t.due = due; {
	case t.looking:
	case t.timer == nil:
		t.timer = time.AfterFunc(time.Until(due), func() { w.look(t) })
	default:
		t.timer.Reset(time.Until(due))
	}
}

// look wakes a thread unless it is being driven, and decides when to look again.
func (w *waker) look(t *watch) {
	w.mutex.Lock()
	if w.watches[t.cause] != t || t.looking {
		w.mutex.Unlock()
		return
	}
	before := *t
	t.looking, t.changed, t.due = true, false, time.Time{}
	w.looks.Add(1)
	defer w.looks.Done()
	w.mutex.Unlock()

	runner, settled, err := w.attend(&before)

	w.mutex.Lock()
	defer w.mutex.Unlock()
	if t.looking = false; w.watches[t.cause] != t {
		return
	}
	switch {
	case err != nil:
		w.lookWithin(t, retryAfter(t.failures, err))
		t.failures++
	case t.news != before.news:
		w.lookWithin(t, lookEvery)
	case settled:
		w.end(t)
	default:
		t.runner, t.failures = runner, 0
		w.lookWithin(t, lookEvery)
	}
}

func retryAfter(failures int, err error) time.Duration {
	if outage(err) {
		return backoff(failures, 2*time.Second)
	}
	return backoff(failures, maxBackoff)
}

// attend reports whether the thread has settled, or else who drives it.
func (w *waker) attend(t *watch) (runner string, settled bool, _ error) {
	if w.driven(t) {
		return t.runner, false, nil
	}
	if t.source == fromLog {
		// A wake that does not see its event would find nothing to do, and let the message go.
		if err := w.leaders.show(w.ctx, t.key, t.newest); err != nil {
			return "", false, err
		}
	}
	var woken service.Woken
	err := w.gate.pass(w.ctx, func() (err error) {
		if !w.stoppedSince(t) {
			woken, err = w.stack.Wake(w.ctx, t.key, t.source != fromLog)
		}
		return err
	})
	switch {
	case err != nil: // the service has logged it
		return "", false, err
	case woken.Elsewhere:
		head, _, err := w.head(t.key)
		return head.Runner, false, err
	case woken.NeedsCode == "":
		return "", true, nil
	case woken.NeedsCode == t.version:
		err = fmt.Errorf("this process serves the version %s, and has not registered its code", t.version)
	default:
		err = w.store.WakeFor(w.ctx, woken.NeedsCode, t.key)
	}
	w.warn("a thread was not passed on to a process that has its Go code", err, zap.String("key", string(t.key)))
	return "", err == nil, err
}

func (w *waker) driven(t *watch) bool {
	if t.runner == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(w.ctx, askTimeout)
	defer cancel()
	return w.stack.Driven(ctx, t.key, t.runner, t.changed) && !errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// stoppedSince reports whether a message that comes again is of a thread that has
// since stopped. To load that would cost its whole state, for nothing.
func (w *waker) stoppedSince(t *watch) bool {
	if t.source != fromLog || !t.held.Again {
		return false
	}
	head, seq, err := w.head(t.key)
	return err == nil && seq >= t.newest && head.Status != events.Deleted && needsNothing(&head)
}

func (w *waker) head(key events.Key) (_ events.Header, seq uint64, _ error) {
	head, err := w.store.Head(w.ctx, key)
	if err != nil {
		return events.Header{}, 0, err
	}
	record, err := events.ParseHeader(head.Data)
	if err != nil {
		return events.Header{}, 0, err
	}
	return *record, head.Seq, nil
}

// stop is called once nothing more can come.
func (w *waker) stop() {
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
