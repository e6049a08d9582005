package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// After a server has come back, its other clients need this long to return too.
const (
	embeddedRejoin = 250 * time.Millisecond
	serverRejoin   = 2 * time.Second
)

// Attend answers what is asked of a runner, each request on its own goroutine.
func (s *Store) Attend(runner string, answer func(request []byte) []byte) (stop func(), err error) {
	stop, err = s.subscribe(s.names.runner(token(runner)), func(msg *nats.Msg) {
		go func() { _ = msg.Respond(answer(msg.Data)) }() // the asker tries again, or gives up
	})
	if err == nil && s.Conn().IsConnected() {
		_ = s.Conn().FlushTimeout(s.link.attempt) // after a break, the reconnect subscribes
	}
	return stop, err
}

// Ask sends a request to a runner, and again if the connection breaks. It fails
// with [ErrNoRunner] if nobody attends, and with [context.DeadlineExceeded] if
// the runner does not answer within a few seconds.
func (s *Store) Ask(ctx context.Context, runner string, request []byte) (answer []byte, err error) {
	silent := errors.New("silent")
	err = s.link.retry(ctx, func() error {
		session, err := s.link.connected(ctx)
		if err != nil {
			return err
		}
		reply, err := s.link.request(ctx, s.names.runner(token(runner)), request)
		switch {
		case err == nil:
			answer = reply.Data
		case errors.Is(err, nats.ErrNoResponders) && !s.othersMayRejoin(session):
			return ErrNoRunner
		case errors.Is(err, errNoAnswer) && session.Err() == nil && s.Conn().IsConnected():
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
func (s *Store) othersMayRejoin(current *session) bool {
	if s.embedded != nil {
		return time.Since(current.began) < embeddedRejoin
	}
	return current.reconnects > 0 && time.Since(current.began) < serverRejoin
}
