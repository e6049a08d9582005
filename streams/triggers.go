package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// clockSkew is how far a message's time may lie before that of the one it follows.
const clockSkew = time.Minute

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

	revision uint64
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

// SetPosition stores a changed copy of what [Store.Position] returned. It fails
// with [ErrConflict] if another was stored first.
func (s *Store) SetPosition(ctx context.Context, t Trigger, p Position) error {
	_, err := s.positions.Put(ctx, s.positionSubject(t), p.revision, link.Encode(p))
	return err
}

// Source returns the feed of a trigger's messages, which delivers one at a time among all
// services. It has none from before since, unless the stream is a work queue. When its
// consumer is made again, it starts a little before the trigger's position.
func (s *Store) Source(t Trigger, since time.Time) *Feed {
	// The subject is in the name, so that another filter is another consumer.
	identity := events.KeyOf(fmt.Sprintf("%q %q %q", t.Graph, t.Name, t.Subject))
	name := fmt.Sprintf("%s-%.40s-%.40s-%.8s", s.Namespace(), layout.Token(t.Graph), layout.Token(t.Name), identity)
	configure := func(ctx context.Context) (jetstream.ConsumerConfig, error) { return s.sourceConfig(ctx, t, since) }
	return &Feed{store: s, stream: t.Stream, name: name, configure: configure}
}

func (s *Store) sourceConfig(ctx context.Context, t Trigger, since time.Time) (jetstream.ConsumerConfig, error) {
	config := jetstream.ConsumerConfig{
		Description: "foldgraph: a trigger (derived)", FilterSubject: t.Subject, MaxAckPending: 1,
	}
	info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: t.Stream}, false)
	if link.IsNoStream(err) {
		err = fmt.Errorf("%w; the trigger %q of %q waits until the stream is created", ErrNotFound, t.Name, t.Graph)
	}
	if err != nil {
		return config, err
	}
	position, err := s.Position(ctx, t)
	if position.Stream == t.Stream && position.Time.Add(-clockSkew).After(since) {
		since = position.Time.Add(-clockSkew)
	}
	if !since.IsZero() && info.Config.Retention != jetstream.WorkQueuePolicy {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
	}
	return config, err
}
