package index

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/views"
)

// Fold makes the rows of a log that does not change, such as an export, one thread after the other.
func Fold(ctx context.Context, source views.Source) (*Batch, error) {
	log, batch := views.New(source), new(Batch)
	for thread, err := range log.Threads(ctx, views.Filter{}) {
		if err != nil {
			return nil, err
		}
		for e, err := range log.Reader().Records(ctx, thread.Thread) {
			if err != nil {
				return nil, err
			}
			batch.Add(thread.Thread, e.Effects, e.Thread.Thread)
		}
	}
	return batch, nil
}
