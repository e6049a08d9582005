// Package feed reads the records of all threads from a cursor, with what each one meant.
// It writes nothing and makes no durable consumer.
//
// It scans the event streams once, and keeps the folds of the threads that it has met
// lately. Any other thread is folded again when its next record comes.
package feed

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// Poll is how long a follower waits before it looks for more.
	Poll = 50 * time.Millisecond
	// behindTries is how often a leader is asked for events that a replica has shown already.
	behindTries = 100
)

// Entry is one record of a thread. A fork or an import comes with its whole history.
// The records of a deleted thread may end anywhere, but its tombstone always comes.
type Entry struct {
	fold.Effects
	ID  string // of its thread; a record that a fork has copied names the original
	Key events.Key
	Seq uint64
	// Thread has just folded it. It goes on to the next record, so only its checkpoints may be kept.
	Thread *history.Thread
	// Err says why the thread cannot be folded. Then Thread is nil, and of the effects there
	// is only the Record, if that can be read. ID is empty if no record tells it.
	Err error
}

// Deleted reports whether the record is a tombstone. One may come twice, or for a thread that never came.
func (e *Entry) Deleted() bool { return e.Err == nil && e.Record.IsTombstone() }

// Begins reports whether the record is a thread's first, and so replaces any earlier thread of its ID.
func (e *Entry) Begins() bool { return e.Err == nil && e.Record.Index == 0 && !e.Deleted() }

// Copied reports whether the record is one that a fork has taken from a thread with another ID.
func (e *Entry) Copied() bool { return e.Record != nil && e.Record.Thread != e.ID }

// Feed is a reader with its place in the log. It is not safe for concurrent use.
type Feed struct {
	store  *streams.Store
	reader *history.Reader
	position

	folds      *cache[*thread]
	sequences  *cache[[]uint64]
	end        streams.Offsets     // of the last scan that was not cut short
	unfinished map[events.Key]bool // the threads that journals listed before this scan
}

// errStopped means that the caller has left its loop.
var errStopped = errors.New("the caller has stopped reading")

// Open returns a feed of the records after a cursor. It reads nothing yet.
func Open(store *streams.Store, after Cursor) (*Feed, error) {
	at, err := after.parse()
	if err != nil {
		return nil, err
	}
	return &Feed{
		store: store, reader: history.NewReader(store), position: at,
		folds: newCache[*thread](foldsMemory), sequences: newCache[[]uint64](sequencesMemory),
	}, nil
}

// Cursor is the place just after the last entry that was yielded.
func (f *Feed) Cursor() Cursor { return f.cursor() }

// CatchUp yields the records up to the present end of the log, each thread's in order. The caller may stop
// at any of them, and call again. It ends after an error, which is transient or [ErrForeignCursor].
func (f *Feed) CatchUp(ctx context.Context) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		emit := func(e *Entry) error {
			if !yield(e, nil) {
				return errStopped
			}
			return nil
		}
		err := f.scan(ctx, emit)
		for tries := 0; errors.Is(err, history.ErrBehind) && tries < behindTries; tries++ {
			clock.Sleep(ctx, Poll)
			err = f.scan(ctx, emit)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// Follow is [Feed.CatchUp] again and again. Its last error may be that of its context.
func (f *Feed) Follow(ctx context.Context) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for ctx.Err() == nil {
			for e, err := range f.CatchUp(ctx) {
				if !yield(e, err) || err != nil {
					return
				}
			}
			clock.Sleep(ctx, Poll)
		}
		yield(nil, ctx.Err())
	}
}

func (f *Feed) scan(ctx context.Context, emit func(*Entry) error) error {
	end, err := f.store.LogEnd(ctx)
	if err != nil || slices.Equal(end, f.end) && len(f.held) == 0 {
		return err
	}
	if f.marks == nil {
		f.marks, f.repaired = make([]streams.Mark, len(end)), f.store.Repaired()
	}
	if err := f.checkCursor(ctx); err != nil {
		return err
	}
	if err := f.releaseCopies(ctx, emit); err != nil {
		return err
	}
	for event, err := range history.DecodeAhead(f.store.EventsBetween(ctx, f.marks, end)) {
		if err != nil && (event.Seq == 0 || !errors.Is(err, streams.ErrDamaged)) {
			return err
		}
		entry, err := f.take(ctx, event)
		if err != nil {
			return err
		}
		f.noteSequence(event)
		f.marks[f.store.StreamIndex(event.Key)] = event.Mark
		if entry == nil {
			continue
		}
		if err := emit(entry); err != nil {
			return err
		}
	}
	f.end = end
	return nil
}

// checkCursor also refuses one from before a repair, which may have dropped events that it has passed.
func (f *Feed) checkCursor(ctx context.Context) error {
	ours, err := f.store.HasMarks(ctx, f.marks)
	if err == nil && (!ours || f.store.Repaired() > f.repaired) {
		return ErrForeignCursor
	}
	return err
}
