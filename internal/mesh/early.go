package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// defaultEarlyWait is how long a signal or a cancel waits for its thread.
	defaultEarlyWait = 10 * time.Minute
	// After a look at all that wait, the next comes after earlyEvery, or
	// earlyRest times as long as the look took.
	earlyEvery = time.Second
	earlyRest  = 10
)

// errNoRun is about a thread that has been created, and is as good as unknown to a signal or a cancel.
var errNoRun = fmt.Errorf("%w: it has had no run", history.ErrNoThread)

// command is a signal or a cancel that a trigger has made of a message.
type command struct {
	Format int            `json:"v"`
	Origin events.Origin  `json:"origin"`
	Signal *events.Signal `json:"signal,omitzero"` // nil for a cancel
	// Source names the thread and the message. It is the note if the command cannot be used.
	Source service.Rejection `json:"source"`
}

// early brings commands to their threads, and stores those that come before theirs.
//
// A thread knows a repeat by the highest sequence that it has had from each
// trigger. So any number of services may send a command, but each must first send
// the earlier ones for that thread, and one is removed only once it has been sent.
type early struct {
	*Server
	wait time.Duration
}

// take sends a command, or else stores it.
func (e *early) take(ctx context.Context, c command) error {
	key := events.KeyOf(c.Source.Thread)
	othersWait, err := e.sendWaiting(ctx, key)
	if err != nil {
		return err
	}
	if !othersWait {
		if err := e.send(ctx, c); !errors.Is(err, history.ErrNoThread) {
			return err
		}
	}
	if err := e.keep(ctx, key, c); err != nil {
		return err
	}
	_, err = e.sendWaiting(ctx, key) // the thread may have begun meanwhile, and found nothing
	return err
}

func (e *early) send(ctx context.Context, c command) error {
	by, thread := service.Caller{Actor: "trigger:" + c.Source.Trigger, Origin: c.Origin}, c.Source.Thread
	if c.Signal == nil {
		outcome, err := e.stack.Cancel(ctx, by, thread, "")
		switch {
		case err != nil || outcome.Changed || outcome.Repeated || outcome.Status == events.Cancelled:
			return err
		case outcome.Step < 0:
			return errNoRun
		}
		return refusal.Refused("the thread %q is %s, so there was no run to cancel", thread, outcome.Status)
	}
	_, err := e.stack.Signal(ctx, by, thread, *c.Signal, service.Detach)
	if refused(err) && !errors.Is(err, history.ErrNoThread) {
		h, unread := e.stack.Reader().Header(ctx, thread)
		if unread == nil && h.Graph == "" {
			return errNoRun
		}
	}
	return err
}

func (e *early) keep(ctx context.Context, key events.Key, c command) error {
	data, err := events.Marshal(c)
	if err != nil {
		return err
	}
	msg := &nats.Msg{Subject: e.layout.Waiting(key, c.Source.ID()), Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {"0"}, // a repeat keeps the place of the first
	}}
	_, err = e.link.Put(ctx, msg, func(ctx context.Context) error {
		return e.link.EnsureStream(ctx, e.layout.PositionConfig(e.store.Shape))
	})
	switch {
	case err == nil || link.CodeOf(err) == link.CodeWrongLastSequence:
		return nil
	case errors.Is(err, streams.ErrTooLarge) || link.StoreFailed(err, "maximum"):
		return refusal.Refused("the thread %q has not begun, and there is no room for the message to wait: %v", c.Source.Thread, err)
	}
	return err
}

// sendWaiting sends a thread its stored commands in order, and reports whether any still wait.
func (e *early) sendWaiting(ctx context.Context, key events.Key) (wait bool, _ error) {
	stream := e.layout.PositionStream()
	for after := uint64(0); ; {
		m, err := e.link.Next(ctx, stream, e.layout.Waiting(key, "*"), after)
		if err != nil || m.Seq == 0 {
			return false, link.UnlessNoStream(err)
		}
		if wait, err := e.sendStored(ctx, m); wait || err != nil {
			return wait, err
		}
		// Its bytes go now, since a later erasure of the thread could not find them.
		if err := e.link.Remove(ctx, stream, m.Seq, true); err != nil {
			return false, err
		}
		after = m.Seq
	}
}

// sendStored sends a command, or sets it aside, or reports that it still waits.
func (e *early) sendStored(ctx context.Context, m link.Message) (wait bool, _ error) {
	var c command
	if err := events.Unmarshal(m.Data, &c); err != nil {
		return false, e.stack.SetAside(ctx, e.stack.Quote(service.Rejection{
			Time: events.TimeOf(m.Time), Kind: "trigger", Reason: "it waited for its thread, and cannot be read: " + err.Error(),
			Stream: e.layout.PositionStream(), Subject: m.Subject, Sequence: m.Seq,
		}, m.Data))
	}
	deadline := m.Time.Add(e.wait)
	overdue := time.Now().After(deadline)
	if overdue { // after downtime, the message that starts its thread may be in time and unread
		if err := e.triggers.awaitStarters(ctx, c.Source.Graph, deadline); err != nil {
			return false, err
		}
	}
	err := e.send(ctx, c)
	unknown := errors.Is(err, history.ErrNoThread)
	switch {
	case err == nil || outage(err):
		return false, err
	case !overdue && (unknown || !refused(err)):
		return true, nil
	case unknown:
		c.Source.Reason = fmt.Sprintf("it waited %v for its thread: %v", e.wait, err)
	default:
		c.Source.Reason = err.Error()
	}
	return false, e.stack.SetAside(ctx, c.Source)
}

// run serves the commands whose threads no fold service has begun, and those whose time is up.
func (e *early) run(ctx context.Context) {
	for rest := time.Duration(0); clock.Sleep(ctx, rest); {
		began := time.Now()
		err := e.sendAll(ctx)
		rest = earlyEvery
		if err == nil {
			rest = min(max(rest, earlyRest*time.Since(began)), time.Minute)
		} else if !outage(err) {
			e.warn("signals and cancels that wait for their threads are not served for now", err)
		}
	}
}

func (e *early) sendAll(ctx context.Context) error {
	subjects, err := e.link.Subjects(ctx, e.layout.PositionStream(), e.layout.Position("*", "*"))
	if err != nil {
		return link.UnlessNoStream(err)
	}
	var keys []events.Key
	for _, subject := range subjects {
		if key := e.layout.WaitsFor(subject); key != "" {
			keys = append(keys, key)
		}
	}
	for _, key := range slices.Compact(keys) {
		if _, err := e.sendWaiting(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
