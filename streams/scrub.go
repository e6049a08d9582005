package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/filestore"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// A message that was acknowledged, purged or expired can no longer be erased: the server
// keeps its bytes in its block file. They go only when that file is removed, or when it is
// rewritten, which the server does when it has gone on to another block, over half of the
// file is dead, and a message that is not its first is removed.

const (
	// paddingQueue cannot be the name of a queue, so no worker gets its messages.
	paddingQueue = "=padding"
	paddingBytes = 256 << 10
	// requeueBatch is how many waiting tasks are held at once.
	requeueBatch = 32
)

// Scrub clears the store's files of the tasks that workers have acknowledged, after [Store.Purge]
// has erased some threads. None of those is older than since, which may be zero. It returns
// what it cannot reach, apart from other threads.
func (s *Store) Scrub(ctx context.Context, since time.Time) ([]events.Remnant, error) {
	if err := s.writable(); err != nil {
		return nil, err
	}
	var remnants []events.Remnant
	add := func(kind events.RemnantKind, format string, args ...any) {
		remnants = append(remnants, events.Remnant{Kind: kind, Detail: fmt.Sprintf(format, args...)})
	}
	clean, err := s.scrubTasks(ctx)
	switch err = link.UnlessNoStream(err); {
	case errors.Is(err, ErrFull):
		add(events.RemnantQueue, "the store is too full to rewrite the files of the task queues; "+
			"make room, and erase the thread again")
	case err != nil:
		return nil, fmt.Errorf("clear the task queues' files: %w", err)
	case !clean:
		add(events.RemnantQueue, "a finished task of the thread may share a file with one "+
			"that a worker holds now; it goes when that has finished")
	}
	if _, err := s.dropDeadBlocks(ctx, s.names.BlobStream()); link.UnlessNoStream(err) != nil {
		return nil, err
	}
	for _, stream := range s.noticeStreams() {
		info, err := s.dropDeadBlocks(ctx, stream)
		if link.UnlessNoStream(err) != nil {
			return nil, err
		}
		if err == nil && mayHaveDropped(info, since) {
			add(events.RemnantNotices, "a message about the thread that had expired from %s "+
				"may share a file with later ones; it goes with those", stream)
		}
	}
	if s.replicas > 1 {
		add(events.RemnantReplicationLog, "the servers' own replication logs hold recent messages, "+
			"until they compact those logs")
	}
	if s.embedded != nil && s.embedded.Originals() != "" {
		add(events.RemnantRepair, "a repair has kept the originals of files in %s; remove them", s.embedded.Originals())
	}
	return remnants, nil
}

// mayHaveDropped reports whether a stream's limits may have removed a message that was stored
// after since, and left its file.
func mayHaveDropped(info *jetstream.StreamInfo, since time.Time) bool {
	config, state := info.Config, info.State
	if state.Msgs == 0 || state.Msgs == state.LastSeq {
		return false
	}
	expired := config.MaxAge > 0 && min(time.Since(since), time.Since(info.Created)) > config.MaxAge
	crowded := config.MaxBytes > 0 && int64(state.Bytes) > config.MaxBytes/2 ||
		config.MaxMsgs > 0 && int64(state.Msgs) > config.MaxMsgs/2
	return expired || crowded
}

// dropDeadBlocks removes the files before a stream's first message, which the server
// may keep for its own notes of deletions. It describes the stream.
func (s *Store) dropDeadBlocks(ctx context.Context, stream string) (*jetstream.StreamInfo, error) {
	info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: stream}, false)
	if err != nil {
		return nil, err
	}
	return info, s.purgeFiles(ctx, stream, info.State.FirstSeq)
}

// purgeFiles purges a stream below a sequence. The server removes the files of a stream
// that it has emptied in the background, and a second purge waits for that.
func (s *Store) purgeFiles(ctx context.Context, stream string, below uint64) error {
	if err := s.link.Purge(ctx, stream, "", below); err != nil {
		return err
	}
	return s.link.Purge(ctx, stream, "", below)
}

// scrubTasks leaves the files of the queues with no task that had been acknowledged.
// It does not touch the tasks that workers hold, which would then run twice, and so
// reports false if there are any.
func (s *Store) scrubTasks(ctx context.Context) (clean bool, err error) {
	stream := s.names.TaskStream()
	state, err := s.link.State(ctx, stream)
	if err != nil {
		return true, err
	}
	if state.Messages > 0 {
		if err := s.rewriteTasks(ctx); err != nil {
			return false, err
		}
	}
	info, err := s.dropDeadBlocks(ctx, stream)
	return err == nil && (info.State.Msgs == 0 || info.State.FirstSeq > state.LastSeq), err
}

