package link

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// Window is the most requests in flight from one call. It is also the most
	// messages that a server takes in an atomic batch by default.
	Window        = 1000
	idleMailboxes = 256
	// HeaderStatus marks a message of the server's own, unless a publisher has set it.
	HeaderStatus = "Status"
)

// Mailbox receives the replies of one call at a time. The library's own requests
// cannot be pipelined, and do not notice a reconnect.
//
// No address is used twice, since a request may be answered twice: by a cluster's
// leader, and by a server that has lost its peers.
type Mailbox struct {
	link    *Link
	prefix  string
	replies chan *nats.Msg
	discard func()
	timer   *time.Timer
	session *Session
	// The call's addresses are the prefix and a number, from first to below next.
	first, next uint64
}

// Mailbox waits for a connection. The caller releases what it returns.
func (l *Link) Mailbox(ctx context.Context) (*Mailbox, error) {
	current, err := l.Connected(ctx)
	if err != nil {
		return nil, err
	}
	if l.inbox.err != nil {
		return nil, l.inbox.err
	}
	var box *Mailbox
	select {
	case box = <-l.mailboxes:
	default:
		box = l.newMailbox()
		box.prefix, box.discard = l.inbox.open(box.replies)
	}
	box.session, box.first = current, box.next
	return box, nil
}

// DeliveryMailbox is [Link.Mailbox] for a pull from a consumer. It takes a subscription of
// its own, since what is delivered keeps its subject. The caller releases it as not drained.
func (l *Link) DeliveryMailbox(ctx context.Context) (*Mailbox, error) {
	current, err := l.Connected(ctx)
	if err != nil {
		return nil, err
	}
	box := l.newMailbox()
	box.session, box.prefix = current, l.Conn.NewInbox()+"."
	sub, err := l.Conn.ChanSubscribe(box.prefix+"*", box.replies)
	if err != nil {
		return nil, err
	}
	box.discard = func() { _ = sub.Unsubscribe() } // fails only if the connection is closed
	return box, nil
}

func (l *Link) newMailbox() *Mailbox {
	return &Mailbox{link: l, replies: make(chan *nats.Msg, Window+1), timer: time.NewTimer(l.Attempt)}
}

// Send publishes msg, and asks for its answer as reply number index.
func (b *Mailbox) Send(msg *nats.Msg, index int) error {
	number := b.first + uint64(index)
	msg.Reply, b.next = b.prefix+strconv.FormatUint(number, 10), max(b.next, number+1)
	return b.link.Send(msg)
}

// Send publishes a message, and reports a failure of the socket as an unknown outcome.
func (l *Link) Send(msg *nats.Msg) error {
	msg.Subject = l.inDomain(msg.Subject)
	err := l.Conn.PublishMsg(msg)
	if err == nil || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject) ||
		errors.Is(err, nats.ErrConnectionClosed) {
		return err
	}
	return errors.Join(ErrNoAnswer, err)
}

// Receive waits for the next reply to a request on subject.
func (b *Mailbox) Receive(ctx context.Context, subject string) (*nats.Msg, error) {
	for {
		reply, err := b.receiveAny(ctx, subject)
		if err != nil || b.indexOf(reply) >= 0 {
			return reply, err
		}
	}
}

// indexOf says which request a reply answers, or -1 if that is not this call's.
func (b *Mailbox) indexOf(reply *nats.Msg) int {
	digits, addressed := strings.CutPrefix(reply.Subject, b.prefix)
	if !addressed {
		return 0 // what a consumer delivers keeps its own subject
	}
	if number, err := strconv.ParseUint(digits, 10, 64); err == nil && b.first <= number && number < b.next {
		return int(number - b.first)
	}
	return -1
}

func (b *Mailbox) receiveAny(ctx context.Context, subject string) (*nats.Msg, error) {
	select {
	case reply := <-b.replies:
		return reply, nil
	default:
	}
	b.timer.Reset(b.link.Attempt)
	select {
	case reply := <-b.replies:
		return reply, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-b.timer.C:
		return nil, b.link.Silence(subject)
	case <-b.session.Done():
		if len(b.replies) > 0 {
			return <-b.replies, nil
		}
		return nil, ErrNoAnswer
	}
}

// Release keeps the mailbox for another call, unless a reply may still come.
func (b *Mailbox) Release(drained bool) {
	b.timer.Stop()
	if drained {
		select {
		case b.link.mailboxes <- b:
			return
		default:
		}
	}
	b.discard()
}

// Exchange sends count requests back to back, at most a window of them, and
// passes the first reply to each to answer. If it fails, some have had no answer.
func (l *Link) Exchange(
	ctx context.Context, count int, request func(int) *nats.Msg, answer func(int, *nats.Msg),
) (err error) {
	box, err := l.Mailbox(ctx)
	if err != nil {
		return err
	}
	defer func() { box.Release(err == nil) }()
	var subject string
	for i := range count {
		msg := request(i)
		if err := box.Send(msg, i); err != nil {
			return err
		}
		subject = msg.Subject
	}
	answered := make([]bool, count)
	for left := count; left > 0; {
		reply, err := box.Receive(ctx, subject)
		if err != nil {
			return err
		}
		if i := box.indexOf(reply); !answered[i] {
			answered[i], left = true, left-1
			answer(i, reply)
		}
	}
	return nil
}

// Request is one attempt at one request.
func (l *Link) Request(ctx context.Context, subject string, body []byte) (*nats.Msg, error) {
	return l.request(ctx, &nats.Msg{Subject: subject, Data: body})
}

func (l *Link) request(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	var reply *nats.Msg
	err := l.Exchange(ctx, 1,
		func(int) *nats.Msg { return msg },
		func(_ int, answer *nats.Msg) { reply = answer })
	switch {
	case err != nil:
		return nil, err
	case reply == nil:
		return nil, ErrNoAnswer
	case noResponders(reply):
		return nil, nats.ErrNoResponders
	}
	return reply, nil
}

func noResponders(reply *nats.Msg) bool {
	return len(reply.Data) == 0 && reply.Header.Get(HeaderStatus) == "503"
}
