package streams

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// WithdrawUntaken takes those of a thread's tasks off their queues that no worker has taken.
// For each ticket that was in a queue, it reports whether a worker may have it.
func (s *Store) WithdrawUntaken(ctx context.Context, key events.Key) (taken map[string]bool, _ error) {
	if err := s.mayChange(key); err != nil {
		return nil, err
	}
	subjects, err := s.queuedSubjects(ctx, key)
	if err != nil {
		return nil, err
	}
	byQueue := map[string][]string{}
	for _, subject := range subjects {
		tokens := strings.Split(subject, ".")
		queue := tokens[len(tokens)-3]
		byQueue[queue] = append(byQueue[queue], subject)
	}
	taken = map[string]bool{}
	for queue, subjects := range byQueue {
		if err := s.withdrawUntakenFrom(ctx, queue, subjects, taken); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

func (s *Store) withdrawUntakenFrom(ctx context.Context, queue string, subjects []string, taken map[string]bool) error {
	stream := s.names.TaskStream()
	before, err := s.delivered(ctx, queue)
	if err != nil {
		return err
	}
	var withdrawn []string
	for _, subject := range subjects {
		ticket := layout.TicketOf(layout.LastToken(subject))
		m, err := s.link.Last(ctx, stream, subject)
		if err != nil {
			return err
		}
		taken[ticket] = m.Seq <= before.Stream // one that has gone was acknowledged
		if taken[ticket] {
			continue
		}
		if err := s.link.Purge(ctx, stream, subject, m.Seq+1); err != nil {
			return err
		}
		withdrawn = append(withdrawn, ticket)
	}
	after, err := s.delivered(ctx, queue)
	for _, ticket := range withdrawn {
		taken[ticket] = after.Consumer != before.Consumer // any delivery meanwhile may have been of this task
	}
	return err
}

// delivered is how far a queue has handed out its tasks.
func (s *Store) delivered(ctx context.Context, queue string) (jetstream.SequenceInfo, error) {
	consumer, err := s.link.Consumer(ctx, s.names.TaskStream(), queue)
	if link.IsNoConsumer(err) {
		return jetstream.SequenceInfo{}, nil
	}
	if err != nil {
		return jetstream.SequenceInfo{}, err
	}
	return consumer.CachedInfo().Delivered, nil
}
