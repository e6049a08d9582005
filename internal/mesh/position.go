package mesh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/service"
)

var errMoved = errors.New("another service has moved the trigger's position")

// Position is how far a trigger has come. It is truth, unlike the trigger's consumer.
type Position struct {
	Stream string `json:"stream,omitzero"` // empty for a schedule
	// Epoch rises when the source's sequences start again.
	Epoch    int       `json:"epoch,omitzero"`
	Sequence uint64    `json:"sequence,omitzero"` // of the last message that was dealt with
	Time     time.Time `json:"time,omitzero"`     // the latest of those messages, or the last tick

	revision uint64
}

// PositionOf returns a trigger's position, which is zero until it is first set.
func PositionOf(ctx context.Context, store *service.StoreLog, graph, trigger string) (p Position, _ error) {
	m, err := store.Link.Last(ctx, store.Names.PositionStream(), store.Names.Position(layout.Token(graph), layout.Token(trigger)))
	if err != nil || m.Seq == 0 {
		return p, link.UnlessNoStream(err)
	}
	if err := events.Unmarshal(m.Data, &p); err != nil {
		return p, fmt.Errorf("%w: the position of the trigger %q of %q: %w", link.ErrDamaged, trigger, graph, err)
	}
	p.revision = m.Seq
	return p, nil
}

func (t *trigger) position(ctx context.Context) (Position, error) {
	return PositionOf(ctx, t.store, t.graph, t.name)
}

// setPosition stores a changed copy of what position returned. It fails with
// errMoved if another was stored first.
func (t *trigger) setPosition(ctx context.Context, p Position) error {
	stream, subject := t.layout.PositionStream(), t.layout.Position(layout.Token(t.graph), layout.Token(t.name))
	if p.revision == 0 {
		if err := t.link.EnsureStream(ctx, t.layout.PositionConfig(t.store.Shape)); err != nil {
			return err
		}
	}
	msg := &nats.Msg{Subject: subject, Data: link.Encode(p), Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(p.revision, 10)},
	}}
	if _, err := t.link.Put(ctx, msg, nil); link.CodeOf(err) != link.CodeWrongLastSequence {
		return err
	}
	// An attempt whose acknowledgement was lost may be the one that won.
	if winner, err := t.link.Next(ctx, stream, subject, p.revision); err != nil || bytes.Equal(winner.Data, msg.Data) {
		return err
	}
	if p.revision == 0 { // the caller found no position, and would look again for ever
		return cmp.Or(t.link.Unreadable(ctx, stream, subject), errMoved)
	}
	return errMoved
}
