package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// keepEvery can be long, since a query catches up for itself.
	keepEvery = time.Second
	// While the log grows, a batch is followed by a rest of so many times its length. Runs come first.
	restFactor = 12
	// retryAfter is how long a file that has failed is left alone.
	retryAfter = time.Minute
	// scrubEvery spaces the rewrites of a file that is far behind the log.
	scrubEvery = time.Minute
	// closePatience bounds the last catching up.
	closePatience = time.Second
	// eraseTries outlast a query that another process runs on the file.
	eraseTries = 8
)

func (x *sqliteIndex) Keep(ctx context.Context) {
	if x.file == nil {
		return
	}
	for ctx.Err() == nil {
		rest, err := x.advance(ctx)
		if err != nil {
			x.logger.Debug("the index has not advanced", zap.Error(err))
			rest = keepEvery
		}
		clock.Sleep(ctx, rest)
	}
}

// advance copies one batch into the file, and says how long to wait before the next.
func (x *sqliteIndex) advance(ctx context.Context) (rest time.Duration, _ error) {
	var more bool
	var began time.Time
	var before streams.Offsets
	step := func() (err error) {
		before, err = x.store.LogEnd(ctx)
		if err == nil {
			more, err = x.copier.Advance(ctx)
		}
		if err != nil || !x.db.hasErased || more && time.Since(x.db.scrubbedAt) < scrubEvery {
			return err
		}
		return x.db.scrub()
	}
	err := x.locked(ctx, func() error {
		if x.writing && time.Since(x.failedAt) < retryAfter {
			return errors.New("its file has failed")
		}
		x.startWriting()
		began = time.Now()
		return x.withFile(ctx, step)
	})
	if err != nil {
		return 0, err
	}
	rest = restFactor * time.Since(began)
	after, err := x.store.LogEnd(ctx)
	if slices.Equal(before, after) {
		rest = 0
	}
	if !more {
		rest = max(rest, keepEvery)
	}
	return rest, err
}

func (x *sqliteIndex) startWriting() {
	if !x.writing || !x.failedAt.IsZero() {
		x.drop()
	}
	x.writing, x.failedAt = true, time.Time{}
}

func (x *sqliteIndex) Erase(ctx context.Context) error {
	erase := func() error {
		if err := x.copier.CatchUp(ctx); err != nil {
			return err
		}
		err := x.db.scrub()
		for tries := 1; errors.Is(err, errBeingRead) && tries < eraseTries && ctx.Err() == nil; tries++ {
			err = x.db.scrub()
		}
		return err
	}
	return x.locked(ctx, func() error {
		if x.file == nil {
			return nil
		}
		if err := x.file.removeOther(index.DefaultFile(x.store)); err != nil || !x.file.exists() {
			return err
		}
		x.startWriting()
		err := x.withFile(ctx, erase)
		if isFault(err) && x.file.isOurs() {
			err = index.Remove(x.file.path)
		}
		if err != nil {
			return fmt.Errorf("erasing from the index %s: %w", x.file.path, err)
		}
		return nil
	})
}

// finish closes the file with its checksum, and as current as a moment allows.
// Whatever fails here, the next process catches up and checks for itself.
func (x *sqliteIndex) finish() {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	unlock, err := x.file.lock(ctx)
	if err != nil {
		return
	}
	defer unlock()
	if x.file.checkSum() != nil {
		_ = index.Remove(x.file.path)
		return
	}
	if x.file.replaced() || isFault(x.copier.CatchUp(ctx)) {
		return
	}
	if x.db.hasErased {
		err = x.db.scrub()
	}
	err = errors.Join(err, x.db.emptyWAL())
	x.drop()
	if err == nil {
		_ = x.file.writeSum(x.file.checksum)
	}
}
