package mesh

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// stallLimit bounds how long a signal waits for a trigger that does not move.
	stallLimit  = 30 * time.Second
	catchUpPoll = 20 * time.Millisecond
)

// openSource makes the trigger's consumer now if it can, since a stream may keep
// only what a consumer wants. If it cannot, reading tries again and says why.
func (t *trigger) openSource(ctx context.Context, deliverAll bool) (*streams.Feed, error) {
	source := streams.Source{Graph: t.graph, Trigger: t.name, Stream: t.stream, Subject: t.subject}
	position, err := t.store.Position(ctx, t.graph, t.name)
	if outage(err) {
		return nil, err
	}
	// A trigger that comes back, as after a rollback, goes on where it was.
	if !deliverAll && (position.Stream != t.stream || position.Time.After(t.since)) {
		source.Since = t.since
	} else if !deliverAll {
		source.Since = position.Time
	}
	feed := t.store.Source(source)
	if _, err := feed.Ensure(ctx); outage(err) {
		return nil, err
	}
	return feed, nil
}

func (t *trigger) read(ctx context.Context) {
	t.feed.Read(ctx, streams.Reader{Take: func(d streams.Delivery, data []byte) {
		held := t.holds.take(d, 1)
		if t.persist(ctx, func(lastTry bool) error { return t.take(ctx, d, data, lastTry) }) {
			t.holds.release(held)
		} else {
			t.holds.forget(held)
			d.Return()
		}
	}})
}

// persist repeats a step until it succeeds, and reports false if ctx ends first.
// It tells the step when a failure that is no outage has had enough tries.
func (t *trigger) persist(ctx context.Context, step func(lastTry bool) error) bool {
	for failures, faults := 0, 0; ctx.Err() == nil; failures++ {
		err := step(faults+1 >= faultTries)
		switch {
		case err == nil:
			return true
		case errors.Is(err, streams.ErrConflict): // another service has moved the position
			continue
		case errors.Is(err, errRetired) || ctx.Err() != nil:
		case outage(err):
			t.complain("a trigger waits for the store", err)
		default:
			faults++
			t.complain("a trigger tries again", err)
		}
		clock.Sleep(ctx, backoff(failures, 5*time.Second))
	}
	return false
}

// take acts on a message, unless the position is past it.
func (t *trigger) take(ctx context.Context, d streams.Delivery, data []byte, lastTry bool) error {
	position, err := t.store.Position(ctx, t.graph, t.name)
	if err != nil {
		return err
	}
	switch sameStream := position.Stream == t.stream; {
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
	err = t.fire(ctx, firing{epoch: position.Epoch, sequence: d.Seq, label: label, time: d.Time, subject: d.Subject, data: data}, lastTry)
	if err != nil {
		return err
	}
	position.Stream, position.Sequence = t.stream, d.Seq
	if d.Time.After(position.Time) {
		position.Time = d.Time
	}
	return t.store.SetPosition(ctx, t.graph, t.name, position)
}

// awaitStarters lets the triggers that start a graph's runs get past a time. Two
// streams have no common order, so a signal can overtake the message that starts its thread.
func (t *trigger) awaitStarters(ctx context.Context, g *graph.Graph, past time.Time) {
	for _, starter := range t.triggers.startersOf(g) {
		starter.catchUp(ctx, past)
	}
}

// catchUp returns once the trigger is past a time, has nothing left, or has stalled.
func (t *trigger) catchUp(ctx context.Context, past time.Time) {
	var reached time.Time
	for moved := time.Now(); time.Since(moved) < stallLimit; {
		waiting, held, err := t.feed.Backlog(ctx)
		if err != nil || waiting == 0 && held == 0 {
			return
		}
		position, err := t.store.Position(ctx, t.graph, t.name)
		if err != nil || !position.Time.Before(past) || !clock.Sleep(ctx, catchUpPoll) {
			return
		}
		if position.Time.After(reached) {
			reached, moved = position.Time, time.Now()
		}
	}
}
