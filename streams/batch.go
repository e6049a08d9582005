package streams

import (
	"context"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/streams/internal/embedded"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	headerBatchID     = "Nats-Batch-Id"
	headerBatchSeq    = "Nats-Batch-Sequence"
	headerBatchCommit = "Nats-Batch-Commit"
)

// batch is one attempt to store messages together, at adjacent sequences and
// with one fsync. The server stages them as they are added.
type batch struct {
	link     *link.Link
	box      *link.Mailbox
	messages []*outgoing // the last is held back, since it must say that it is the last
	err      error

	msg          nats.Msg
	id, position []string
}

// batchID is short, since it is stored with every message of its batch.
func (s *Store) batchID() string {
	return s.batchPrefix + strconv.FormatUint(s.batches.Add(1), 36)
}

// maxBatch is the most messages that the server takes in a batch.
func (s *Store) maxBatch() int {
	if s.embedded != nil {
		return embedded.MaxBatch
	}
	return link.Window
}

// newBatch returns a batch that must get a message, and then be committed.
func (s *Store) newBatch(ctx context.Context, id string) *batch {
	b := &batch{link: s.link, msg: nats.Msg{Header: make(nats.Header, 6)}, id: []string{id}, position: []string{""}}
	b.box, b.err = s.link.Mailbox(ctx)
	return b
}

func (b *batch) add(messages ...*outgoing) {
	for _, m := range messages {
		if len(b.messages) > 0 && b.err == nil {
			b.err = b.link.Send(b.last()) // if the server refuses it, it refuses the commit too
		}
		b.messages = append(b.messages, m)
	}
}

func (b *batch) last() *nats.Msg {
	m := b.messages[len(b.messages)-1]
	clear(b.msg.Header)
	maps.Copy(b.msg.Header, m.header)
	b.position[0] = strconv.Itoa(len(b.messages))
	b.msg.Header[headerBatchID], b.msg.Header[headerBatchSeq] = b.id, b.position
	b.msg.Subject, b.msg.Data = m.subject, m.data
	return &b.msg
}

// commit sets the messages' sequences, and not their errors.
func (b *batch) commit(ctx context.Context) error {
	if b.box == nil {
		return b.err
	}
	var reply *nats.Msg
	if msg := b.last(); b.err == nil {
		msg.Header[headerBatchCommit] = []string{"1"}
		b.err = b.box.Send(msg, 0)
		if b.err == nil {
			reply, b.err = b.box.Receive(ctx, msg.Subject)
		}
	}
	b.box.Release(reply != nil)
	if b.err != nil {
		return b.err
	}
	last, err := link.ParseAck(reply)
	if err == nil {
		placeBatch(b.messages, last-uint64(len(b.messages)-1))
	}
	return err
}

func placeBatch(messages []*outgoing, first uint64) {
	for i, m := range messages {
		m.seq, m.err = first+uint64(i), nil
	}
}

// sendAtomic makes one attempt at a batch whose messages are all at hand.
func (s *Store) sendAtomic(ctx context.Context, id string, messages []*outgoing) error {
	b := s.newBatch(ctx, id)
	b.add(messages...)
	return b.commit(ctx)
}
