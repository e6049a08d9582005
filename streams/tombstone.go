package streams

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/streams/internal/embedded"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	tombstoneBytes = embedded.RoomBytes
	tombstoneTries = 10
)

// commitTombstone commits a deletion that a full store has refused. Nothing is
// purged before its tombstone is stored, so without this no room could be freed.
func (s *Store) commitTombstone(
	ctx context.Context, stream string, full error, commit func() (uint64, error),
) (seq uint64, err error) {
	err = full
	for tries := 0; errors.Is(err, ErrFull) && tries < tombstoneTries; tries++ { // others may take the room
		switch {
		case s.embedded != nil:
			_, err = s.link.Request(ctx, embedded.RoomSubject, nil)
		case link.StoreFailed(err, "maximum bytes"):
			err = s.Retry(ctx, func(ctx context.Context) error { return s.raiseLimit(ctx, stream) })
		default:
			return 0, err
		}
		if err != nil && !link.Retriable(err) {
			return 0, fmt.Errorf("%w; and no room could be made for a tombstone: %w", full, err)
		}
		seq, err = commit()
	}
	return seq, err
}

// raiseLimit is never undone, since a stream whose limit is lowered drops its oldest messages.
func (s *Store) raiseLimit(ctx context.Context, name string) error {
	stream, err := s.link.JS.Stream(ctx, name)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	if info.Config.MaxBytes <= 0 {
		return nil
	}
	info.Config.MaxBytes += tombstoneBytes
	s.cfg.Logger.Warn("raising a full stream's limit, to store a tombstone",
		zap.String("stream", name), zap.Int64("bytes", info.Config.MaxBytes))
	_, err = s.link.JS.UpdateStream(ctx, info.Config)
	return err
}
