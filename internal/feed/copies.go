package feed

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// A fork or an import that fails is removed with no tombstone. So a scan holds its threads
// back, and the cursor lists them, until the copy is whole or gone.

// releaseCopies finds which copies are unfinished, and yields what was held back of the others.
// It follows the reading of a scan's end, so it knows of every copy that has a record in that scan.
func (f *Feed) releaseCopies(ctx context.Context, emit func(*Entry) error) error {
	if err := f.findUnfinished(ctx); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(f.held)) {
		if f.unfinished[key] {
			continue
		}
		head, err := f.store.Head(ctx, key)
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return err
		}
		if head.Staged {
			continue
		}
		if err := f.release(ctx, head, emit); err != nil {
			return err
		}
		delete(f.held, key)
	}
	return nil
}

func (f *Feed) findUnfinished(ctx context.Context) error {
	journals, err := f.store.Journals(ctx)
	if err != nil {
		return err
	}
	f.unfinished = map[events.Key]bool{}
	for _, journal := range journals {
		root, err := f.reader.Head(ctx, journal.Root)
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return err
		}
		if root.Seq != 0 && !events.IsTombstone(root.Data) {
			continue // the root is stored last, and only the journal's removal is missing
		}
		for _, key := range journal.Keys() {
			f.unfinished[key] = true
		}
	}
	return nil
}

// release yields the records of a held thread that the scans have passed.
func (f *Feed) release(ctx context.Context, head streams.Entry, emit func(*Entry) error) error {
	key, t := head.Key, &thread{id: idOf(head)}
	passed := f.marks[f.store.StreamIndex(key)].Seq
	if head.Seq <= f.held[key] || passed <= f.held[key] {
		return nil
	}
	for e, failure := range f.reader.Follow(ctx, f.reader.Blank(key), history.Range{Last: passed}) {
		if failure != nil {
			var err error
			t.damage, err = f.diagnose(ctx, key, head.Seq, failure)
			if err != nil || t.damage == nil {
				return err
			}
			f.held[key] = passed
			last := history.Decode(head, nil)
			return emit(t.damaged(&last))
		}
		if e.Record == nil || e.Seq <= f.held[key] || e.Seq > passed {
			continue
		}
		f.held[key] = e.Seq
		if err := emit(&Entry{Effects: e.Effects, ID: t.id, Key: key, Seq: e.Seq, Thread: e.Thread}); err != nil {
			return err
		}
	}
	return nil
}
