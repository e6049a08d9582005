package triggers

import (
	"context"
	"errors"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	maxBackoff = 5 * time.Second
	// faultTries is how often a message is tried whose failure is neither a refusal nor transient.
	faultTries = 3
	// threadsAtOnce is enough for their records to share an fsync.
	threadsAtOnce = 64
)

var errMoved = errors.New("another service has moved the trigger's position")

// openSource makes the trigger's consumer now if it can, since a stream may keep
// only what a consumer wants. If it cannot, reading tries again and says why.
func (t *trigger) openSource(ctx context.Context, deliverAll bool) (*streams.Source, error) {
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
	t.feed.ReadBatches(ctx, streams.BatchReader{
		Take:   func(from streams.Position, batch []streams.Message) bool { return t.take(ctx, from, batch) },
		Failed: func(err error) { t.warn("a consumer cannot be read for now", err) },
	})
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

// take acts on messages, and then moves the position past them. It reports whether it got past all of them.
func (t *trigger) take(ctx context.Context, position streams.Position, messages []streams.Message) bool {
	epoch := position.Epoch
	if !position.Time.IsZero() && (position.Stream != t.Stream || messages[0].Seq <= position.Sequence) {
		epoch++ // another source, or one that has been made anew
	}
	firings := make([]firing, len(messages))
	for at, m := range messages {
		firings[at] = firingOf(epoch, m)
	}
	var b batch
	begun := t.unlessMoved(ctx, func() (err error) {
		b, err = t.begin(ctx, position, firings)
		return err
	})
	if !begun || !t.fireAll(ctx, b.version, b.firings) {
		return false
	}
	position = b.position
	position.Stream, position.Epoch = t.Stream, epoch
	for _, f := range b.firings {
		position.Sequence = f.sequence
		if f.time.After(position.Time) {
			position.Time = f.time
		}
	}
	moved := t.unlessMoved(ctx, func() error {
		_, err := t.setPosition(ctx, position)
		return err
	})
	return moved && len(b.firings) == len(messages)
}

// unlessMoved is persist for a step that stores the position. It also reports false if
// another service has stored one first. The messages which that one does not cover are taken again.
func (t *trigger) unlessMoved(ctx context.Context, step func() error) (done bool) {
	t.persist(ctx, func(bool) error {
		err := step()
		done = err == nil
		if errors.Is(err, errMoved) {
			return nil
		}
		return err
	})
	return done
}

func firingOf(epoch int, m streams.Message) firing {
	label := strconv.FormatUint(m.Seq, 10)
	if epoch > 0 {
		label = strconv.Itoa(epoch) + "-" + label
	}
	return firing{
		epoch: epoch, sequence: m.Seq, label: label, time: m.Time, subject: m.Subject, data: m.Data, header: m.Header,
	}
}

// fireAll acts on each thread's messages in order, and on several threads at once.
func (t *trigger) fireAll(ctx context.Context, version *version, firings []firing) bool {
	var threads []string
	actions := map[string][]action{}
	for _, f := range firings {
		do := t.evaluate(ctx, version.trigger, f)
		if actions[do.thread] == nil {
			threads = append(threads, do.thread)
		}
		actions[do.thread] = append(actions[do.thread], do)
	}
	var group errgroup.Group
	group.SetLimit(threadsAtOnce)
	for _, thread := range threads {
		group.Go(func() error {
			for _, do := range actions[thread] {
				if !t.persist(ctx, func(lastTry bool) error { return t.fire(ctx, version, do, lastTry) }) {
					return ctx.Err()
				}
			}
			return nil
		})
	}
	return group.Wait() == nil
}

func (t *trigger) setPosition(ctx context.Context, p streams.Position) (streams.Position, error) {
	p, err := t.set.Store.SetPosition(ctx, t.Trigger, p)
	if errors.Is(err, streams.ErrConflict) {
		return p, errMoved
	}
	return p, err
}
