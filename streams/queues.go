package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// Queue is where a queue of tasks stands.
type Queue struct {
	Name    string
	Created time.Time
	Waiting uint64 // tasks that no worker has taken
	Running int    // tasks in workers' hands

	// spentUpTo is a sequence up to which a task that is still stored has had all its deliveries.
	spentUpTo uint64
}

// Queues lists the queues that exist.
func (s *Store) Queues(ctx context.Context) ([]Queue, error) {
	var queues []Queue
	for {
		var page struct {
			Error     *jetstream.APIError       `json:"error"`
			Total     int                       `json:"total"`
			Consumers []*jetstream.ConsumerInfo `json:"consumers"`
			Missing   []string                  `json:"missing"`
		}
		err := s.link.retry(ctx, func() error {
			reply, err := s.link.request(ctx, "$JS.API.CONSUMER.LIST."+s.names.taskStream(), fmt.Appendf(nil, `{"offset":%d}`, len(queues)))
			if page.Error, page.Missing = nil, nil; err == nil {
				err = json.Unmarshal(reply.Data, &page)
			}
			switch {
			case err == nil && page.Error != nil:
				return page.Error
			case err == nil && len(page.Missing) > 0:
				return errNoAnswer // they are electing a leader
			}
			return err
		})
		if err != nil {
			return nil, unlessNoStream(err)
		}
		for _, info := range page.Consumers {
			queue := Queue{Name: info.Name, Created: info.Created, Waiting: info.NumPending, Running: info.NumAckPending}
			if info.NumRedelivered > 0 && info.NumAckPending == 0 {
				queue.spentUpTo = info.Delivered.Stream // the ack floor stays below a spent task
			} else if info.NumRedelivered > 0 {
				queue.spentUpTo = info.AckFloor.Stream
			}
			queues = append(queues, queue)
		}
		if len(page.Consumers) == 0 || len(queues) >= page.Total {
			return queues, nil
		}
	}
}

// FailSpent fails the tasks of a queue that have had all their
// deliveries while nobody ran [Store.WatchDerived]. It is sure to find them only
// when no worker holds a task of that queue.
func (s *Store) FailSpent(ctx context.Context, queue Queue) error {
	for after := uint64(0); after < queue.spentUpTo; {
		m, err := s.next(ctx, s.names.taskStream(), s.names.task(queue.Name, "*", "*"), after)
		if err != nil || m.seq == 0 || m.seq > queue.spentUpTo {
			return unlessNoStream(err)
		}
		if err := s.failTask(ctx, queue.Name, m); err != nil {
			return err
		}
		after = m.seq
	}
	return nil
}

// failTask writes a task's failure as its worker would have, and takes it off its queue.
func (s *Store) failTask(ctx context.Context, queue string, m message) error {
	tokens := strings.Split(m.subject, ".")
	key, ticket := events.Key(tokens[len(tokens)-2]), ticketOf(tokens[len(tokens)-1])
	if !isKey(key) || ticket == "" {
		return s.remove(ctx, s.names.taskStream(), m.seq, false)
	}
	write := events.Write{Format: events.Format, Type: events.TypeWrite, ID: events.NewID(), Ticket: ticket, Error: events.Errorf(events.NodeError,
		"the task was delivered %d times on the queue %q, and no worker gave a result; they died, or sent no in-progress acks", maxDeliver, queue)}
	data, failure := write.Encode()
	if failure != nil {
		return failure
	}
	if err := s.PublishWrite(ctx, s.names.write(key), data); err != nil {
		return err
	}
	return s.Withdraw(ctx, key, ticket)
}

// WatchDerived acts on the server's news, which comes at most once, until ctx
// ends. It fails a task as soon as it has had its deliveries, and calls purged
// when someone asks to purge the tasks or the timers of more than one thread.
func (s *Store) WatchDerived(ctx context.Context, purged func(), failed func(error)) error {
	spent, err := s.Conn().QueueSubscribe("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES."+s.names.taskStream()+".*", pinGroup, func(msg *nats.Msg) {
		if err := s.failAdvised(ctx, msg.Data); err != nil && ctx.Err() == nil {
			failed(err)
		}
	})
	subs := []*nats.Subscription{spent}
	for _, stream := range []string{s.names.taskStream(), s.names.wakeStream()} {
		sub, subErr := s.Conn().Subscribe(apiPurge+stream, func(msg *nats.Msg) {
			if !purgesOneThread(msg.Data) {
				purged()
			}
		})
		subs, err = append(subs, sub), errors.Join(err, subErr)
	}
	context.AfterFunc(ctx, func() {
		for _, sub := range subs {
			_ = sub.Unsubscribe() // fails only if it has ended already
		}
	})
	return explain(err)
}

func (s *Store) failAdvised(ctx context.Context, data []byte) error {
	var advisory struct {
		Queue string `json:"consumer"`
		Seq   uint64 `json:"stream_seq"`
	}
	if err := json.Unmarshal(data, &advisory); err != nil {
		return err
	}
	m, err := s.get(ctx, s.names.taskStream(), selector{Seq: advisory.Seq})
	if err != nil || m.seq == 0 {
		return unlessNoStream(err)
	}
	return s.failTask(ctx, advisory.Queue, m)
}

func purgesOneThread(body []byte) bool {
	var request jetstream.StreamPurgeRequest
	_ = json.Unmarshal(body, &request) // an empty body purges everything
	for token := range strings.SplitSeq(request.Subject, ".") {
		if isKey(events.Key(token)) {
			return true
		}
	}
	return false
}

// SetAckWait changes, for every queue that exists, how long a worker may be silent.
func (s *Store) SetAckWait(ctx context.Context, wait time.Duration) error {
	queues, err := s.Queues(ctx)
	for _, queue := range queues {
		err = errors.Join(err, s.Retry(ctx, func(ctx context.Context) error {
			consumer, err := s.js.Consumer(ctx, s.names.taskStream(), queue.Name)
			if err != nil || consumer.CachedInfo().Config.AckWait == wait {
				return err
			}
			config := consumer.CachedInfo().Config
			config.AckWait = wait
			_, err = s.js.UpdateConsumer(ctx, s.names.taskStream(), config)
			return err
		}))
	}
	return err
}
