package streams

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/word"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	// queueTrust is how long Dispatch relies on having seen a queue's consumer.
	queueTrust     = 5 * time.Second
	maxTicketBytes = 256
)

// Dispatch is a task for a queue.
type Dispatch struct {
	Queue string
	Task  *events.Task
}

// EnsureQueue makes sure that the stream of tasks has a durable pull consumer
// named after the queue, and that the bucket of blobs exists. It leaves an
// existing consumer as it is. A worker on an existing server only looks, and
// gets [ErrNotFound] until a fold service has made the queue.
func (s *Store) EnsureQueue(ctx context.Context, queue string) error {
	if s.cfg.Mode == ReadOnly {
		return ErrReadOnly
	}
	if err := word.CheckQueue(queue); err != nil {
		return fmt.Errorf("the queue name %q %w", queue, err)
	}
	_, err := s.link.Consumer(ctx, s.names.TaskStream(), queue)
	missing := link.IsNoConsumer(err)
	switch mayCreate := s.knowsLayout() == nil; {
	case missing && !mayCreate:
		err = ErrNotFound
	case missing:
		err = s.createQueue(ctx, queue)
	case err == nil && mayCreate:
		err = s.createBlobs(ctx)
	}
	if err == nil && s.embedded != nil {
		err = s.notePersistMode(ctx)
	}
	if err != nil {
		return fmt.Errorf("the queue %s: %w", queue, err)
	}
	s.queues.Store(queue, time.Now())
	return nil
}

// taskStream describes the stream of tasks. To sync it costs two fsyncs a task, which only a replicated
// stream shares among tasks. It goes unsynced only in the embedded server, since that drops it after a
// power cut. Elsewhere one would bring back tasks that were finished or withdrawn.
func (s *Store) taskStream() jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: s.names.TaskStream(), Description: "foldgraph: tasks for workers (derived)",
		Subjects:  []string{s.names.Task("*", "*", "*")},
		Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew,
	}
	if s.embedded != nil {
		config.PersistMode = jetstream.AsyncPersistMode
	} else {
		config.AllowAtomicPublish = true
	}
	return config
}

// notePersistMode asks the server, since a stream keeps the mode that it was made with.
func (s *Store) notePersistMode(ctx context.Context) error {
	info, err := s.link.FindStream(ctx, s.taskStream(), false)
	if err == nil {
		s.asyncTasks.Store(info.Config.PersistMode == jetstream.AsyncPersistMode)
	}
	return link.UnlessNoStream(err)
}

func (s *Store) createQueue(ctx context.Context, queue string) error {
	if err := s.createBlobs(ctx); err != nil {
		return err
	}
	err := s.shape().EnsureDerived(ctx, s.link, s.taskStream(), layout.ShareOfTasks)
	if err != nil {
		return err
	}
	return s.link.EnsureConsumer(ctx, s.names.TaskStream(), jetstream.ConsumerConfig{
		Durable: queue, FilterSubject: s.names.Task(queue, "*", "*"), AckPolicy: jetstream.AckExplicitPolicy,
		AckWait: s.cfg.AckWait, MaxDeliver: layout.MaxDeliver, MaxAckPending: events.MaxTasks, MaxWaiting: 4096,
	})
}

