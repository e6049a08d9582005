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

// IsFork reports whether the log before a sequence begins with another thread's records.
func (r *Reader) IsFork(ctx context.Context, key events.Key, until uint64) (bool, error) {
	for event, err := range r.source.Read(ctx, key, streams.Query{Want: streams.Records}) {
		if err != nil || event.Seq >= until {
			return false, err
		}
		if events.IsTombstone(event.Data) {
			continue
		}
		header, err := events.ParseHeader(event.Data)
		return err == nil && events.KeyOf(header.Thread) != key, err
	}
	return false, nil
}
