package mesh

import (
	"context"
	"errors"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

const (
	// eraseEvery is how often a service looks for expired memory items and unfinished copies, which is cheap.
	eraseEvery = 2 * time.Second
	// cleanUpEvery is how often it looks for what deleted threads have left, for which it lists every thread.
	cleanUpEvery = time.Hour
	// cleanUpRetry is the pause after a failure.
	cleanUpRetry = time.Minute
)

// cleanUp removes, until ctx ends, the data that nobody should be able to read any more.
func (s *Server) cleanUp(ctx context.Context) {
	expiry := s.stack.Memory.NewSweeper()
	var cleaned time.Time
	for {
		_, err := s.store.RemoveUnfinishedCopies(ctx)
		err = errors.Join(err, expiry.Sweep(ctx))
		if time.Since(cleaned) > cleanUpEvery && !s.sweeping.Load() { // unfinished runs come first
			failure := s.stack.CleanUp(ctx)
			if failure == nil {
				cleaned = time.Now()
			}
			err = errors.Join(err, failure)
		}
		pause := eraseEvery
		if err != nil {
			s.warn("data that has expired or was deleted is not all removed yet", err)
			pause = cleanUpRetry
		}
		if !clock.Sleep(ctx, pause) {
			return
		}
	}
}
