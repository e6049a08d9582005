package daemon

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
func (d *Daemon) cleanUp(ctx context.Context) {
	var cleaned time.Time
	for {
		_, err := d.cfg.Store.RemoveUnfinishedCopies(ctx)
		err = errors.Join(err, d.cfg.Expire(ctx))
		if time.Since(cleaned) > cleanUpEvery && !d.sweeper.busy.Load() { // unfinished runs come first
			failure := d.cfg.CleanUp(ctx)
			if failure == nil {
				cleaned = time.Now()
			}
			err = errors.Join(err, failure)
		}
		pause := eraseEvery
		if err != nil {
			d.log.warn("data that has expired or was deleted is not all removed yet", err)
			pause = cleanUpRetry
		}
		if !clock.Sleep(ctx, pause) {
			return
		}
	}
}
