package triggers

import (
	"context"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

// clockCheck bounds a sleep, so that a jump of the clock is noticed.
const clockCheck = 10 * time.Second

// schedule gives the first tick after a time, or zero if there is none.
type schedule func(after time.Time) time.Time

// latest returns the last tick after one time and up to another, or zero. It
// looks back in growing spans, since a long downtime may hold millions.
func (next schedule) latest(after, upTo time.Time) (tick time.Time) {
	for span := time.Second; tick.IsZero() && span > 0; span *= 2 {
		from := upTo.Add(-span)
		whole := !from.After(after)
		if whole {
			from = after
		}
		for at := next(from); !at.IsZero() && !at.After(upTo); at = next(at) {
			tick = at
		}
		if whole {
			break
		}
	}
	return tick
}

// tick serves a schedule. Every service fires each tick, and the thread takes it once.
func (t *trigger) tick(ctx context.Context, next schedule) {
	for {
		now := time.Now().Round(0)
		t.persist(ctx, func(lastTry bool) error {
			now = time.Now().Round(0)
			return t.fireLatest(ctx, next, now, lastTry)
		})
		for due := next(now); due.IsZero() || time.Now().Before(due); {
			wait := clockCheck
			if !due.IsZero() {
				wait = min(wait, time.Until(due))
			}
			if !clock.Sleep(ctx, wait) {
				return
			}
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (t *trigger) fireLatest(ctx context.Context, next schedule, now time.Time, lastTry bool) error {
	position, err := t.set.Store.Position(ctx, t.Trigger)
	if err != nil {
		return err
	}
	after := t.since
	if position.Time.After(after) {
		after = position.Time
	}
	tick := next.latest(after, now)
	if tick.IsZero() {
		return nil
	}
	if first := next(after); first.Before(tick) {
		if err := t.setAsideMissed(ctx, first, tick); err != nil {
			return err
		}
	}
	epoch := position.Epoch
	if position.Stream != "" {
		epoch++
	}
	f := firing{
		epoch: epoch, sequence: uint64(tick.Unix()), label: tick.UTC().Format("20060102T150405Z"), time: tick,
		data: fmt.Appendf(nil, `{"time":%q}`, tick.Format(time.RFC3339)),
	}
	b, err := t.begin(ctx, position, []firing{f})
	if err != nil {
		return err
	}
	if err := t.fire(ctx, b.version, t.evaluate(ctx, b.version.trigger, f), lastTry); err != nil {
		return err
	}
	position = b.position
	position.Stream, position.Sequence, position.Epoch, position.Time = "", 0, epoch, tick.UTC()
	_, err = t.setPosition(ctx, position)
	return err
}

// setAsideMissed tells of the ticks from first on that do not run, since a later one is due.
func (t *trigger) setAsideMissed(ctx context.Context, first, runs time.Time) error {
	return t.set.Store.SetAside(ctx, streams.Rejection{
		Time: events.TimeOf(first), Kind: "trigger", Graph: t.Graph, Trigger: t.Name,
		Reason: fmt.Sprintf("no fold service could run the ticks from %s until %s, and only that last one runs",
			first.Format(time.RFC3339), runs.Format(time.RFC3339)),
	})
}
