package streams

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/link"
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
