package triggers

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/traceparent"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	maxBackoff = 5 * time.Second
	// faultTries is how often a message is tried whose failure is neither a refusal nor transient.
	faultTries = 3
)

var errMoved = errors.New("another service has moved the trigger's position")

// openSource makes the trigger's consumer now if it can, since a stream may keep
// only what a consumer wants. If it cannot, reading tries again and says why.
func (t *trigger) openSource(ctx context.Context, deliverAll bool) (*streams.Feed, error) {
	position, err := t.set.Store.Position(ctx, t.Trigger)
	if streams.IsTransient(err) {
		return nil, err
	}
	var since time.Time
	// A trigger that comes back, as after a rollback, goes on where it was.
	if !deliverAll && (position.Stream != t.Stream || position.Time.After(t.since)) {
		since = t.since
	} else if !deliverAll {
		since = position.Time
	}
	source := t.set.Store.Source(t.Trigger, since)
	if err := source.Ensure(ctx); streams.IsTransient(err) {
		return nil, err
	}
	return source, nil
}

func (t *trigger) read(ctx context.Context) {
	take := func(d streams.Delivery, data []byte) {
		held := t.set.holds.Take(d, d.Seq, d.Again, 1)
		done := t.persist(ctx, func(lastTry bool) error { return t.take(ctx, d, data, lastTry) })
		if done {
			t.set.holds.Release(held)
			return
		}
		t.set.holds.Forget(held)
		d.Return()
	}
	failed := func(err error) { t.warn("a consumer cannot be read for now", err) }
	t.feed.Read(ctx, streams.FeedReader{Take: take, Failed: failed})
}

// persist repeats a step until it succeeds, and reports false if ctx ends first.
// It tells the step when a failure that is not transient has had enough tries.
func (t *trigger) persist(ctx context.Context, step func(lastTry bool) error) bool {
	for failures, faults := 0, 0; ctx.Err() == nil; failures++ {
		err := step(faults+1 >= faultTries)
		switch {
		case err == nil:
			return true
		case errors.Is(err, errMoved):
			continue
		case errors.Is(err, errRetired) || ctx.Err() != nil:
		case streams.IsTransient(err):
			t.warn("a trigger waits for the store", err)
		default:
			faults++
			t.warn("a trigger tries again", err)
		}
		clock.Sleep(ctx, clock.Backoff(failures, maxBackoff))
	}
	return false
}

// take acts on a message, unless the position is past it.
func (t *trigger) take(ctx context.Context, d streams.Delivery, data []byte, lastTry bool) error {
	position, err := t.set.Store.Position(ctx, t.Trigger)
	if err != nil {
		return err
	}
	switch sameStream := position.Stream == t.Stream; {
	case position.Time.IsZero() || sameStream && d.Seq > position.Sequence:
	case sameStream && !d.Time.After(position.Time):
		return nil
	default: // another source, or one that has been made anew
		position.Epoch++
	}
	label := strconv.FormatUint(d.Seq, 10)
	if position.Epoch > 0 {
		label = strconv.Itoa(position.Epoch) + "-" + label
	}
	ctx = traceparent.Into(ctx, traceparent.InHeaders(d.Header))
	f := firing{epoch: position.Epoch, sequence: d.Seq, label: label, time: d.Time, subject: d.Subject, data: data}
	if err := t.fire(ctx, f, lastTry); err != nil {
		return err
	}
	position.Stream, position.Sequence = t.Stream, d.Seq
	if d.Time.After(position.Time) {
		position.Time = d.Time
	}
	return t.setPosition(ctx, position)
}

func (t *trigger) setPosition(ctx context.Context, p streams.Position) error {
	err := t.set.Store.SetPosition(ctx, t.Trigger, p)
	if errors.Is(err, streams.ErrConflict) {
		return errMoved
	}
	return err
}
