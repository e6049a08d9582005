package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

var errUnreadable = errors.New("its last records cannot be read: it is damaged")

// Blank returns a thread that has read nothing.
func (r *Reader) Blank(key events.Key) *Thread {
	t := &Thread{Thread: fold.New(r.Definition), Key: key}
	t.Inherited = r.Inherited(key)
	return t
}

// Open loads a thread that must exist.
func (r *Reader) Open(ctx context.Context, id string) (*Thread, error) {
	if err := events.CheckThreadID(id); err != nil {
		return nil, refusal.WrongCall("%w", err)
	}
	t, err := r.Load(ctx, events.KeyOf(id))
	if err != nil {
		return nil, fmt.Errorf("thread %q: %w", id, err)
	}
	if !t.Exists() {
		return nil, NoThread(id, t.Record())
	}
	return t, nil
}

// Load folds a thread up to its head, with the writes that its open tasks have.
// The thread need not exist.
func (r *Reader) Load(ctx context.Context, key events.Key) (*Thread, error) {
	t := r.Blank(key)
	head, err := r.source.Head(ctx, key)
	if err != nil || head.Seq == 0 || head.Staged {
		t.RecordSeq, t.Staged = head.Seq, head.Staged
		return t, err
	}
	header, err := events.ParseHeader(head.Data)
	if err != nil {
		return nil, &fold.Fault{Step: -1, Cause: fmt.Errorf("its last record: %w", err)}
	}
	if header.IsTombstone() {
		return t, t.applyRecord(head.Event)
	}
	if header.Index >= snapshotFromIndex {
		t = r.restore(ctx, t, header.Step)
	}
	if t.RecordSeq < head.Seq {
		err = r.read(ctx, t, pass{want: streams.Named})
	}
	if err == nil && t.RecordSeq < head.Seq {
		err = &fold.Fault{Step: header.Step, Cause: errUnreadable}
	}
	err = r.explain(ctx, key, head.Seq, err)
	if errors.Is(err, ErrNoThread) {
		return r.Load(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	return t, r.readOpenWrites(ctx, t)
}

// readOpenWrites reads the writes that no record names yet.
func (r *Reader) readOpenWrites(ctx context.Context, t *Thread) error {
	if t.Header().Status == events.Done {
		return nil
	}
	t.writeSeq = t.SuperstepSeq
	return r.read(ctx, t, pass{want: streams.Writes})
}
