package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	apiConsumerList       = "$JS.API.CONSUMER.LIST."
	advisoryMaxDeliveries = "$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES."
	// advisoryGroup makes one service, and not each, hear of a spent task.
	advisoryGroup = "services"
)

// Queue is where a queue of tasks stands.
type Queue struct {
	Name    string
	Created time.Time
	Waiting uint64 // tasks that no worker has taken
	Running int    // tasks in workers' hands
	// Unserved means that tasks wait, and that no worker has taken one since the queue was made.
	Unserved bool

	// spentUpTo is a sequence up to which a task that is still stored has had all its deliveries.
	spentUpTo uint64
}

// Queues lists the queues that exist.
func (s *Store) Queues(ctx context.Context) ([]Queue, error) {
	consumers, err := s.queueConsumers(ctx)
	var queues []Queue
	for _, info := range consumers {
		queue := Queue{Name: info.Name, Created: info.Created, Waiting: info.NumPending, Running: info.NumAckPending}
		queue.Unserved = info.NumPending > 0 && info.Delivered.Consumer == 0
		if info.NumRedelivered > 0 && info.NumAckPending == 0 {
			queue.spentUpTo = info.Delivered.Stream // the ack floor stays below a spent task
		} else if info.NumRedelivered > 0 {
			queue.spentUpTo = info.AckFloor.Stream
		}
		queues = append(queues, queue)
	}
	return queues, err
}

// consumerPage has Missing, which the client library's listing ignores.
type consumerPage struct {
	Error     *jetstream.APIError       `json:"error"`
	Total     int                       `json:"total"`
	Consumers []*jetstream.ConsumerInfo `json:"consumers"`
	Missing   []string                  `json:"missing"`
}

func (s *Store) queueConsumers(ctx context.Context) (all []*jetstream.ConsumerInfo, _ error) {
	for {
		var page consumerPage
		err := s.link.Retry(ctx, func() error {
			request := fmt.Appendf(nil, `{"offset":%d}`, len(all))
			reply, err := s.link.Request(ctx, apiConsumerList+s.names.TaskStream(), request)
			if err != nil {
				return err
			}
			page = consumerPage{}
			if err := json.Unmarshal(reply.Data, &page); err != nil {
				return err
			}
			if page.Error != nil {
				return page.Error
			}
			if len(page.Missing) > 0 {
				return link.ErrNoAnswer // they are electing a leader
			}
			return nil
		})
		if err != nil {
			return nil, link.UnlessNoStream(err)
		}
		all = append(all, page.Consumers...)
		if len(page.Consumers) == 0 || len(all) >= page.Total {
			return all, nil
		}
	}
}

// SetAckWait changes, for every queue that exists, how long a worker may be silent.
func (s *Store) SetAckWait(ctx context.Context, wait time.Duration) error {
	consumers, err := s.queueConsumers(ctx)
	for _, info := range consumers {
		if info.Config.AckWait == wait {
			continue
		}
		info.Config.AckWait = wait
		err = errors.Join(err, s.link.Do(ctx, func(ctx context.Context) error {
			_, err := s.link.JS.UpdateConsumer(ctx, s.names.TaskStream(), info.Config)
			return err
		}))
	}
	return err
}

// FailSpent fails the tasks of a queue that have had all their deliveries while nobody
// ran [Store.WatchQueues]. It is sure to find them only when no worker holds a task of that queue.
func (s *Store) FailSpent(ctx context.Context, queue Queue) error {
	for after := uint64(0); after < queue.spentUpTo; {
		m, err := s.link.Next(ctx, s.names.TaskStream(), s.names.Task(queue.Name, "*", "*"), after)
		if err != nil || m.Seq == 0 || m.Seq > queue.spentUpTo {
			return link.UnlessNoStream(err)
		}
		if err := s.failTask(ctx, queue.Name, m); err != nil {
			return err
		}
		after = m.Seq
	}
	return nil
}

// failTask writes a task's failure as its worker would have, and takes it off its queue.
func (s *Store) failTask(ctx context.Context, queue string, m link.Message) error {
	tokens := strings.Split(m.Subject, ".")
	key, ticket := events.Key(tokens[len(tokens)-2]), layout.TicketOf(tokens[len(tokens)-1])
	if !layout.IsKey(key) || ticket == "" {
		return s.link.Remove(ctx, s.names.TaskStream(), m.Seq, false)
	}
	write := events.Write{Format: events.Format, Type: events.TypeWrite, ID: events.NewID(), Ticket: ticket}
	write.Error = events.Errorf(events.NodeError, "the task was delivered %d times on the queue %q, "+
		"and no worker gave a result; they died, or sent no in-progress acks", layout.MaxDeliver, queue)
	data, failure := write.Encode()
	if failure != nil {
		return failure
	}
	if err := s.PublishWrite(ctx, s.names.Write(key), data); err != nil {
		return err
	}
	return s.Withdraw(ctx, key, ticket)
}

// WatchQueues acts on the server's advisories, which come at most once, until ctx ends.
// It fails a task as soon as it has had its deliveries, and calls onError if it cannot.
// It calls onPurge when someone purges the tasks or the timers of more than one thread.
func (s *Store) WatchQueues(ctx context.Context, onPurge func(), onError func(error)) error {
	_, stop, err := s.subscribe(advisoryMaxDeliveries+s.names.TaskStream()+".*", advisoryGroup, func(msg *nats.Msg) {
		if err := s.failAdvised(ctx, msg.Data); err != nil {
			onError(err)
		}
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, stop)
	for _, stream := range []string{s.names.TaskStream(), s.names.WakeStream()} {
		_, stop, err := s.subscribe(link.APIPurge+stream, "", func(msg *nats.Msg) {
			if !purgesOneThread(msg.Data) {
				onPurge()
			}
		})
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, stop)
	}
	return nil
}

func (s *Store) failAdvised(ctx context.Context, data []byte) error {
	var advisory struct {
		Queue string `json:"consumer"`
		Seq   uint64 `json:"stream_seq"`
	}
	if err := json.Unmarshal(data, &advisory); err != nil {
		return err
	}
	m, err := s.link.Get(ctx, s.names.TaskStream(), link.Selector{Seq: advisory.Seq})
	if err != nil || m.Seq == 0 {
		return link.UnlessNoStream(err)
	}
	return s.failTask(ctx, advisory.Queue, m)
}

func purgesOneThread(body []byte) bool {
	var request jetstream.StreamPurgeRequest
	_ = json.Unmarshal(body, &request) // an empty body purges everything
	isKey := func(token string) bool { return layout.IsKey(events.Key(token)) }
	return slices.ContainsFunc(strings.Split(request.Subject, "."), isKey)
}
