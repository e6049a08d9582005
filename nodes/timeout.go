package nodes

import (
	"context"
	"errors"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

var errTimeout = errors.New("the task's time is up")

// taskClock is a timeout that can stand still. A nil one never runs out.
type taskClock struct {
	timer  *time.Timer
	ends   time.Time
	left   time.Duration // while it stands still
	paused bool
}

// startClock returns a context that ends with errTimeout once the clock has run for limit.
func startClock(ctx context.Context, limit time.Duration) (_ context.Context, _ *taskClock, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &taskClock{timer: time.AfterFunc(limit, func() { cancel(errTimeout) }), ends: time.Now().Add(limit)}
	return ctx, c, func() {
		c.timer.Stop()
		cancel(nil)
	}
}

func (c *taskClock) pause() {
	if c != nil {
		c.paused, c.left = c.timer.Stop(), time.Until(c.ends)
	}
}

func (c *taskClock) resume() {
	if c != nil && c.paused {
		c.paused, c.ends = false, time.Now().Add(c.left)
		c.timer.Reset(c.left)
	}
}

func timedOut(node *graph.Node, limit time.Duration) *events.Error {
	if node.Timeout == 0 {
		return events.Errorf(events.Timeout,
			"no answer within the default timeout of %v; set timeout on the node to wait longer", limit)
	}
	return events.Errorf(events.Timeout, "the task ran past its timeout of %v", limit)
}
