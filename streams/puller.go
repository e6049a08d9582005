package streams

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// puller is one call of [Feed.Read].
type puller struct {
	*Feed
	FeedReader
	link     *link.Link
	inbox    string
	arrivals chan *nats.Msg
	pulls    int
	behind   int // how many messages may wait behind the last one
	streak   int // how many have come since a pull had to wait
}

func (p *puller) recreate(ctx context.Context) error {
	missing, err := p.ensure(ctx)
	if missing && err == nil && p.Remade != nil {
		p.Remade()
	}
	return err
}

// next takes some messages. An error means that the consumer may be gone.
//
// A group is one message, and then those that wait behind it. A pull with no_wait would do that
// at once, but the server refuses it for as long as a reader that lacks the pin has a pull open.
func (p *puller) next(ctx context.Context) error {
	most := min(pullBatch, cmp.Or(p.maxBatch, pullBatch))
	if !p.grouped {
		return p.pull(ctx, most)
	}
	asked := time.Now()
	p.behind = 0
	if err := p.pull(ctx, 1); err != nil {
		return err
	}
	if time.Since(asked) >= p.gather {
		p.streak = 0
	}
	rest := min(p.behind, most-1)
	if rest > 0 {
		if err := p.pull(ctx, rest); err != nil {
			return err
		}
	}
	p.streak += 1 + rest
	if p.streak > promptMessages && rest < most-1 {
		clock.Sleep(ctx, p.gather)
	}
	return nil
}

// pull ends when it has a batch of messages, or its time is up.
func (p *puller) pull(ctx context.Context, batch int) error {
	session, err := p.link.Connected(ctx)
	if err != nil {
		return err
	}
	p.pulls++
	reply := p.inbox + "." + strconv.Itoa(p.pulls)
	if err := p.link.Conn.PublishRequest(p.api("MSG.NEXT"), reply, p.request(batch)); err != nil {
		return err
	}
	silence := time.NewTimer(2 * pullExpiry)
	defer silence.Stop()
	for left := batch; left > 0; {
		select {
		case msg := <-p.arrivals:
			if msg.Reply != "" {
				left--
				p.deliver(msg)
			} else if msg.Subject == reply {
				return p.ended(msg)
			}
		case <-silence.C:
			return link.ErrNoAnswer
		case <-session.Done():
			return link.ErrNoAnswer
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (p *puller) request(batch int) []byte {
	request := struct {
		Batch    int    `json:"batch"`
		MaxBytes int64  `json:"max_bytes"`
		Expires  int64  `json:"expires"`
		Group    string `json:"group,omitzero"`
		Pin      string `json:"id,omitzero"`
	}{Batch: batch, Expires: int64(pullExpiry), Pin: p.pin}
	request.MaxBytes = max(pullBytes, 2*p.link.Conn.MaxPayload())
	if p.pinned {
		request.Group = pinGroup
	}
	return link.Encode(request)
}

// ended reads the status that closes a pull.
func (p *puller) ended(status *nats.Msg) error {
	switch code, why := status.Header.Get(link.HeaderStatus), status.Header.Get("Description"); {
	case code == "423":
		p.pin = ""
	case code != "408" && why != "Batch Completed" && why != "Message Size Exceeds MaxBytes":
		return fmt.Errorf("a pull was answered with %s %s", code, why)
	}
	return nil
}

func (p *puller) deliver(msg *nats.Msg) {
	meta, err := msg.Metadata()
	if err != nil {
		return
	}
	if pins := msg.Header[headerPin]; p.pinned && len(pins) > 0 {
		p.pin = pins[len(pins)-1] // the server's follows any that the message has
	}
	p.behind = int(min(meta.NumPending, pullBatch))
	if meta.NumDelivered > 1 { // the server does not count the others that come again
		p.behind = pullBatch
	}
	p.Take(Delivery{
		Subject: msg.Subject, Seq: meta.Sequence.Stream, Header: msg.Header,
		Time: meta.Timestamp, Again: meta.NumDelivered > 1,
		Key:       p.store.names.ThreadOf(msg.Subject),
		IsRecord:  !p.store.names.IsWrite(msg.Subject) && !layout.IsStaged(msg.Header),
		IsPointer: layout.IsPointer(msg.Header),
		conn:      p.link.Conn, reply: msg.Reply, nth: meta.Sequence.Consumer,
	}, msg.Data)
}

func (p *puller) returnUnread(sub *nats.Subscription) {
	_ = sub.Unsubscribe() // fails only if it has ended already
	for len(p.arrivals) > 0 {
		if msg := <-p.arrivals; msg.Reply != "" {
			Delivery{conn: p.link.Conn, reply: msg.Reply}.Return()
		}
	}
}
