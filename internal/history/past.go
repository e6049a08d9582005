package history

import (
	"context"
	"fmt"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Records folds a thread that must exist from its first event, and yields each of its records.
func (r *Reader) Records(ctx context.Context, id string) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		last, seq, err := r.headerAndSeq(ctx, id)
		if err != nil {
			yield(nil, err)
			return
		}
		t, more := r.Blank(events.KeyOf(id)), true
		err = r.read(ctx, t, pass{want: streams.Named, each: func(e *Event) bool {
			if e.Record != nil && t.Exists() {
				more = yield(e, nil)
			}
			return more
		}})
		if err == nil && (!t.Exists() || t.Header().Index < last.Index) {
			err = errUnreadable
		}
		if err != nil && more {
			yield(nil, fmt.Errorf("thread %q: %w", id, r.explain(ctx, t.Key, seq, err)))
		}
	}
}

// Checkpoints yields a thread's checkpoints, oldest first.
func (r *Reader) Checkpoints(ctx context.Context, id string) iter.Seq2[*fold.Checkpoint, error] {
	return func(yield func(*fold.Checkpoint, error) bool) {
		for e, err := range r.Records(ctx, id) {
			if err != nil {
				yield(nil, err)
				return
			}
			if e.Checkpoint != nil && !yield(e.Checkpoint, nil) {
				return
			}
		}
	}
}

// At folds a thread up to the barrier that follows a step, so that its
// checkpoint is that step's and it knows which of its tasks finished.
func (r *Reader) At(ctx context.Context, id string, step int) (*Thread, error) {
	last, seq, err := r.headerAndSeq(ctx, id)
	if err != nil {
		return nil, err
	}
	if last.Step < 0 {
		return nil, refusal.Refused("the thread %q has no checkpoint", id)
	}
	if step < 0 || step > last.Step {
		return nil, refusal.Refused("the thread %q has no step %d; it has steps 0 to %d", id, step, last.Step)
	}
	t := r.Blank(events.KeyOf(id))
	if step >= snapshotFromIndex {
		t = r.restore(ctx, t, step)
	}
	reached := false // a later step
	err = r.read(ctx, t, pass{want: streams.Named, stopBefore: func(next events.Event) bool {
		if !next.Write && t.Header().Step == step {
			header, err := events.ParseHeader(next.Data)
			reached = err == nil && header.Step != step
		}
		return reached
	}})
	t.writeSeq = t.SuperstepSeq // the writes that no record names may have been left out
	if err == nil && !reached {
		err = r.readOpenWrites(ctx, t)
	}
	if err == nil && t.Header().Step != step {
		err = fmt.Errorf("step %d cannot be read", step)
	}
	if err != nil {
		return nil, fmt.Errorf("thread %q: %w", id, r.explain(ctx, t.Key, seq, err))
	}
	return t, nil
}

// EventAt folds a thread up to the record at seq, which has the given header, and returns that
// record's event. It goes on from t, if that is the thread of an earlier result. It fails with
// [ErrNoThread] if the record has been deleted, and with [ErrBehind] if the log does not show it yet.
func (r *Reader) EventAt(ctx context.Context, t *Thread, record *events.Header, seq uint64) (*Event, error) {
	if t != nil && t.RecordSeq < seq {
		if e, _ := r.readTo(ctx, t, seq); e != nil { // otherwise its ID may have been used again
			return e, nil
		}
	}
	t = r.Blank(events.KeyOf(record.Thread))
	if record.Index >= snapshotFromIndex {
		step := record.Step
		if record.IsCheckpoint() {
			step-- // a snapshot does not hold the effects of its own record
		}
		t = r.restore(ctx, t, step)
	}
	e, err := r.readTo(ctx, t, seq)
	switch {
	case err != nil:
		return nil, r.explain(ctx, t.Key, seq, err)
	case e == nil:
		return nil, r.notShown(ctx, t.Key, seq)
	}
	return e, nil
}

// readTo returns nil if the log does not show the record at seq.
func (r *Reader) readTo(ctx context.Context, t *Thread, seq uint64) (*Event, error) {
	var last events.Event
	err := r.read(ctx, t, pass{want: streams.Named, stopBefore: func(next events.Event) bool {
		last = next
		return next.Seq >= seq
	}})
	if err != nil || last.Seq != seq {
		return nil, err
	}
	return t.step(events.Decode(last))
}

// Subgraphs lists the subgraph tasks that a thread's records before the sequence
// until have scheduled. A task's child thread exists only if it has started. It
// folds nothing, so it also serves a thread that is damaged or half deleted.
func (r *Reader) Subgraphs(ctx context.Context, key events.Key, until uint64) (tasks []fold.Subgraph, err error) {
	outline := fold.NewOutline(r.Definition)
	for event, err := range r.source.Read(ctx, key, streams.Query{Want: streams.Records}) {
		if err != nil || event.Seq >= until {
			return tasks, err
		}
		effects, err := outline.Step(events.Decode(event))
		if err != nil {
			return tasks, err
		}
		tasks = append(tasks, effects.Children...)
	}
	return tasks, nil
}
