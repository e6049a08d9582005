package history

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
)

// Through returns the thread of [Reader.EventAt].
func (r *Reader) Through(ctx context.Context, t *Thread, record *events.Header, seq uint64) (*Thread, error) {
	e, err := r.EventAt(ctx, t, record, seq)
	if err != nil {
		return nil, err
	}
	return e.Thread, nil
}
