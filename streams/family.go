package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

// cleanupPatience is how long a call spends on removing a copy that did not finish.
// Erasing is slow, and what is left stays hidden until the next cleanup.
const cleanupPatience = 5 * time.Second

// CopyFamily stores a thread with its subgraphs, all or none. Plan lists them, root last,
// and runs once no other copy to root can. It fails with [ErrConflict] if one is under way.
func (s *Store) CopyFamily(ctx context.Context, root events.Key, plan func() ([]ThreadCopy, error)) error {
	runner, stop, err := s.announceCopy()
	if err != nil {
		return err
	}
	defer stop()
	journal, err := s.BeginCopy(ctx, root, runner)
	if errors.Is(err, ErrConflict) {
		_, err = s.RemoveUnfinishedCopies(ctx)
		if err == nil {
			journal, err = s.BeginCopy(ctx, root, runner)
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
		return fmt.Errorf("%w; a fold service, or the next deletion, removes what it has stored (%s)",
			err, unended.Error())
	}
	return err
}

// announceCopy lets other processes see that this one is at work on a copy, until stop is called.
func (s *Store) announceCopy() (runner string, stop func(), err error) {
	runner = events.NewID()
	stop, err = s.ServePings(runner, func([]byte) []byte { return nil })
	return runner, stop, err
}

// RemoveUnfinishedCopies erases the forks and imports that no process works on any
// more, and returns the keys of the threads that they were to make.
func (s *Store) RemoveUnfinishedCopies(ctx context.Context) (removed []events.Key, _ error) {
	journals, err := s.Journals(ctx)
	if err != nil || len(journals) == 0 {
		return nil, err
	}
	runner, stop, err := s.announceCopy()
	if err != nil {
		return nil, err
	}
	defer stop()
	for _, journal := range journals {
		_, err := s.Ask(ctx, journal.Runner, nil)
		silent := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
		if err == nil {
			continue
		} else if !silent && !errors.Is(err, ErrNoRunner) {
			return removed, err
		}
		if err := journal.Seize(ctx, runner); errors.Is(err, ErrConflict) {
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
