package streams

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	apiConsumerCreate = "$JS.API.CONSUMER.CREATE."
	apiConsumerDelete = "$JS.API.CONSUMER.DELETE."
	apiConsumerNext   = "$JS.API.CONSUMER.MSG.NEXT."
)

// pulledPage is directPage by way of a consumer that lives in memory for one
// page. A long page costs the server half as much that way, but needs a
// permission that an auditor lacks, so only the embedded server is asked so.
func (s *Store) pulledPage(ctx context.Context, stream string, which selector) ([]message, error) {
	name := "read_" + s.batchID()
	consumer := stream + "." + name
	reply, err := s.link.request(ctx, apiConsumerCreate+consumer, encode(struct {
		Stream string                   `json:"stream_name"`
		Config jetstream.ConsumerConfig `json:"config"`
	}{stream, jetstream.ConsumerConfig{
		Name: name, FilterSubject: which.Next, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: which.Seq,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: s.link.attempt,
	}}))
	if err == nil {
		_, err = parseAnswer(reply)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = s.Conn().Publish(apiConsumerDelete+consumer, nil) }() // or it expires
	return s.pull(ctx, consumer, which)
}

func (s *Store) pull(ctx context.Context, consumer string, which selector) ([]message, error) {
	box, err := s.link.mailbox(ctx)
	if err != nil {
		return nil, err
	}
	defer box.release(false) // a status may follow the last message
	request := &nats.Msg{Subject: apiConsumerNext + consumer, Data: encode(struct {
		Batch    int  `json:"batch"`
		MaxBytes int  `json:"max_bytes"`
		NoWait   bool `json:"no_wait"`
	}{which.Batch, which.MaxBytes, true})}
	if err := box.send(request, 0); err != nil {
		return nil, err
	}
	page := make([]message, 0, which.Batch)
	for len(page) < which.Batch {
		msg, err := box.receive(ctx, request.Subject)
		if err != nil || msg.Reply == "" { // a status, which ends the page
			return page, err
		}
		place, err := msg.Metadata()
		if err != nil {
			return page, err
		}
		page = append(page, message{subject: msg.Subject, seq: place.Sequence.Stream, time: place.Timestamp, header: msg.Header, data: msg.Data})
		if place.NumPending == 0 {
			break
		}
	}
	return page, nil
}
