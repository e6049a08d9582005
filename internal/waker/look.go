package waker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	askTimeout = 500 * time.Millisecond

	// The pause after a failed look doubles up to these: for a failure of the store, and for one of the thread.
	maxOutageBackoff = 2 * time.Second
	maxFaultBackoff  = 5 * time.Minute
)

// look wakes a thread unless it is being driven, and decides when to look again.
func (w *Waker) look(t *watch) {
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

	runner, atRest, err := w.wake(&before)

	w.mutex.Lock()
	defer w.mutex.Unlock()
	t.looking = false
	switch {
	case w.watches[t.cause] != t:
	case err != nil:
		w.lookWithin(t, retryAfter(t.failures, err))
		t.failures++
	case t.messages != before.messages:
		w.lookWithin(t, lookEvery)
	case atRest:
		w.end(t)
	default:
		t.runner, t.failures = runner, 0
		w.lookWithin(t, lookEvery)
	}
}

func retryAfter(failures int, err error) time.Duration {
	most := maxFaultBackoff
	if streams.IsTransient(err) {
		most = maxOutageBackoff
	}
	return clock.Backoff(failures, most)
}

// wake reports whether the thread has stopped or parked, or else who drives it.
func (w *Waker) wake(t *watch) (runner string, atRest bool, _ error) {
	if w.isDriven(t) {
		return t.runner, false, nil
	}
	if t.source == fromLog {
		// A wake-up that does not see its event would find nothing to do, and let the message go.
		if err := w.cfg.Shows(w.ctx, t.key, t.newest); err != nil {
			return "", false, err
		}
	}
	var woken service.Woken
	err := w.gate.pass(w.ctx, func() (err error) {
		if !w.stoppedSince(t) {
			woken, err = w.cfg.Runner.Wake(w.ctx, t.key, t.source != fromLog)
		}
		return err
	})
	switch {
	case err != nil: // the runner has logged it
		return "", false, err
	case woken.Elsewhere:
		head, _, err := w.head(t.key)
		return head.Runner, false, err
	case woken.NeedsCode != "":
		err = w.passOn(t, woken.NeedsCode)
	}
	return "", err == nil, err
}

// passOn hands a thread to the processes that have its Go code.
func (w *Waker) passOn(t *watch, version string) error {
	err := fmt.Errorf("this process serves the version %s, and has not registered its code", version)
	if version != t.version {
		err = w.cfg.Log.WakeFor(w.ctx, version, t.key)
	}
	if err != nil && w.ctx.Err() == nil && !errors.Is(err, streams.ErrClosed) {
		w.cfg.Logger.Warn("a thread was not passed on to a process that has its Go code",
			zap.String("key", string(t.key)), zap.Error(err))
	}
	return err
}

func (w *Waker) isDriven(t *watch) bool {
	if t.runner == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(w.ctx, askTimeout)
	defer cancel()
	return w.cfg.Runner.Driven(ctx, t.key, t.runner, t.changed) && !errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// stoppedSince reports whether a message that comes again is of a thread that has
// since stopped. To load that would cost its whole state, for nothing.
func (w *Waker) stoppedSince(t *watch) bool {
	if t.source != fromLog || !t.held.Again {
		return false
	}
	head, seq, err := w.head(t.key)
	return err == nil && seq >= t.newest && head.Status != events.Deleted && !head.NeedsWork()
}

func (w *Waker) head(key events.Key) (_ events.Header, seq uint64, _ error) {
	head, err := w.cfg.Log.Head(w.ctx, key)
	if err != nil {
		return events.Header{}, 0, err
	}
	record, err := events.ParseHeader(head.Data)
	if err != nil {
		return events.Header{}, 0, err
	}
	return *record, head.Seq, nil
}
