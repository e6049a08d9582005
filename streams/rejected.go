package streams

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

const (
	rejectedAge   = 30 * 24 * time.Hour
	rejectedBytes = 64 << 20
)

func (n names) rejectedStream() string      { return n.upper + "REJECTED" }
func (n names) rejected(kind string) string { return n.prefix + "rejected." + kind }

// SetAside keeps, for an operator, a note about a message that could not be used.
// The note fits in one message. One whose id was given just before is dropped.
func (s *Store) SetAside(ctx context.Context, kind, id string, note []byte) error {
	if err := s.writable(); err != nil {
		return err
	}
	m := &outgoing{subject: s.names.rejected(token(kind)), data: note}
	m.set(jetstream.MsgIDHeader, string(events.KeyOf(id)))
	if err := s.storeAll(ctx, []*outgoing{m}, s.createRejected); err != nil {
		return fmt.Errorf("set a message aside: %w", err)
	}
	return nil
}

func (s *Store) createRejected(ctx context.Context) error {
	return s.deriveBounded(ctx, jetstream.StreamConfig{
		Name: s.names.rejectedStream(), Description: "foldgraph: messages that could not be used",
		Subjects: []string{s.names.rejected("*")}, MaxAge: rejectedAge,
	}, rejectedBytes)
}

// Rejected yields the notes of [Store.SetAside], oldest first. It ends after an error.
func (s *Store) Rejected(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for m, err := range s.messages(ctx, s.names.rejectedStream(), s.names.rejected("*"), 0) {
			if isNoStream(err) || !yield(m.data, err) {
				return
			}
		}
	}
}
