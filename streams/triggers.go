package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// Trigger names a graph's trigger and its source.
type Trigger struct {
	Graph, Name     string
	Stream, Subject string // empty for a schedule
}

// Position is how far a trigger has come. It is truth, unlike the trigger's consumer.
type Position struct {
	Stream string `json:"stream,omitzero"` // empty for a schedule
	// Epoch rises when the source's sequences start again.
	Epoch    int       `json:"epoch,omitzero"`
	Sequence uint64    `json:"sequence,omitzero"` // of the last message that was dealt with
	Time     time.Time `json:"time,omitzero"`     // the latest of those messages, or the last tick
	Begun    Begun     `json:"begun,omitzero"`

	revision uint64
}

// Begun says up to which message or tick a trigger may have acted, and under which version of its graph.
type Begun struct {
	Version  string    `json:"version"`
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
}

// Covers reports whether the trigger has dealt with a message of the stream. A low sequence
// with a later time is of a stream that has been made anew.
func (p Position) Covers(stream string, d Delivery) bool {
	return p.Stream == stream && d.Seq <= p.Sequence && !d.Time.After(p.Time)
}

func (s *Store) positionSubject(t Trigger) string {
	return s.names.Position(layout.Token(t.Graph), layout.Token(t.Name))
}

// Position returns a trigger's position, which is zero until it is first set.
func (s *Store) Position(ctx context.Context, t Trigger) (p Position, _ error) {
	m, err := s.positions.Last(ctx, s.positionSubject(t))
	if err != nil || m.Seq == 0 {
		return p, err
	}
	if err := events.Unmarshal(m.Data, &p); err != nil {
		return p, fmt.Errorf("%w: the position of the trigger %q of %q: %w", ErrDamaged, t.Name, t.Graph, err)
	}
	p.revision = m.Seq
	return p, nil
}

// SetPosition stores a changed copy of what [Store.Position] returned, and returns it for the next
// change. It fails with [ErrConflict] if another was stored first.
func (s *Store) SetPosition(ctx context.Context, t Trigger, p Position) (_ Position, err error) {
	p.revision, err = s.positions.Put(ctx, s.positionSubject(t), p.revision, link.Encode(p))
	return p, err
}
