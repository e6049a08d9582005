// Package wakeup reaches whoever runs a thread, or will: a live runner at once, any
// fold service at a set time, or a process that has a graph's Go code.
package wakeup

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
)

const (
	headerSchedule       = "Nats-Schedule"
	headerScheduleTarget = "Nats-Schedule-Target"
)

// Client sends the timers, wake-ups and questions of one store. It is safe for concurrent use.
type Client struct {
	link  *link.Link
	names layout.Names
	shape layout.Shape
}

// New makes no request.
func New(server *link.Link, names layout.Names, shape layout.Shape) *Client {
	return &Client{link: server, names: names, shape: shape}
}

// EnsureStream makes sure that the stream of timers and wake-ups exists.
func (c *Client) EnsureStream(ctx context.Context) error {
	return c.shape.EnsureDerived(ctx, c.link, jetstream.StreamConfig{
		Name: c.names.WakeStream(), Description: "foldgraph: timers and wake-ups (derived)",
		Subjects:  []string{c.names.Timer("*"), c.names.Wake("*", "*")},
		Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1, AllowMsgSchedules: true, AllowRollup: true,
	}, layout.ShareOfWakes)
}

// WakeAt sets a thread's one timer, or with the zero time clears it. When it
// is due, the thread's key is queued on fg.wake.any.<key>.
func (c *Client) WakeAt(ctx context.Context, key events.Key, at time.Time) error {
	if at.IsZero() {
		return link.UnlessNoStream(c.link.Purge(ctx, c.names.WakeStream(), c.names.Timer(key), link.Everything))
	}
	if latest := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC); at.After(latest) {
		at = latest // the server counts nanoseconds in 64 bits
	}
	timer := &nats.Msg{Subject: c.names.Timer(key), Data: []byte(key), Header: nats.Header{
		headerSchedule:       {"@at " + at.UTC().Format(time.RFC3339Nano)},
		headerScheduleTarget: {c.names.Wake(layout.AnyVersion, key)},
	}}
	if _, err := c.link.Put(ctx, timer, c.EnsureStream); err != nil {
		return fmt.Errorf("set a timer: %w", err)
	}
	return nil
}

// WakeFor queues a thread's key on fg.wake.<version>.<key>, for a process that
// has that definition's Go code. A thread is queued there at most once.
func (c *Client) WakeFor(ctx context.Context, version string, key events.Key) error {
	wake := &nats.Msg{Subject: c.names.Wake(layout.Token(version), key), Data: []byte(key)}
	if _, err := c.link.Put(ctx, wake, c.EnsureStream); err != nil {
		return fmt.Errorf("queue a wake-up: %w", err)
	}
	return nil
}
