package streams

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// Writable reports whether the store was opened to be changed.
func (s *Store) Writable() bool { return s.writable() == nil }

// EraseMessage removes a message of one of the store's streams, and overwrites its
// bytes. For that the server rewrites the message's block, of up to 8 MiB.
func (s *Store) EraseMessage(ctx context.Context, stream string, seq uint64) error {
	return s.link.Remove(ctx, stream, seq, true)
}

// EraseSubjects is [Store.EraseMessage] for the subjects that match filter, and that doomed picks.
func (s *Store) EraseSubjects(ctx context.Context, stream, filter string, doomed func(subject string) bool) error {
	subjects, err := s.link.Subjects(ctx, stream, filter)
	if err != nil {
		return link.UnlessNoStream(err)
	}
	for _, subject := range subjects {
		if !doomed(subject) {
			continue
		}
		if err := s.removeSpan(ctx, stream, subject, span{below: link.Everything}, true); err != nil {
			return err
		}
	}
	return nil
}

// FirstRecord returns a thread's first record that is no tombstone. Its Seq is 0 if there is none.
func (s *Store) FirstRecord(ctx context.Context, key events.Key) (events.Event, error) {
	if err := s.mayRead(key); err != nil {
		return events.Event{}, err
	}
	for after := uint64(0); ; {
		m, err := s.link.Next(ctx, s.streamFor(key), s.names.Barrier(key), after)
		if err != nil || m.Seq == 0 {
			return events.Event{}, err
		}
		if !layout.IsTombstone(m.Data) {
			return s.event(ctx, &m)
		}
		after = m.Seq
	}
}
