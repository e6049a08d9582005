package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Blobs holds the values that are too large for a message. A [*streams.Store] is one.
type Blobs interface {
	Blob(ctx context.Context, name string) ([]byte, error)
}

// FetchUpdate reads the update that a write names by update_ref. Its errors are
// those of a [fold.Fetch].
func FetchUpdate(ctx context.Context, blobs Blobs, name string) (map[string]any, error) {
	unreadable := func(cause error) error { return refusal.WrongCall("the update_ref %q: %w", name, cause) }
	data, err := blobs.Blob(ctx, name)
	switch {
	case errors.Is(err, streams.ErrTooLarge) || len(data) > events.MaxValueBytes:
		return nil, events.Errorf(events.TooLarge, "the update in the blob %q is over the limit of %d MiB",
			name, events.MaxValueBytes>>20)
	case errors.Is(err, streams.ErrNotFound) || errors.Is(err, streams.ErrDamaged):
		return nil, unreadable(err)
	case err != nil:
		return nil, err
	}
	value, err := events.ParseValue(data)
	if err != nil {
		return nil, unreadable(err)
	}
	update, isObject := value.(map[string]any)
	if !isObject {
		return nil, unreadable(fmt.Errorf("it holds a value of type %s, not an object", events.Kind(value)))
	}
	return update, nil
}
