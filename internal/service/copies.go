package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/wakeup"
	"github.com/foldgraph/foldgraph/streams"
)

// cleanupPatience is how long a call spends on removing a copy that did not finish.
// Erasing is slow, and what is left stays hidden until the next cleanup.
const cleanupPatience = 5 * time.Second

// CopyFamily stores a thread with its subgraphs, all or none. Plan lists them, root last,
// and runs once no other copy to root can. It fails with [streams.ErrConflict] if one is under way.
func (l *StoreLog) CopyFamily(ctx context.Context, root events.Key, plan func() ([]streams.ThreadCopy, error)) error {
	runner, stop, err := l.attendCopy()
	if err != nil {
		return err
	}
	defer stop()
	journal, err := l.BeginCopy(ctx, root, runner)
	if errors.Is(err, streams.ErrConflict) {
		if _, err = l.RemoveUnfinishedCopies(ctx); err == nil {
			journal, err = l.BeginCopy(ctx, root, runner)
		}
	}
	if err != nil {
		return err
	}
	copies, err := plan()
	if err == nil {
		err = journal.Copy(ctx, copies)
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupPatience)
	defer cancel()
	whole, unended := journal.End(ending)
	switch {
	case err == nil || whole: // a journal that remains of a whole copy does no harm
		return nil
	case unended != nil:
		return fmt.Errorf("%w; a fold service, or the next deletion, removes what it has stored (%s)", err, unended.Error())
	}
	return err
}

// attendCopy lets other processes see that this one is at work on a copy, until stop is called.
func (l *StoreLog) attendCopy() (runner string, stop func(), err error) {
	runner = events.NewID()
	stop, err = l.Attend(runner, func([]byte) []byte { return nil })
	return runner, stop, err
}

// RemoveUnfinishedCopies erases the forks and imports that no process works on any
// more, and returns the keys of the threads that they were to make.
func (l *StoreLog) RemoveUnfinishedCopies(ctx context.Context) (removed []events.Key, _ error) {
	journals, err := l.Journals(ctx)
	if err != nil || len(journals) == 0 {
		return nil, err
	}
	runner, stop, err := l.attendCopy()
	if err != nil {
		return nil, err
	}
	defer stop()
	for _, journal := range journals {
		_, err := l.Ask(ctx, journal.Runner, nil)
		silent := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
		if err == nil {
			continue
		} else if !silent && !errors.Is(err, wakeup.ErrNoRunner) {
			return removed, err
		}
		if err := journal.Seize(ctx, runner); errors.Is(err, streams.ErrConflict) {
			continue
		} else if err != nil {
			return removed, err
		}
		whole, err := journal.End(ctx)
		if err != nil {
			return removed, err
		}
		if !whole {
			removed = append(removed, journal.Root)
		}
	}
	return removed, nil
}
