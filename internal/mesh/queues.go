package mesh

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
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/service"
)

// advisoryGroup makes one service, and not each, hear of a spent task.
const advisoryGroup = "services"

// Queue is where a queue of tasks stands.
type Queue struct {
	Name    string
	Created time.Time
	Waiting uint64 // tasks that no worker has taken
	Running int    // tasks in workers' hands

	// spentUpTo is a sequence up to which a task that is still stored has had all its deliveries.
	spentUpTo uint64
}

// listQueues lists the queues that exist.
func listQueues(ctx context.Context, store *service.StoreLog) ([]Queue, error) {
	var queues []Queue
	for {
		var page struct {
			Error     *jetstream.APIError       `json:"error"`
			Total     int                       `json:"total"`
			Consumers []*jetstream.ConsumerInfo `json:"consumers"`
			Missing   []string                  `json:"missing"`
		}
		err := store.Link.Retry(ctx, func() error {
			reply, err := store.Link.Request(ctx, "$JS.API.CONSUMER.LIST."+store.Names.TaskStream(), fmt.Appendf(nil, `{"offset":%d}`, len(queues)))
			if page.Error, page.Missing = nil, nil; err == nil {
				err = json.Unmarshal(reply.Data, &page)
			}
			switch {
			case err == nil && page.Error != nil:
				return page.Error
			case err == nil && len(page.Missing) > 0:
				return link.ErrNoAnswer // they are electing a leader
			}
			return err
		})
		if err != nil {
			return nil, link.UnlessNoStream(err)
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

// failSpent fails the tasks of a queue that have had all their
// deliveries while nobody ran watchDerived. It is sure to find them only
// when no worker holds a task of that queue.
func (s *Server) failSpent(ctx context.Context, queue Queue) error {
	for after := uint64(0); after < queue.spentUpTo; {
		m, err := s.link.Next(ctx, s.layout.TaskStream(), s.layout.Task(queue.Name, "*", "*"), after)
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
func (s *Server) failTask(ctx context.Context, queue string, m link.Message) error {
	tokens := strings.Split(m.Subject, ".")
	key, ticket := events.Key(tokens[len(tokens)-2]), layout.TicketOf(tokens[len(tokens)-1])
	if !layout.IsKey(key) || ticket == "" {
		return s.link.Remove(ctx, s.layout.TaskStream(), m.Seq, false)
	}
	write := events.Write{Format: events.Format, Type: events.TypeWrite, ID: events.NewID(), Ticket: ticket, Error: events.Errorf(events.NodeError,
		"the task was delivered %d times on the queue %q, and no worker gave a result; they died, or sent no in-progress acks", layout.MaxDeliver, queue)}
	data, failure := write.Encode()
	if failure != nil {
		return failure
	}
	if err := s.store.PublishWrite(ctx, s.layout.Write(key), data); err != nil {
		return err
	}
	return s.store.Withdraw(ctx, key, ticket)
}

// watchDerived acts on the server's news, which comes at most once, until ctx
// ends. It fails a task as soon as it has had its deliveries, and asks for a sweep
// when someone asks to purge the tasks or the timers of more than one thread.
func (s *Server) watchDerived(ctx context.Context) error {
	spent, err := s.link.Conn.QueueSubscribe("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES."+s.layout.TaskStream()+".*", advisoryGroup, func(msg *nats.Msg) {
		s.warn("a task that no worker finished is not failed yet", s.failAdvised(ctx, msg.Data))
	})
	subs := []*nats.Subscription{spent}
	for _, stream := range []string{s.layout.TaskStream(), s.layout.WakeStream()} {
		sub, subErr := s.link.Conn.Subscribe(link.APIPurge+stream, func(msg *nats.Msg) {
			if !purgesOneThread(msg.Data) {
				s.sweepSoon()
			}
		})
		subs, err = append(subs, sub), errors.Join(err, subErr)
	}
	context.AfterFunc(ctx, func() {
		for _, sub := range subs {
			_ = sub.Unsubscribe() // fails only if it has ended already
		}
	})
	return link.Explain(err)
}

func (s *Server) failAdvised(ctx context.Context, data []byte) error {
	var advisory struct {
		Queue string `json:"consumer"`
		Seq   uint64 `json:"stream_seq"`
	}
	if err := json.Unmarshal(data, &advisory); err != nil {
		return err
	}
	m, err := s.link.Get(ctx, s.layout.TaskStream(), link.Selector{Seq: advisory.Seq})
	if err != nil || m.Seq == 0 {
		return link.UnlessNoStream(err)
	}
	return s.failTask(ctx, advisory.Queue, m)
}

func purgesOneThread(body []byte) bool {
	var request jetstream.StreamPurgeRequest
	_ = json.Unmarshal(body, &request) // an empty body purges everything
	for token := range strings.SplitSeq(request.Subject, ".") {
		if layout.IsKey(events.Key(token)) {
			return true
		}
	}
	return false
}

// SetAckWait changes, for every queue that exists, how long a worker may be silent.
func SetAckWait(ctx context.Context, store *service.StoreLog, wait time.Duration) error {
	queues, err := listQueues(ctx, store)
	for _, queue := range queues {
		err = errors.Join(err, store.Retry(ctx, func(ctx context.Context) error {
			consumer, err := store.JetStream().Consumer(ctx, store.Names.TaskStream(), queue.Name)
			if err != nil || consumer.CachedInfo().Config.AckWait == wait {
				return err
			}
			config := consumer.CachedInfo().Config
			config.AckWait = wait
			_, err = store.JetStream().UpdateConsumer(ctx, store.Names.TaskStream(), config)
			return err
		}))
	}
	return err
}
