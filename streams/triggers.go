package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// clockSkew is how far a message's time may lie before that of the one it follows.
const clockSkew = time.Minute

func (n names) positionStream() string { return n.upper + "TRIGGERS" }
func (n names) position(graph, trigger string) string {
	return n.prefix + "trigger." + graph + "." + trigger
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

// Position returns a trigger's position, which is zero until it is first set.
func (s *Store) Position(ctx context.Context, graph, trigger string) (p Position, _ error) {
	m, err := s.last(ctx, s.names.positionStream(), s.names.position(token(graph), token(trigger)))
	if err != nil || m.seq == 0 {
		return p, unlessNoStream(err)
	}
	if err := events.Unmarshal(m.data, &p); err != nil {
		return p, fmt.Errorf("%w: the position of the trigger %q of %q: %w", ErrDamaged, trigger, graph, err)
	}
	p.revision = m.seq
	return p, nil
}

// SetPosition stores a changed copy of what [Store.Position] returned. It fails
// with [ErrConflict] if another was stored first.
func (s *Store) SetPosition(ctx context.Context, graph, trigger string, p Position) error {
	if err := s.writable(); err != nil {
		return err
	}
	if p.revision == 0 {
		config := s.truthConfig(s.names.positionStream(), "foldgraph: triggers' positions", s.names.position("*", "*"))
		config.MaxMsgsPerSubject = 1
		if _, err := s.findStream(ctx, config, true); err != nil {
			return err
		}
	}
	return s.swap(ctx, s.names.positionStream(), &outgoing{subject: s.names.position(token(graph), token(trigger)), data: encode(p)}, p.revision)
}

// Source is the stream that a trigger reads.
type Source struct {
	Graph, Trigger  string
	Stream, Subject string
	Since           time.Time // nothing earlier is delivered, except by a work queue
}

// Source returns the feed of a trigger, which delivers one message at a time among
// all its readers. When it is made again it starts a little before the trigger's
// position. It fails with [ErrNotFound] while the stream does not exist.
func (s *Store) Source(source Source) *Feed {
	// The subject is in the name, so that another filter is another consumer.
	identity := events.KeyOf(fmt.Sprintf("%q %q %q", source.Graph, source.Trigger, source.Subject))
	name := fmt.Sprintf("%s-%.40s-%.40s-%.8s", s.cfg.Namespace, token(source.Graph), token(source.Trigger), identity)
	return &Feed{store: s, stream: source.Stream, name: name, configure: func(ctx context.Context) (jetstream.ConsumerConfig, error) {
		config := jetstream.ConsumerConfig{Description: "foldgraph: a trigger (derived)", FilterSubject: source.Subject, MaxAckPending: 1}
		info, err := s.findStream(ctx, jetstream.StreamConfig{Name: source.Stream}, false)
		if isNoStream(err) {
			return config, fmt.Errorf("%w; the trigger %q of %q waits until the stream is created", ErrNotFound, source.Trigger, source.Graph)
		}
		if err != nil {
			return config, err
		}
		p, err := s.Position(ctx, source.Graph, source.Trigger)
		since := source.Since
		if p.Stream == source.Stream && p.Time.Add(-clockSkew).After(since) {
			since = p.Time.Add(-clockSkew)
		}
		if !since.IsZero() && info.Config.Retention != jetstream.WorkQueuePolicy {
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
		}
		return config, err
	}}
}