// rewriteTasks makes the server begin a new block, moves the waiting tasks there, and has it
// rewrite the block that was its last.
func (s *Store) rewriteTasks(ctx context.Context) (err error) {
	stream, subject := s.names.TaskStream(), s.names.Task(paddingQueue, "any", "any")
	if err := s.link.Purge(ctx, stream, subject, link.Everything); err != nil { // what a crash has left
		return err
	}
	// Of two messages that stay in the last block, the second is not its first.
	var anchors [2]uint64
	for i := range anchors {
		anchors[i], err = s.link.Put(ctx, &nats.Msg{Subject: subject}, nil)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.link.Remove(context.WithoutCancel(ctx), stream, anchors[i], false)) }()
	}
	padding := &nats.Msg{Subject: subject, Data: make([]byte, min(paddingBytes, s.MaxMessage()))}
	for written := 0; written <= filestore.BlockBytes; written += len(padding.Data) {
		seq, err := s.link.Put(ctx, padding, nil)
		if err == nil {
			err = s.link.Remove(ctx, stream, seq, false) // so it takes up the file, and none of the store's limit
		}
		if err != nil {
			return err
		}
	}
	return s.requeueWaiting(ctx)
}

// requeueWaiting moves the tasks that no worker has taken to the ends of their queues, in order.
func (s *Store) requeueWaiting(ctx context.Context) error {
	var queues []*jetstream.ConsumerInfo
	err := s.Retry(ctx, func(ctx context.Context) error {
		stream, err := s.link.JS.Stream(ctx, s.names.TaskStream())
		if err != nil {
			return err
		}
		listing := stream.ListConsumers(ctx)
		queues = nil
		for queue := range listing.Info() {
			queues = append(queues, queue)
		}
		return listing.Err()
	})
	if err != nil {
		return err
	}
	for _, queue := range queues {
		for waiting := int(queue.NumPending); waiting > 0; {
			taken, err := s.takeTasks(ctx, queue.Name, min(waiting, requeueBatch))
			if err != nil {
				return err
			}
			if len(taken) == 0 {
				break
			}
			fresh, err := s.requeue(ctx, taken)
			if err != nil {
				return err
			}
			waiting -= fresh
		}
	}
	return nil
}

// takeTasks pulls tasks as a worker does, so that no worker gets them meanwhile.
func (s *Store) takeTasks(ctx context.Context, queue string, most int) (taken []jetstream.Msg, err error) {
	err = s.Retry(ctx, func(ctx context.Context) error {
		consumer, err := s.link.JS.Consumer(ctx, s.names.TaskStream(), queue)
		if err != nil {
			return err
		}
		batch, err := consumer.FetchNoWait(most)
		if err != nil {
			return err
		}
		for task := range batch.Messages() {
			taken = append(taken, task)
		}
		if len(taken) > 0 {
			return nil
		}
		return batch.Error()
	})
	return taken, err
}

// requeue stores tasks again, and removes the originals. It returns how many no worker had had before.
func (s *Store) requeue(ctx context.Context, taken []jetstream.Msg) (fresh int, _ error) {
	for i, task := range taken {
		delivery, err := task.Metadata()
		if err == nil {
			err = s.requeueOne(ctx, task, delivery.Sequence.Stream)
		}
		if err != nil {
			for _, held := range taken[i:] {
				_ = held.Nak() // or the queue takes it back in time
			}
			return 0, err
		}
		if delivery.NumDelivered == 1 {
			fresh++
		}
	}
	return fresh, nil
}

func (s *Store) requeueOne(ctx context.Context, task jetstream.Msg, seq uint64) error {
	again := &outgoing{subject: task.Subject(), data: task.Data()}
	headers := task.Headers()
	trace := events.Trace{
		Traceparent: headers.Get(events.TraceparentHeader),
		Tracestate:  headers.Get(events.TracestateHeader),
	}
	trace.SetTraceHeaders(again.set)
	again.expect(seq) // so one that has been withdrawn meanwhile stays so
	if err := s.storeAll(ctx, []*outgoing{again}, nil); err != nil {
		return err
	}
	return s.link.Remove(ctx, s.names.TaskStream(), seq, false)
}
