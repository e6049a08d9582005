package memory

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

const (
	batchMessages = 4096
	batchBytes    = 2 << 20
	batchSilence  = time.Second
	// maxBatches bounds those that are read at once, since each takes a subscription.
	maxBatches = 4
)

// scan visits, in order, every message on a subject filter after a sequence,
// at least as far as end. Any replica may supply the bulk. Only the leader can
// say that there is no more, and it can supply all of them if no replica does.
func (l *log) scan(ctx context.Context, filter string, after, end uint64, visit func(*message) error) error {
	for after < end {
		first, err := l.next(ctx, filter, after)
		if err != nil || first == nil {
			return err
		}
		batch := []*message{first}
		if first.Seq < end {
			batch = append(batch, l.readBatch(ctx, filter, first.Seq)...)
		}
		for _, msg := range batch {
			if err := visit(msg); err != nil {
				return err
			}
			after = msg.Seq
		}
	}
	return nil
}

// readBatch returns some of the messages that follow a sequence, without gaps.
// A failure only makes the batch shorter.
func (l *log) readBatch(ctx context.Context, filter string, after uint64) (batch []*message) {
	select {
	case l.batches <- struct{}{}:
		defer func() { <-l.batches }()
	case <-ctx.Done():
		return nil
	}
	conn := l.store.Conn()
	request, err := events.Marshal(getRequest{NextFor: filter, Seq: after + 1, Batch: batchMessages, MaxBytes: batchBytes})
	if err != nil {
		return nil
	}
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil
	}
	defer func() { _ = replies.Unsubscribe() }()
	if conn.PublishRequest(l.store.APIPrefix()+"DIRECT.GET."+l.name, replies.Subject, request) != nil {
		return nil
	}
	for previous := uint64(0); ctx.Err() == nil; {
		reply, err := replies.NextMsg(batchSilence)
		if err != nil {
			break
		}
		// The message that ends a batch has no sequence. A mirror may answer too, and lack messages.
		seq := headerNumber(reply, jetstream.SequenceHeader)
		if seq == 0 || headerNumber(reply, jetstream.LastSequenceHeader) != previous || reply.Header.Get(jetstream.StreamHeader) != l.name {
			break
		}
		batch, previous = append(batch, &message{Seq: seq, Data: reply.Data}), seq
	}
	return batch
}

func headerNumber(msg *nats.Msg, name string) uint64 {
	n, _ := strconv.ParseUint(msg.Header.Get(name), 10, 64)
	return n
}
