package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	// After a server has come back, its other clients need this long to return too.
	embeddedRejoin = 250 * time.Millisecond
	serverRejoin   = 2 * time.Second

	serviceTimeout = 2 * time.Second
)

// ErrNoRunner means that no process answers as that runner.
var ErrNoRunner = errors.New("the runner is gone")

// ServePings answers what [Store.Ask] sends to a runner, each request on its own goroutine, until stop is called.
func (s *Store) ServePings(runner string, answer func(request []byte) []byte) (stop func(), err error) {
	_, stop, err = s.subscribe(s.names.Runner(layout.Token(runner)), "", func(msg *nats.Msg) {
		go func() { _ = msg.Respond(answer(msg.Data)) }() // the asker tries again, or gives up
	})
	if err == nil && s.link.Conn.IsConnected() {
		_ = s.link.Conn.FlushTimeout(s.link.Attempt) // after a break, the reconnect subscribes
	}
	return stop, err
}

// Ask sends a request to a runner, and again if the connection breaks. It fails
// with [ErrNoRunner] if nobody listens, and with [context.DeadlineExceeded] if
// the runner does not answer within a few seconds.
func (s *Store) Ask(ctx context.Context, runner string, request []byte) (answer []byte, err error) {
	silent := errors.New("silent") // which is not retried, unlike a timeout
	err = s.link.Retry(ctx, func() error {
		session, err := s.link.Connected(ctx)
		if err != nil {
			return err
		}
		reply, err := s.link.Request(ctx, s.names.Runner(layout.Token(runner)), request)
		switch {
		case err == nil:
			answer = reply.Data
		case errors.Is(err, nats.ErrNoResponders) && !s.othersMayRejoin(session):
			return ErrNoRunner
		case errors.Is(err, link.ErrNoAnswer) && session.Err() == nil && s.link.Conn.IsConnected():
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
func (s *Store) othersMayRejoin(current *link.Session) bool {
	if s.embedded != nil {
		return time.Since(current.Began) < embeddedRejoin
	}
	return current.Reconnects > 0 && time.Since(current.Began) < serverRejoin
}

// JoinServices makes this process count as a fold service, and passes it every
// [Store.Heartbeat], its own too, until leave is called.
func (s *Store) JoinServices(id string, onHeartbeat func(data []byte)) (leave func(), err error) {
	_, leave, err = s.subscribe(s.names.Services(), "", func(msg *nats.Msg) {
		if msg.Reply != "" {
			_ = msg.Respond([]byte(id)) // the asker gives up by itself
			return
		}
		onHeartbeat(msg.Data)
	})
	return leave, err
}

// Heartbeat sends a message to every fold service. It may be lost.
func (s *Store) Heartbeat(data []byte) {
	if s.link.Conn.IsConnected() {
		_ = s.link.Conn.Publish(s.names.Services(), data)
	}
}

// ServiceIsUp reports whether any fold service answers.
func (s *Store) ServiceIsUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, serviceTimeout)
	defer cancel()
	_, err := s.link.Conn.RequestWithContext(ctx, s.names.Services(), nil)
	return err == nil
}

// Flush returns once the server knows of every subscription on the store's connection.
func (s *Store) Flush(ctx context.Context) error { return s.link.Do(ctx, s.link.Conn.FlushWithContext) }

// Reconnects counts the times that the connection has come back.
func (s *Store) Reconnects() uint64 { return s.link.Conn.Stats().Reconnects }
