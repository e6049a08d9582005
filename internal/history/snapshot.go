package history

import (
	"bytes"
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// A shorter thread is read whole sooner than its snapshot is looked for.
	snapshotFromIndex = 32
	// A snapshot up to this size is stored once more, behind the next. Otherwise the
	// steps just before a new snapshot could only be reached from the thread's first.
	maxKeptSnapshot = 256 << 10
)

var betweenSnapshots = []byte{0}

// Snapshots returns what to store of a thread that is at a barrier: its snapshot, and perhaps the one before.
func (t *Thread) Snapshots() ([]byte, error) {
	t.Unsaved = 0
	data, err := t.Snapshot(t.RecordSeq)
	if err != nil {
		return nil, err
	}
	earlier := t.saved
	t.keepSnapshot(data)
	if earlier == nil || t.saved == nil {
		return data, nil
	}
	return slices.Concat(data, betweenSnapshots, earlier), nil
}

func (t *Thread) keepSnapshot(data []byte) {
	t.saved = nil
	if len(data) <= maxKeptSnapshot {
		t.saved = data
	}
}

// restore returns the thread at its latest sound snapshot that is not past the step. If there is none, it returns blank.
func (r *Reader) restore(ctx context.Context, blank *Thread, step int) *Thread {
	stored, err := r.source.Snapshot(ctx, blank.Key)
	if err != nil {
		return blank
	}
	for data := range bytes.SplitSeq(stored, betweenSnapshots) {
		if t := r.restoreFrom(ctx, blank, data, step); t != nil {
			return t
		}
	}
	return blank
}

func (r *Reader) restoreFrom(ctx context.Context, blank *Thread, data []byte, step int) *Thread {
	snapshot, err := fold.ParseSnapshot(data)
	if err != nil {
		return nil
	}
	seq, taken := snapshot.Barrier()
	if taken > step || seq == 0 {
		return nil
	}
	for event, err := range r.source.Read(ctx, blank.Key, streams.Query{AfterRecord: seq - 1, Want: streams.Records}) {
		if err != nil {
			break
		}
		restored, err := snapshot.Restore(event.Data, r.Definition)
		if err != nil {
			break
		}
		restored.Inherited = blank.Inherited // for the next thread of its ID
		t := &Thread{Thread: restored, Key: blank.Key}
		t.Stored(event.Seq, 0)
		t.keepSnapshot(data)
		return t
	}
	return nil
}
