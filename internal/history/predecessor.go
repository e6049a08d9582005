package history

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// Predecessor returns the tombstone that a thread's log begins with, or nil if
// its ID has not been used before.
func (r *Reader) Predecessor(ctx context.Context, key events.Key) (*events.Record, error) {
	for first, err := range r.source.Read(ctx, key, streams.Query{Want: streams.Records}) {
		if err != nil {
			return nil, err
		}
		if !events.IsTombstone(first.Data) { // damage shows when the thread is folded
			break
		}
		return events.ParseRecord(first.Data)
	}
	return nil, nil
}

// IsFork reports whether the log before a sequence holds a copy of another thread's. Its first
// record tells, unless the ID is in use again: a fork may have been given that of its deleted ancestor.
func (r *Reader) IsFork(ctx context.Context, key events.Key, until uint64) (bool, error) {
	reused := false
	for event, err := range r.source.Read(ctx, key, streams.Query{Want: streams.Records}) {
		if err != nil || event.Seq >= until {
			return false, err
		}
		record, err := events.ParseRecord(event.Data)
		switch {
		case err != nil:
			return false, err
		case record.IsTombstone():
			reused = true
		case events.KeyOf(record.Thread) != key || record.ForkedFrom() != nil:
			return true, nil
		case !reused:
			return false, nil
		}
	}
	return false, nil
}
