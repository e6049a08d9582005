package streams

import (
	"context"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// QueueLength returns how many tasks wait in a queue, and how many it has given to
// workers since it was made. Both are zero for a queue that does not exist.
func (s *Store) QueueLength(ctx context.Context, queue string) (waiting int, taken uint64, _ error) {
	consumer, err := s.link.Consumer(ctx, s.names.TaskStream(), queue)
	if link.IsNoConsumer(err) {
		return 0, 0, nil
	}
	if err != nil {
		return 0, 0, err
	}
	info := consumer.CachedInfo()
	return int(info.NumPending), info.Delivered.Consumer, nil
}

// QueuedThreads lists the threads that have a task which no worker has acknowledged.
func (s *Store) QueuedThreads(ctx context.Context) ([]events.Key, error) {
	subjects, err := s.link.Subjects(ctx, s.names.TaskStream(), s.names.Task("*", "*", "*"))
	var keys []events.Key
	for _, subject := range subjects {
		tokens := strings.Split(subject, ".")
		if key := events.Key(tokens[len(tokens)-2]); layout.IsKey(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), link.UnlessNoStream(err)
}
