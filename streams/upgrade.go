package streams

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

// markFormat makes a store of an earlier format say that it has this one, before anything
// is written to it. An earlier release then refuses it, and does not skip the writes that
// it cannot read.
func (s *Store) markFormat(ctx context.Context, found int) error {
	if s.cfg.Mode == ReadOnly {
		return nil
	}
	if s.embedded != nil {
		if err := s.embedded.MarkFormat(); err != nil {
			return fmt.Errorf("mark %s as format %d: %w", s.place(), events.Format, err)
		}
	}
	if found == events.Format {
		return nil
	}
	name := s.names.EventStream(0)
	err := s.Retry(ctx, func(ctx context.Context) error {
		stream, err := s.link.JS.Stream(ctx, name)
		if err != nil {
			return err
		}
		config := stream.CachedInfo().Config
		config.Metadata[layout.MetaFormat] = strconv.Itoa(events.Format)
		_, err = s.link.JS.UpdateStream(ctx, config)
		if errors.Is(err, context.DeadlineExceeded) {
			return s.link.Silence("$JS.API.STREAM.UPDATE." + name)
		}
		return err
	})
	if errors.Is(err, ErrFull) { // it must open, so that threads can be deleted from it
		s.cfg.Logger.Warn("the store is too full to be marked with its new format, which the next start tries again",
			zap.Error(err))
		return nil
	}
	if err != nil {
		return fmt.Errorf("mark the stream %s as format %d: %w", name, events.Format, err)
	}
	return nil
}
