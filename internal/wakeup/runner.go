package wakeup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
)

// After a server has come back, its other clients need this long to return too.
const (
	embeddedRejoin = 250 * time.Millisecond
	serverRejoin   = 2 * time.Second
)

// ErrNoRunner means that no process attends as that runner.
var ErrNoRunner = errors.New("the runner is gone")

// Attend answers what is asked of a runner until stop is called, each request on its own goroutine.
func (c *Client) Attend(runner string, answer func(request []byte) []byte) (stop func(), err error) {
	sub, err := c.link.Conn.Subscribe(c.names.Runner(layout.Token(runner)), func(msg *nats.Msg) {
		go func() { _ = msg.Respond(answer(msg.Data)) }() // the asker tries again, or gives up
	})
	if err != nil {
		return nil, link.Explain(err)
	}
	if c.link.Conn.IsConnected() {
		_ = c.link.Conn.FlushTimeout(c.link.Attempt) // after a break, the reconnect subscribes
	}
	return func() { _ = sub.Unsubscribe() }, nil // fails only if it has ended already
}

// Ask sends a request to a runner, and again if the connection breaks. It fails
// with [ErrNoRunner] if nobody attends, and with [context.DeadlineExceeded] if
// the runner does not answer within a few seconds.
func (c *Client) Ask(ctx context.Context, runner string, request []byte) (answer []byte, err error) {
	silent := errors.New("silent")
	err = c.link.Retry(ctx, func() error {
		session, err := c.link.Connected(ctx)
		if err != nil {
			return err
		}
		reply, err := c.link.Request(ctx, c.names.Runner(layout.Token(runner)), request)
		switch {
		case err == nil:
			answer = reply.Data
		case errors.Is(err, nats.ErrNoResponders) && !c.othersMayRejoin(session):
			return ErrNoRunner
		case errors.Is(err, link.ErrNoAnswer) && session.Err() == nil && c.link.Conn.IsConnected():
			return silent
		}
		return err
	})
	if errors.Is(err, silent) {
		err = context.DeadlineExceeded
	}
	if err != nil {
		return nil, fmt.Errorf("ask the runner %s: %w", runner, err)
	}
	return answer, nil
}

// othersMayRejoin keeps a live runner from being taken for dead just after a
// restart. An embedded server may be new even to a process that has just opened it.
func (c *Client) othersMayRejoin(current *link.Session) bool {
	if c.shape.Embedded {
		return time.Since(current.Began) < embeddedRejoin
	}
	return current.Reconnects > 0 && time.Since(current.Began) < serverRejoin
}
