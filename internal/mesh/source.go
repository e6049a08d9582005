package mesh

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/traceparent"
	"github.com/foldgraph/foldgraph/streams"
)

// clockSkew is how far a message's time may lie before that of the one it follows.
const clockSkew = time.Minute

// openSource makes the trigger's consumer now if it can, since a stream may keep
// only what a consumer wants. If it cannot, reading tries again and says why.
func (t *trigger) openSource(ctx context.Context, deliverAll bool) (*feed.Feed, error) {
	position, err := t.position(ctx)
	if outage(err) {
		return nil, err
	}
	var since time.Time
	// A trigger that comes back, as after a rollback, goes on where it was.
	if !deliverAll && (position.Stream != t.stream || position.Time.After(t.since)) {
		since = t.since
	} else if !deliverAll {
		since = position.Time
	}
	// The subject is in the name, so that another filter is another consumer.
	identity := events.KeyOf(fmt.Sprintf("%q %q %q", t.graph, t.name, t.subject))
	name := fmt.Sprintf("%s-%.40s-%.40s-%.8s", t.store.Namespace(), layout.Token(t.graph), layout.Token(t.name), identity)
	source := feed.New(t.link, t.stream, name, func(ctx context.Context) (jetstream.ConsumerConfig, error) { return t.consumer(ctx, since) })
	if _, err := source.Ensure(ctx); outage(err) {
		return nil, err
	}
	return source, nil
}

// consumer describes one that delivers a message at a time among all services, and
// none from before since, unless the stream is a work queue. When it is made again
// it starts a little before the trigger's position.
func (t *trigger) consumer(ctx context.Context, since time.Time) (jetstream.ConsumerConfig, error) {
	config := jetstream.ConsumerConfig{Description: "foldgraph: a trigger (derived)", FilterSubject: t.subject, MaxAckPending: 1}
	info, err := t.link.FindStream(ctx, jetstream.StreamConfig{Name: t.stream}, false)
	if link.IsNoStream(err) {
		return config, fmt.Errorf("%w; the trigger %q of %q waits until the stream is created", streams.ErrNotFound, t.name, t.graph)
	}
	if err != nil {
		return config, err
	}
	position, err := t.position(ctx)
	if position.Stream == t.stream && position.Time.Add(-clockSkew).After(since) {
		since = position.Time.Add(-clockSkew)
	}
	if !since.IsZero() && info.Config.Retention != jetstream.WorkQueuePolicy {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
	}
	return config, err
}

func (t *trigger) read(ctx context.Context) {
	t.feed.Read(ctx, feed.Reader{Failed: t.feedFailed, Take: func(d feed.Delivery, data []byte) {
		held := t.hold(d, 1)
		if t.persist(ctx, func(lastTry bool) error { return t.take(ctx, d, data, lastTry) }) {
			t.holds.Release(held)
		} else {
			t.holds.Forget(held)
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
		case errors.Is(err, errMoved):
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
func (t *trigger) take(ctx context.Context, d feed.Delivery, data []byte, lastTry bool) error {
	position, err := t.position(ctx)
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
	ctx = traceparent.Into(ctx, traceparent.InHeaders(d.Header))
	err = t.fire(ctx, firing{epoch: position.Epoch, sequence: d.Seq, label: label, time: d.Time, subject: d.Subject, data: data}, lastTry)
	if err != nil {
		return err
	}
	position.Stream, position.Sequence = t.stream, d.Seq
	if d.Time.After(position.Time) {
		position.Time = d.Time
	}
	return t.setPosition(ctx, position)
}
