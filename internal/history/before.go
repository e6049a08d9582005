package history

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
)

// Before folds all of a thread's events that precede its record at seq, which has the given header.
// If the thread is deleted meanwhile, the record may not follow from the result; see [Reader.Outlived].
func (r *Reader) Before(ctx context.Context, key events.Key, record *events.Header, seq uint64) (*Thread, error) {
	t := r.Blank(key)
	if seq <= 1 {
		return t, nil
	}
	if record.Index >= snapshotFromIndex {
		step := record.Step
		if record.IsCheckpoint() {
			step--
		}
		t = r.restore(ctx, t, step)
	}
	for _, err := range r.Follow(ctx, t, Range{Last: seq - 1}) {
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}
