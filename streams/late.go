package streams

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
)

// PurgeWrites removes a deleted thread's writes below a sequence, with their
// blobs, and leaves its tombstone. It erases them, since the deletion may have.
func (s *Store) PurgeWrites(ctx context.Context, key events.Key, below uint64) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	doomed := span{below: below}
	if err := s.removeBlobsOf(ctx, key, doomed, true); err != nil {
		return err
	}
	return s.removeSpan(ctx, s.streamFor(key), s.names.write(key), doomed, true)
}