// Dispatch queues a thread's tasks, but none whose ticket is queued already. A
// state too large for a message goes to the bucket of blobs, as state_ref.
// Tasks without PublishTo and StreamTo are sent with the thread's.
func (s *Store) Dispatch(ctx context.Context, key events.Key, tasks []Dispatch) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	var queues []string
	for _, d := range tasks {
		if !slices.Contains(queues, d.Queue) {
			queues = append(queues, d.Queue)
		}
	}
	ensure := func(ctx context.Context, trust time.Duration) error {
		for _, queue := range queues {
			if seen, ok := s.queues.Load(queue); !ok || time.Since(seen.(time.Time)) >= trust {
				if err := s.EnsureQueue(ctx, queue); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err := ensure(ctx, queueTrust)
	d := &dispatching{Store: s, key: key}
	for err == nil && len(tasks) > 0 {
		var messages []*outgoing
		messages, err = d.encodeSome(ctx, tasks)
		if err == nil {
			tasks = tasks[len(messages):]
			err = s.storeAll(ctx, messages, func(ctx context.Context) error { return ensure(ctx, 0) })
		}
	}
	if err != nil {
		return fmt.Errorf("dispatch tasks: %w", err)
	}
	return nil
}

// dispatching is one Dispatch.
type dispatching struct {
	*Store
	key    events.Key
	queued map[string]bool // nil until a state is too large
}

// encodeSome encodes about a window of the first tasks, which bounds memory.
func (d *dispatching) encodeSome(ctx context.Context, tasks []Dispatch) (messages []*outgoing, _ error) {
	for size := 0; len(messages) < min(len(tasks), link.Window) && size < windowBytes; {
		next := tasks[len(messages)]
		data, err := d.encode(ctx, *next.Task)
		if err != nil {
			return nil, fmt.Errorf("the task of %s: %w", next.Task.Node, err)
		}
		m := &outgoing{subject: d.names.Task(next.Queue, d.key, layout.TicketToken(next.Task.Ticket)), data: data}
		m.async = d.asyncTasks.Load()
		m.expect(0)
		next.Task.SetTraceHeaders(m.set)
		messages, size = append(messages, m), size+len(data)
	}
	return messages, nil
}

func (d *dispatching) encode(ctx context.Context, task events.Task) ([]byte, error) {
	if task.Ticket == "" || len(task.Ticket) > maxTicketBytes {
		return nil, fmt.Errorf("a ticket has 1 to %d bytes, and this one has %d", maxTicketBytes, len(task.Ticket))
	}
	if task.PublishTo == "" && task.StreamTo == "" {
		task.PublishTo, task.StreamTo = d.WriteSubject(d.key), d.names.Chunk(d.key, task.Ticket)
	}
	if d.pacer.gathers() {
		task.Batch = d.streamFor(d.key)
	}
	data, err := events.Marshal(&task)
	if err != nil || len(data) <= d.MaxMessage() {
		return data, err
	}
	state := task.State
	task.State, task.StateRef = events.Optional{}, statePrefix(d.key)+layout.TicketToken(task.Ticket)
	data, err = events.Marshal(&task)
	if err != nil {
		return nil, err
	}
	if len(data) > d.MaxMessage() {
		return nil, tooLarge("without its state, the task", len(data), d.MaxMessage())
	}
	return data, d.putState(ctx, &task, state)
}

func (d *dispatching) putState(ctx context.Context, task *events.Task, state events.Optional) (err error) {
	if d.queued == nil {
		d.queued, err = d.Queued(ctx, d.key)
		if err != nil {
			return err
		}
		// Nothing tells us when a worker takes a task off, so earlier states go now.
		if err := d.removeStates(ctx, d.key, func(ticket string) bool { return !d.queued[ticket] }); err != nil {
			return err
		}
	}
	if d.queued[task.Ticket] { // a worker may be reading the blob
		if meta, err := d.blobMeta(ctx, task.StateRef); err != nil || meta != nil {
			return err
		}
	}
	data, err := state.MarshalJSON()
	if err != nil {
		return err
	}
	return d.PutBlob(ctx, task.StateRef, data)
}

// Queued returns the tickets of a thread's tasks that no worker has acknowledged.
// A task that has had all its deliveries stays until it is withdrawn.
func (s *Store) Queued(ctx context.Context, key events.Key) (map[string]bool, error) {
	if err := s.mayRead(key); err != nil {
		return nil, err
	}
	subjects, err := s.queuedSubjects(ctx, key)
	tickets := make(map[string]bool, len(subjects))
	for _, subject := range subjects {
		tickets[layout.TicketOf(layout.LastToken(subject))] = true
	}
	return tickets, err
}

func (s *Store) queuedSubjects(ctx context.Context, key events.Key) ([]string, error) {
	subjects, err := s.link.Subjects(ctx, s.names.TaskStream(), s.names.Task("*", key, "*"))
	return subjects, link.UnlessNoStream(err)
}

// Withdraw takes tasks off their queues, and removes their states' blobs. With
// no ticket it takes all of the thread's.
func (s *Store) Withdraw(ctx context.Context, key events.Key, tickets ...string) error {
	if err := s.mayChange(key); err != nil {
		return err
	}
	if len(tickets) == 0 {
		return s.withdrawAll(ctx, key, false)
	}
	doomed := make(map[string]bool, len(tickets))
	for _, ticket := range tickets {
		doomed[ticket] = true
	}
	if err := link.UnlessNoStream(s.unqueue(ctx, key, doomed)); err != nil {
		return err
	}
	if len(tickets) == 1 { // spares a listing of the bucket
		return s.removeBlob(ctx, statePrefix(key)+layout.TicketToken(tickets[0]), true)
	}
	return s.removeStates(ctx, key, func(ticket string) bool { return doomed[ticket] })
}

func (s *Store) unqueue(ctx context.Context, key events.Key, doomed map[string]bool) error {
	stream, all := s.names.TaskStream(), s.names.Task("*", key, "*")
	newest, err := s.link.Last(ctx, stream, all)
	if err != nil || newest.Seq == 0 {
		return err
	}
	queued, err := s.queuedSubjects(ctx, key)
	if err != nil {
		return err
	}
	subjects := slices.DeleteFunc(slices.Clone(queued), func(subject string) bool {
		return !doomed[layout.TicketOf(layout.LastToken(subject))]
	})
	if len(subjects) == len(queued) { // a cancelled fan-out goes in one request
		subjects = []string{all}
	}
	for _, subject := range subjects {
		if err := s.link.Purge(ctx, stream, subject, newest.Seq+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) withdrawAll(ctx context.Context, key events.Key, erase bool) error {
	subjects, err := s.queuedSubjects(ctx, key)
	if len(subjects) > 0 {
		err = s.removeSpan(ctx, s.names.TaskStream(), s.names.Task("*", key, "*"), span{below: link.Everything}, erase)
	}
	if err := link.UnlessNoStream(err); err != nil {
		return err
	}
	return s.removeStates(ctx, key, func(string) bool { return true })
}

func statePrefix(key events.Key) string { return "state/" + string(key) + "/" }

func (s *Store) removeStates(ctx context.Context, key events.Key, doomed func(ticket string) bool) error {
	return s.removeBlobs(ctx, func(name string) bool {
		ticket, isState := strings.CutPrefix(name, statePrefix(key))
		return isState && doomed(layout.TicketOf(ticket))
	})
}
