package history

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// RecordAt returns the whole of a thread's record at seq, for one who has seen
// only the pointer to it. It returns nil if the thread has been deleted, or its
// head is staged.
func (r *Reader) RecordAt(ctx context.Context, key events.Key, seq uint64) ([]byte, error) {
	for event, err := range r.source.Read(ctx, key, streams.Query{AfterRecord: seq - 1, Want: streams.Records}) {
		if err != nil || event.Seq == seq {
			return event.Data, err
		}
		break
	}
	if err := r.notShown(ctx, key, seq); !errors.Is(err, ErrNoThread) {
		return nil, err
	}
	return nil, nil
}
