package streams

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// linkable reports whether a is one write with its record, which is the usual step.
func (a *appending) linkable() bool { return a.record != nil && len(a.writes) == 1 }

// sendLinked makes one attempt at a write and its record in one round trip, on a
// stream with one replica. The write has an ID that is never used again, and the
// server takes the record only directly after the message with that ID. So the
// record cannot be stored without its write, and each still has its own fsync.
func (s *Store) sendLinked(ctx context.Context, a *appending) {
	write, record, id := a.writes[0], a.record, s.batchID()
	write.set(jetstream.MsgIDHeader, id)
	record.set(jetstream.ExpectedLastMsgIDHeader, id)
	a.hint(1, s.limits().hints)
	s.sendEach(ctx, []*outgoing{write, record})
	delete(write.header, jetstream.MsgIDHeader)
	delete(record.header, jetstream.ExpectedLastMsgIDHeader)

	a.unsure = record.err != nil && link.CodeOf(record.err) == 0
	if link.CodeOf(record.err) == link.CodeWrongLastID { // another message came between, or the write was refused
		record.err = nil
	}
}
