package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// TaskMessage is a task in a worker's hands. If an answer is lost, the task is delivered again.
type TaskMessage interface {
	Data() []byte
	InProgress() error
	Ack() error
	Nak() error
	NakWithDelay(delay time.Duration) error
	Term() error
}

// QueueReader takes tasks from a queue, as a worker with a stock client does.
type QueueReader struct {
	// AckWait is how long a worker may be silent about a task.
	AckWait time.Duration
	// MaxBatch is the most tasks that one fetch may ask for, or 0 if there is no limit.
	MaxBatch int

	consumer jetstream.Consumer
}

// ReadQueue is [Store.EnsureQueue], and then binds to the queue.
func (s *Store) ReadQueue(ctx context.Context, queue string) (*QueueReader, error) {
	if err := s.EnsureQueue(ctx, queue); err != nil {
		return nil, err
	}
	consumer, err := s.link.Consumer(ctx, s.names.TaskStream(), queue)
	if link.IsNoConsumer(err) {
		return nil, fmt.Errorf("the queue %s: %w", queue, ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	config := consumer.CachedInfo().Config
	return &QueueReader{AckWait: config.AckWait, MaxBatch: config.MaxRequestBatch, consumer: consumer}, nil
}

// Fetch passes on tasks as they come, until it has had most or ctx ends, which must have a deadline.
func (q *QueueReader) Fetch(ctx context.Context, most int, take func(TaskMessage)) error {
	batch, err := q.consumer.Fetch(most, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		take(msg)
	}
	return batch.Error()
}
