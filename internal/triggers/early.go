package triggers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// defaultEarlyWait is how long a signal or a cancel waits for its thread.
	defaultEarlyWait = 10 * time.Minute
	// After a pass over all that wait, the next comes after waitingEvery, or
	// waitingRest times as long as the pass took.
	waitingEvery = time.Second
	waitingRest  = 10
)

// errNoRun is about a thread that has been created, and is as good as unknown to a signal or a cancel.
var errNoRun = fmt.Errorf("%w: it has had no run", ops.ErrNoThread)

// command is a signal or a cancel that a trigger has made of a message.
type command struct {
	Format int            `json:"v"`
	Origin events.Origin  `json:"origin"`
	Signal *events.Signal `json:"signal,omitzero"` // nil for a cancel
	// Source names the thread and the message. It is set aside if the command cannot be used.
	Source streams.Rejection `json:"source"`
}

// sendOrStore brings a command to its thread, or stores it if the thread has not begun.
//
// A thread knows a repeat by the highest sequence that it has had from each
// trigger. So any number of services may send a command, but each must first send
// the earlier ones for that thread, and one is removed only once it has been sent.
func (s *Set) sendOrStore(ctx context.Context, c command) error {
	key := events.KeyOf(c.Source.Thread)
	othersWait, err := s.sendWaiting(ctx, key)
	if err != nil {
		return err
	}
	if !othersWait {
		if err := s.send(ctx, c); !errors.Is(err, ops.ErrNoThread) {
			return err
		}
	}
	if err := s.store(ctx, key, c); err != nil {
		return err
	}
	_, err = s.sendWaiting(ctx, key) // the thread may have begun meanwhile, and found nothing
	return err
}

func (s *Set) send(ctx context.Context, c command) error {
	by, thread := ops.Caller{Actor: "trigger:" + c.Source.Trigger, Origin: c.Origin}, c.Source.Thread
	if c.Signal == nil {
		outcome, err := s.Engine.Cancel(ctx, ops.CancelRequest{Caller: by, Thread: thread})
		switch {
		case err != nil || outcome.Changed || outcome.Repeated || outcome.Status == events.Cancelled,
			outcome.Undoing || outcome.Undone:
			return err
		case outcome.Step < 0:
			return errNoRun
		}
		return refusal.Refused("the thread %q is %s, so there was no run to cancel", thread, outcome.Status)
	}
	_, err := s.Engine.Signal(ctx, ops.SignalRequest{Caller: by, Thread: thread, Signal: *c.Signal})
	if refused(err) && !errors.Is(err, ops.ErrNoThread) {
		h, unread := s.Engine.Header(ctx, ops.ThreadRequest{Caller: by, Thread: thread})
		if unread == nil && h.Graph == "" {
			return errNoRun
		}
	}
	return err
}

func (s *Set) store(ctx context.Context, key events.Key, c command) error {
	data, err := events.Marshal(c)
	if err != nil {
		return err
	}
	err = s.Store.PutWaiting(ctx, key, c.Source.ID(), data)
	if errors.Is(err, streams.ErrTooLarge) {
		return refusal.Refused("the thread %q has not begun, and there is no room for the message to wait: %v",
			c.Source.Thread, err)
	}
	return err
}

// sendWaiting sends a thread its stored commands in order, and reports whether any still wait.
func (s *Set) sendWaiting(ctx context.Context, key events.Key) (wait bool, _ error) {
	for after := uint64(0); ; {
		m, err := s.Store.NextWaiting(ctx, key, after)
		if err != nil || m.Seq == 0 {
			return false, err
		}
		wait, err := s.sendStored(ctx, m)
		if wait || err != nil {
			return wait, err
		}
		if err := s.Store.EraseWaiting(ctx, m); err != nil {
			return false, err
		}
		after = m.Seq
	}
}

// sendStored sends a command, or sets it aside, or reports that it still waits.
func (s *Set) sendStored(ctx context.Context, m streams.Waiting) (wait bool, _ error) {
	var c command
	if err := events.Unmarshal(m.Data, &c); err != nil {
		return false, s.Store.SetAside(ctx, s.Store.Quote(streams.Rejection{
			Time: events.TimeOf(m.Time), Kind: "trigger", Stream: m.Stream, Subject: m.Subject, Sequence: m.Seq,
			Reason: "it waited for its thread, and cannot be read: " + err.Error(),
		}, m.Data))
	}
	deadline := m.Time.Add(s.EarlyWait)
	overdue := time.Now().After(deadline)
	if overdue { // after downtime, the message that starts its thread may be in time and unread
		if err := s.awaitStarters(ctx, c.Source.Graph, deadline); err != nil {
			return false, err
		}
	}
	err := s.send(ctx, c)
	unknown := errors.Is(err, ops.ErrNoThread)
	switch {
	case err == nil || streams.IsTransient(err):
		return false, err
	case !overdue && (unknown || !refused(err)):
		return true, nil
	case unknown:
		c.Source.Reason = fmt.Sprintf("it waited %v for its thread: %v", s.EarlyWait, err)
	default:
		c.Source.Reason = err.Error()
	}
	return false, s.Store.SetAside(ctx, c.Source)
}

// serveWaiting sends the commands whose threads no fold service has begun, and those whose time is up.
func (s *Set) serveWaiting(ctx context.Context) {
	for rest := time.Duration(0); clock.Sleep(ctx, rest); {
		began := time.Now()
		err := s.sendAll(ctx)
		rest = waitingEvery
		if err == nil {
			rest = min(max(rest, waitingRest*time.Since(began)), time.Minute)
		} else if !streams.IsTransient(err) {
			s.warn("signals and cancels that wait for their threads are not served for now", err)
		}
	}
}

func (s *Set) sendAll(ctx context.Context) error {
	keys, err := s.Store.Awaited(ctx)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if _, err := s.sendWaiting(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
