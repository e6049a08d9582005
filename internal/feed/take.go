package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// take folds the log's next event, and returns its entry if it has one. After an error it may be taken again.
func (f *Feed) take(ctx context.Context, event *history.Decoded) (*Entry, error) {
	t, known := f.folds.get(event.Key)
	if event.Write {
		if known && t.fold != nil { // otherwise it is read with its thread
			_, _ = t.fold.Step(event.Decoded) // never fails for a write
			f.keep(event.Key, t)
		}
		return nil, nil
	}
	record := event.Record
	if record != nil && record.IsTombstone() && events.KeyOf(record.Thread) == event.Key {
		f.folds.remove(event.Key)
		delete(f.held, event.Key)
		return f.step(&thread{id: record.Thread, fold: f.reader.Blank(event.Key)}, event)
	}
	if _, isHeld := f.held[event.Key]; isHeld {
		return nil, nil
	}
	switch {
	case known && t.fold != nil:
		if entry, err := f.step(t, event); err == nil {
			f.keep(event.Key, t)
			return entry, nil
		}
	case known && (record == nil || record.Index > 0):
		return t.damaged(event), nil
	}
	f.folds.remove(event.Key)
	return f.meet(ctx, event)
}

// meet takes a record of a thread that has no fold.
func (f *Feed) meet(ctx context.Context, event *history.Decoded) (*Entry, error) {
	id, visible, err := f.identify(ctx, event)
	if err != nil {
		return nil, err
	}
	if !visible {
		f.held[event.Key] = event.Seq - 1
		return nil, nil
	}
	t := &thread{id: id}
	entry, failure := f.load(ctx, t, event)
	if failure != nil {
		t.fold = nil
		t.damage, err = f.diagnose(ctx, event.Key, event.Seq, failure)
		if err != nil {
			return nil, err
		}
		entry = t.damaged(event)
	}
	f.keep(event.Key, t)
	return entry, nil
}

// identify returns the ID of a record's thread, if a record tells it, and whether the thread exists yet.
func (f *Feed) identify(ctx context.Context, event *history.Decoded) (id string, visible bool, err error) {
	record := event.Record
	if f.unfinished[event.Key] && (event.Staged || record == nil || record.Index == 0) {
		return "", false, nil
	}
	if record != nil && !event.Staged && events.KeyOf(record.Thread) == event.Key {
		return record.Thread, true, nil
	}
	head, err := f.store.Head(ctx, event.Key)
	if err != nil && !errors.Is(err, streams.ErrDamaged) {
		return "", false, err
	}
	return idOf(head), !head.Staged, nil
}

// idOf is empty if a thread's last record is damaged.
func idOf(head streams.Entry) string {
	header, err := history.HeaderOf(head)
	if err != nil {
		return ""
	}
	return header.Thread
}

// load folds a thread up to and with one of its records.
func (f *Feed) load(ctx context.Context, t *thread, event *history.Decoded) (_ *Entry, err error) {
	switch {
	case event.Err != nil:
		return nil, event.Err
	case t.id == "":
		return nil, errors.New("its last record is unreadable, or belongs to another thread")
	}
	t.fold, err = f.foldBefore(ctx, event)
	if err != nil {
		return nil, err
	}
	return f.step(t, event)
}

func (f *Feed) step(t *thread, event *history.Decoded) (*Entry, error) {
	if r := event.Record; r != nil && r.Owner != "" && r.Run != nil && r.Run.Inherits != nil {
		// The scan has just passed the checkpoint that the subgraph starts from, which saves a read of its owner.
		owner, known := f.folds.get(events.KeyOf(r.Owner))
		if known && owner.fold != nil && owner.fold.Checkpoint() != nil {
			defer f.reader.Pin(owner.fold.Checkpoint())()
		}
	}
	effects, err := t.fold.Step(event.Decoded)
	if err != nil {
		return nil, err
	}
	t.fold.Stored(event.Seq, len(event.Data))
	return &Entry{Effects: effects, ID: t.id, Key: event.Key, Seq: event.Seq, Thread: t.fold}, nil
}

// diagnose returns the damage that made a record fail to fold, or nil if the cause is a deletion.
func (f *Feed) diagnose(ctx context.Context, key events.Key, seq uint64, failure error) (damage, err error) {
	if streams.IsTransient(failure) {
		return nil, failure
	}
	err = f.reader.Outlived(ctx, key, seq)
	switch {
	case streams.IsTransient(err):
		return nil, err
	case errors.Is(err, history.ErrNoThread), errors.Is(failure, history.ErrNoOwner):
		return nil, nil
	}
	return failure, nil
}

// damaged returns nil for a thread that is being deleted, and leaves it to a copy's last record to tell of damage.
func (t *thread) damaged(event *history.Decoded) *Entry {
	if t.damage == nil || event.Staged {
		return nil
	}
	if t.id == "" && event.Record != nil && events.KeyOf(event.Record.Thread) == event.Key {
		t.id = event.Record.Thread
	}
	err := fmt.Errorf("thread %q: %w", cmp.Or(t.id, string(event.Key)), t.damage)
	return &Entry{Effects: fold.Effects{Record: event.Record}, ID: t.id, Key: event.Key, Seq: event.Seq, Err: err}
}
