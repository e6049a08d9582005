package postgres

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	copyEvery    = 250 * time.Millisecond
	longestRetry = 10 * time.Second
)

// Keep copies until ctx ends. It logs a failure and tries again, unless it is a refusal, which it returns.
func Keep(ctx context.Context, copier *index.Copier, logger *zap.Logger) error {
	for failures := 0; ; {
		err := copier.CatchUp(ctx)
		pause := copyEvery
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, refusal.ErrRefused):
			return err
		case err != nil:
			logger.Warn("the copy has failed, and is tried again", zap.Error(err))
			pause = clock.Backoff(failures, longestRetry)
			failures++
		case failures > 0:
			logger.Info("the copy has caught up again")
			failures = 0
		}
		if !clock.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}
