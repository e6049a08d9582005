package streams

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// window is the most requests in flight from one call. It is also the most
	// messages that a server takes in an atomic batch by default.
	window        = 1000
	idleMailboxes = 256
	headerStatus  = "Status"
)

// mailbox receives the replies of one call at a time. The connection's reader
// hands them straight to the caller, where the library's own requests pass
// through a further goroutine, cannot be pipelined, and do not notice a reconnect.
type mailbox struct {
	link    *link
	prefix  string
	first   string // the address of reply 0
	replies chan *nats.Msg
	sub     *nats.Subscription
	timer   *time.Timer
	session *session
}

func (l *link) mailbox(ctx context.Context) (*mailbox, error) {
	current, err := l.connected(ctx)
	if err != nil {
		return nil, err
	}
	var box *mailbox
	select {
	case box = <-l.mailboxes:
	default:
		box = &mailbox{link: l, prefix: l.conn.NewInbox() + ".", replies: make(chan *nats.Msg, window+1)}
		box.first = box.prefix + "0"
		if box.sub, err = l.conn.ChanSubscribe(box.prefix+"*", box.replies); err != nil {
			return nil, err
		}
		box.timer = time.NewTimer(l.attempt)
	}
	box.session = current
	return box, nil
}

// send publishes msg, and asks for its answer as reply number index.
func (b *mailbox) send(msg *nats.Msg, index int) error {
	if msg.Reply = b.first; index > 0 {
		msg.Reply = b.prefix + strconv.Itoa(index)
	}
	return b.link.publish(msg)
}

// publish reports a failure of the socket as an unknown outcome.
func (l *link) publish(msg *nats.Msg) error {
	err := l.conn.PublishMsg(msg)
	if err == nil || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject) || errors.Is(err, nats.ErrConnectionClosed) {
		return err
	}
	return errors.Join(errNoAnswer, err)
}

// receive waits for the next reply to a request on subject.
func (b *mailbox) receive(ctx context.Context, subject string) (*nats.Msg, error) {
	select {
	case reply := <-b.replies:
		return reply, nil
	default:
	}
	b.timer.Reset(b.link.attempt)
	select {
	case reply := <-b.replies:
		return reply, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-b.timer.C:
		return nil, b.link.silence(subject)
	case <-b.session.Done():
		if len(b.replies) > 0 {
			return <-b.replies, nil
		}
		return nil, errNoAnswer
	}
}

// release keeps the mailbox for another call, unless a reply may still come.
func (b *mailbox) release(drained bool) {
	b.timer.Stop()
	if drained && b.link.life.Err() == nil {
		select {
		case b.link.mailboxes <- b:
			return
		default:
		}
	}
	b.discard()
}

func (b *mailbox) discard() { _ = b.sub.Unsubscribe() } // fails only if the connection is closed

// exchange sends count requests back to back, at most a window of them, and
// passes each reply to answer. If it fails, some have had no answer.
func (l *link) exchange(ctx context.Context, count int, request func(int) *nats.Msg, answer func(int, *nats.Msg)) (err error) {
	box, err := l.mailbox(ctx)
	if err != nil {
		return err
	}
	defer func() { box.release(err == nil) }()
	var subject string
	for i := range count {
		msg := request(i)
		if err := box.send(msg, i); err != nil {
			return err
		}
		subject = msg.Subject
	}
	for range count {
		reply, err := box.receive(ctx, subject)
		if err != nil {
			return err
		}
		if i, err := strconv.Atoi(reply.Subject[len(box.prefix):]); err == nil && i >= 0 && i < count {
			answer(i, reply)
		}
	}
	return nil
}

// request is one attempt at one request.
func (l *link) request(ctx context.Context, subject string, body []byte) (*nats.Msg, error) {
	var reply *nats.Msg
	err := l.exchange(ctx, 1,
		func(int) *nats.Msg { return &nats.Msg{Subject: subject, Data: body} },
		func(_ int, msg *nats.Msg) { reply = msg })
	switch {
	case err != nil:
		return nil, err
	case reply == nil:
		return nil, errNoAnswer
	case noResponders(reply):
		return nil, nats.ErrNoResponders
	}
	return reply, nil
}

func noResponders(reply *nats.Msg) bool {
	return len(reply.Data) == 0 && reply.Header.Get(headerStatus) == "503"
}
