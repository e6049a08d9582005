package streams

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	apiConsumerCreate = "$JS.API.CONSUMER.CREATE."
	apiConsumerDelete = "$JS.API.CONSUMER.DELETE."
	apiConsumerNext   = "$JS.API.CONSUMER.MSG.NEXT."
	// firstPull is small, so that the reader soon has work and little is fetched
	// for one who stops early. Later pages grow with what has been read.
	firstPull = 4 * smallPage
)

// pager reads a long scan's pages through a consumer that lives in memory. That
// costs the server half as much as direct gets, but needs a permission that an
// auditor lacks, so only the embedded server is asked so.
type pager struct {
	*Store
	consumer  string // with its stream
	delivered uint64
	keep      func() bool // stops the consumer's deletion at the end of the scan
}

// newPager starts at which. The consumer goes when ctx ends, or else expires.
func (s *Store) newPager(ctx context.Context, stream string, which link.Selector) (*pager, error) {
	name := "read_" + s.batchID()
	p := &pager{Store: s, consumer: stream + "." + name}
	p.keep = context.AfterFunc(ctx, p.delete)
	reply, err := s.link.Request(ctx, apiConsumerCreate+p.consumer, link.Encode(struct {
		Stream string                   `json:"stream_name"`
		Config jetstream.ConsumerConfig `json:"config"`
	}{stream, jetstream.ConsumerConfig{
		Name: name, FilterSubject: which.Next,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: which.Seq,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: s.link.Attempt,
	}}))
	if err == nil {
		err = link.RefusalIn(reply)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *pager) delete() { _ = p.Conn().Publish(apiConsumerDelete+p.consumer, nil) }

func (p *pager) close() {
	if p.keep() {
		p.delete()
	}
}

// page returns up to most of the next messages. It stops at any that does not
// follow the last, so a page that is empty means that the pager is of no more use.
func (p *pager) page(ctx context.Context, most int) []link.Message {
	box, err := p.link.DeliveryMailbox(ctx)
	if err != nil {
		return nil
	}
	defer box.Release(false) // a status may follow the last message
	batch := min(most, max(firstPull, int(p.delivered/4)))
	request := &nats.Msg{Subject: apiConsumerNext + p.consumer, Data: link.Encode(struct {
		Batch    int  `json:"batch"`
		MaxBytes int  `json:"max_bytes"`
		NoWait   bool `json:"no_wait"`
	}{batch, pageBytes, true})}
	if box.Send(request, 0) != nil {
		return nil
	}
	page := make([]link.Message, 0, batch)
	for len(page) < batch {
		msg, err := box.Receive(ctx, request.Subject)
		if err != nil || msg.Reply == "" { // a status, which ends the page
			break
		}
		place, err := msg.Metadata()
		if err != nil || place.Sequence.Consumer != p.delivered+1 {
			break
		}
		p.delivered++
		page = append(page, link.Message{
			Subject: msg.Subject, Seq: place.Sequence.Stream, Time: place.Timestamp, Header: msg.Header, Data: msg.Data,
		})
		if place.NumPending == 0 {
			break
		}
	}
	return page
}
