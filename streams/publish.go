package streams

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// windowBytes bounds what one call has in flight.
const windowBytes = 8 << 20

// outgoing is a message to store, and what has become of it.
type outgoing struct {
	subject string
	header  nats.Header
	data    []byte
	copied  bool // it is an event of a fork or an import
	async   bool // its stream does not sync, and so takes no batches

	seq uint64 // set once it is stored
	err error  // why the last attempt failed
}

// settled reports whether sending the message again would change nothing.
func (o *outgoing) settled() bool { return o.seq != 0 || o.err != nil && !link.Retriable(o.err) }

func (o *outgoing) set(name, value string) {
	if o.header == nil {
		o.header = make(nats.Header, 2)
	}
	o.header[name] = []string{value}
}

// expect makes the message a compare-and-set on its subject.
func (o *outgoing) expect(seq uint64) {
	o.set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(seq, 10))
}

// windowOf returns as many of the first messages as fit one batch.
func (s *Store) windowOf(messages []*outgoing) []*outgoing {
	size := 0
	for i, m := range messages {
		if size += len(m.data); i == s.maxBatch() || i > 0 && size > windowBytes {
			return messages[:i]
		}
	}
	return messages
}

// sendEach makes one attempt to store messages, each by itself.
func (s *Store) sendEach(ctx context.Context, messages []*outgoing) {
	for _, m := range messages {
		m.err = nil
	}
	var err error
	for part := range slices.Chunk(messages, link.Window) {
		err = s.link.Exchange(ctx, len(part),
			func(i int) *nats.Msg {
				return &nats.Msg{Subject: part[i].subject, Header: part[i].header, Data: part[i].data}
			},
			func(i int, reply *nats.Msg) { part[i].seq, part[i].err = link.ParseAck(reply) })
		if err != nil {
			break
		}
	}
	if ctx.Err() != nil {
		err = link.ErrNoAnswer // the caller reports that; to others, the outcome is unknown
	}
	for _, m := range messages {
		if m.seq == 0 && m.err == nil {
			m.err = cmp.Or(err, link.ErrNoAnswer)
		}
	}
}

// sendWindow makes one attempt to store a window of messages that do not depend
// on each other, as a batch if that pays.
func (s *Store) sendWindow(ctx context.Context, messages []*outgoing) {
	if len(messages) > 0 && messages[0].async {
		s.sendEach(ctx, messages)
		return
	}
	if s.pacer.wantsBatch(len(messages)) {
		start := time.Now()
		err := s.sendAtomic(ctx, s.batchID(), messages)
		if err == nil {
			s.pacer.batched(len(messages), time.Since(start))
			return
		}
	}
	start := time.Now()
	s.sendEach(ctx, messages)
	s.pacer.sentEach(len(messages), time.Since(start))
}

// storeAll sends messages to one stream until each is stored, at least once. A
// message whose compare-and-set fails keeps that error, and fails nothing else.
// If the stream does not answer and is derived, create makes it again.
func (s *Store) storeAll(ctx context.Context, messages []*outgoing, create func(context.Context) error) error {
	for len(messages) > 0 {
		pending := s.windowOf(messages)
		messages = messages[len(pending):]
		err := s.link.Retry(ctx, func() error {
			if slices.ContainsFunc(pending, (*outgoing).settled) {
				if err := refusalOf(pending); err != nil && !link.Retriable(err) {
					return err
				}
				pending = slices.DeleteFunc(slices.Clone(pending), (*outgoing).settled)
			}
			s.sendWindow(ctx, pending)
			err := refusalOf(pending)
			if create != nil && errors.Is(err, nats.ErrNoResponders) {
				return cmp.Or(create(ctx), err)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// refusalOf returns an error of the messages, a lasting one if there is any.
func refusalOf(messages []*outgoing) (err error) {
	for _, m := range messages {
		if m.err == nil || link.CodeOf(m.err) == link.CodeWrongLastSequence {
			continue
		}
		err = m.err
		if !link.Retriable(err) {
			break
		}
	}
	return err
}

// swap appends a message whose bytes are unique, if its subject's last sequence
// is still expect. An attempt with no answer is sent again; if that is refused,
// the message that follows expect says who won.
func (s *Store) swap(ctx context.Context, stream string, m *outgoing, expect uint64) error {
	if !m.settled() {
		m.expect(expect)
		if err := s.storeAll(ctx, []*outgoing{m}, nil); err != nil {
			return err
		}
	}
	if link.CodeOf(m.err) != link.CodeWrongLastSequence {
		return link.Explain(m.err)
	}
	if err := s.findOwn(ctx, stream, m, expect); err != nil || m.seq != 0 {
		return err
	}
	if expect == 0 { // the caller found no message, and would look again for ever
		return cmp.Or(s.link.Unreadable(ctx, stream, m.subject), ErrConflict)
	}
	return ErrConflict
}

// findOwn sets m's sequence if it is what follows expect on its subject.
func (s *Store) findOwn(ctx context.Context, stream string, m *outgoing, expect uint64) error {
	winner, err := s.link.Next(ctx, stream, m.subject, expect)
	if winner.Seq != 0 && bytes.Equal(winner.Data, m.data) {
		m.seq, m.err = winner.Seq, nil
	}
	return err
}
