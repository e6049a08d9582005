package link

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// inbox is the one subscription on which all of a link's mailboxes get their replies,
// since an account may allow a connection only a few.
type inbox struct {
	prefix    string
	sub       *nats.Subscription
	err       error // why there is no subscription
	opened    atomic.Uint64
	mailboxes sync.Map // the channel of each, by its name
}

func newInbox(conn *nats.Conn) *inbox {
	in := &inbox{prefix: conn.NewInbox() + "."}
	in.sub, in.err = conn.Subscribe(in.prefix+"*.*", in.deliver)
	if in.err == nil {
		in.err = in.sub.SetPendingLimits(-1, -1) // the callers bound what they ask for
	}
	return in
}

func (in *inbox) deliver(reply *nats.Msg) {
	name, _, _ := strings.Cut(strings.TrimPrefix(reply.Subject, in.prefix), ".")
	replies, open := in.mailboxes.Load(name)
	if !open {
		return
	}
	select {
	case replies.(chan *nats.Msg) <- reply:
	default: // more than was asked for
	}
}

// open passes on the replies that come to prefix and one more token, until end is called.
func (in *inbox) open(replies chan *nats.Msg) (prefix string, end func()) {
	name := strconv.FormatUint(in.opened.Add(1), 36)
	in.mailboxes.Store(name, replies)
	return in.prefix + name + ".", func() { in.mailboxes.Delete(name) }
}

func (in *inbox) close() { _ = in.sub.Unsubscribe() } // fails only if the connection is closed
