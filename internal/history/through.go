package history

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// Through folds a thread up to and including the record at seq, which has the
// given header. It goes on from t, if that is an earlier result for the same
// thread. It fails with [ErrNoThread] if the record has been deleted, and with
// [ErrBehind] if the log does not show it yet.
func (r *Reader) Through(ctx context.Context, t *Thread, record *events.Header, seq uint64) (*Thread, error) {
	if t != nil && t.RecordSeq <= seq && r.readUpTo(ctx, t, seq) == nil && t.RecordSeq == seq {
		return t, nil
	}
	t = r.Blank(events.KeyOf(record.Thread))
	if record.Index >= snapshotFromIndex {
		// A snapshot does not hold the signals that its own record left unused.
		restored := r.restore(ctx, t, record.Step)
		if restored.RecordSeq < seq || restored.RecordSeq == seq && len(restored.Record().Unused) == 0 {
			t = restored
		}
	}
	if err := r.readUpTo(ctx, t, seq); err != nil {
		return nil, r.explain(ctx, t.Key, seq, err)
	}
	if t.RecordSeq != seq {
		return nil, r.notShown(ctx, t.Key, seq)
	}
	return t, nil
}

func (r *Reader) readUpTo(ctx context.Context, t *Thread, seq uint64) error {
	if t.RecordSeq == seq {
		return nil
	}
	for event, err := range r.source.Read(ctx, t.Key, streams.Query{AfterRecord: t.RecordSeq, AfterWrite: t.writeSeq, Want: streams.Named}) {
		if err != nil || event.Seq > seq {
			return err
		}
		if err := t.Take(event); err != nil || event.Seq == seq {
			return err
		}
	}
	return nil
}
