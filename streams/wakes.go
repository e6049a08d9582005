package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	headerSchedule       = "Nats-Schedule"
	headerScheduleTarget = "Nats-Schedule-Target"
)

// latestTimer is within the server's reach, which counts nanoseconds in 64 bits.
var latestTimer = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *Store) createWakes(ctx context.Context) error {
	return s.shape().EnsureDerived(ctx, s.link, jetstream.StreamConfig{
		Name: s.names.WakeStream(), Description: "foldgraph: timers and wake-ups (derived)",
		Subjects:  []string{s.names.Timer("*"), s.names.Wake("*", "*")},
		Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1, AllowMsgSchedules: true, AllowRollup: true,
	}, layout.ShareOfWakes)
}

// WakeAt sets a thread's one timer, or with the zero time clears it. When it
// is due, the thread comes on the feed [Store.Timers].
func (s *Store) WakeAt(ctx context.Context, key events.Key, at time.Time) error {
	if at.IsZero() {
		return link.UnlessNoStream(s.link.Purge(ctx, s.names.WakeStream(), s.names.Timer(key), link.Everything))
	}
	if at.After(latestTimer) {
		at = latestTimer
	}
	timer := &nats.Msg{Subject: s.names.Timer(key), Data: []byte(key), Header: nats.Header{
		headerSchedule:       {"@at " + at.UTC().Format(time.RFC3339Nano)},
		headerScheduleTarget: {s.names.Wake(layout.AnyVersion, key)},
	}}
	if _, err := s.link.Put(ctx, timer, s.createWakes); err != nil {
		return fmt.Errorf("set a timer: %w", err)
	}
	return nil
}

// WakeFor puts a thread on the feed [Store.Wakes], for a process that has a
// definition's Go code. A thread is queued there at most once.
func (s *Store) WakeFor(ctx context.Context, version string, key events.Key) error {
	wake := &nats.Msg{Subject: s.names.Wake(layout.Token(version), key), Data: []byte(key)}
	if _, err := s.link.Put(ctx, wake, s.createWakes); err != nil {
		return fmt.Errorf("queue a wake-up: %w", err)
	}
	return nil
}

// Timers returns the feed of the threads whose timers are due. Its readers share it.
func (s *Store) Timers() *Feed { return s.wakeFeed("timers", layout.AnyVersion, 0) }

// Wakes returns the feed of the threads that need a definition's Go code. Its readers share it.
func (s *Store) Wakes(version string) *Feed {
	token := layout.Token(version)
	return s.wakeFeed("code-"+token, token, 24*time.Hour)
}

func (s *Store) wakeFeed(name, version string, expiry time.Duration) *Feed {
	configure := func(ctx context.Context) (jetstream.ConsumerConfig, error) {
		return jetstream.ConsumerConfig{
			FilterSubject: s.names.Wake(version, "*"), MaxAckPending: maxHeld, InactiveThreshold: expiry,
		}, s.createWakes(ctx)
	}
	return &Feed{store: s, stream: s.names.WakeStream(), name: name, configure: configure}
}
