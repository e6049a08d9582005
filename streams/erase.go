package streams

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
)

// Writable reports whether the store was opened to be changed.
func (s *Store) Writable() bool { return s.writable() == nil }

// Dir is the directory of an embedded store, and empty for any other.
func (s *Store) Dir() string {
	if s.embedded == nil {
		return ""
	}
	return s.cfg.Dir
}

// FirstRecord returns a thread's first record, which is a tombstone if its ID was used before.
// Its Seq is 0 if there is none.
func (s *Store) FirstRecord(ctx context.Context, key events.Key) (events.Event, error) {
	if err := s.mayRead(key); err != nil {
		return events.Event{}, err
	}
	m, err := s.link.Next(ctx, s.streamFor(key), s.names.Barrier(key), 0)
	if err != nil || m.Seq == 0 {
		return events.Event{}, err
	}
	return s.event(ctx, &m)
}
