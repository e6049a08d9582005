package nodes

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	defaultDrain = 25 * time.Second // within the 30 s that supervisors commonly give
	// pullExpiry bounds how long a pull that a restart has lost goes unnoticed.
	pullExpiry = 2 * time.Second
	// pullGrace lets tasks that are on their way arrive, when the worker stops.
	pullGrace  = 100 * time.Millisecond
	retryPause = 250 * time.Millisecond
	// maxHeartbeat is short since the ack wait may be lowered, down to a second, and no worker is told.
	maxHeartbeat = time.Second / 3
)

// Job is a task in a worker's hands.
type Job struct {
	Task events.Task     // its State is set, also if it came as a blob
	Emit func(chunk any) // passes a value to live watchers, and may drop it

	sentState jsontext.Value // the state as it came, with its keys in the sender's order
}

// Handler does a worker's task. Its result and its error are read as a [Func]'s.
// Its context ends at the task's deadline, or when the worker has drained too long.
type Handler = func(ctx context.Context, job *Job) (*events.Write, error)

// WorkOptions are the optional parts of [Work].
type WorkOptions struct {
	// Concurrency is the most tasks that run at once. The default is 1.
	Concurrency int
	// Drain is how long running tasks have to finish once the worker's context has
	// ended. Then they are cancelled and go back to the queue. The default is 25 s.
	Drain  time.Duration
	Logger *zap.Logger
}

// Work serves a queue until ctx ends, then drains and returns nil. It waits for a
// queue that does not exist yet, and rides out restarts of the server. It fails only
// if it cannot begin, or if the store is closed.
//
// A task is acknowledged only after its write is stored, so it runs at least once.
func Work(ctx context.Context, store *streams.Store, queue string, handler Handler, options WorkOptions) error {
	if options.Concurrency < 0 || options.Drain < 0 || handler == nil {
		return errors.New("a worker needs a handler, and its concurrency and drain cannot be negative")
	}
	w := &worker{
		store: store, queue: queue, handler: handler,
		log:   cmp.Or(options.Logger, zap.NewNop()).With(zap.String("queue", queue)),
		slots: make(chan struct{}, max(options.Concurrency, 1)),
	}
	jobs, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	err := w.pullAll(ctx, jobs)
	if err != nil {
		abandon() // nothing can store their writes
	}
	defer time.AfterFunc(cmp.Or(options.Drain, defaultDrain), abandon).Stop()
	w.running.Wait()
	return err
}

type worker struct {
	store   *streams.Store
	queue   string
	handler Handler
	log     *zap.Logger
	slots   chan struct{} // one token for each task that is running or asked for
	running sync.WaitGroup
}

// pullAll pulls until ctx ends. The tasks run under jobs.
func (w *worker) pullAll(ctx, jobs context.Context) error {
	var consumer *streams.QueueReader
	for began := false; ctx.Err() == nil; began = true {
		if consumer == nil {
			var err error
			consumer, err = w.awaitQueue(ctx, began)
			if consumer == nil {
				return err
			}
		}
		asked := w.takeFreeSlots(ctx, cmp.Or(consumer.MaxBatch, cap(w.slots)))
		if asked == 0 {
			break
		}
		got, err := w.pull(ctx, jobs, consumer, asked)
		for range asked - got {
			<-w.slots
		}
		if got < asked {
			consumer = nil // silence may mean that it is gone, or has been made anew
		}
		if err != nil {
			w.log.Debug("a pull failed", zap.Error(err))
			clock.Sleep(ctx, retryPause)
		}
	}
	return nil
}

// awaitQueue returns the queue once it exists, or nil if ctx ends first.
func (w *worker) awaitQueue(ctx context.Context, began bool) (*streams.QueueReader, error) {
	for warned := false; ; warned = true {
		consumer, err := w.store.ReadQueue(ctx, w.queue)
		switch {
		case ctx.Err() != nil:
			return nil, nil //nolint:nilerr // stopping is no failure
		case err == nil:
			if warned || !began {
				w.log.Info("serving the queue")
			}
			return consumer, nil
		case errors.Is(err, streams.ErrClosed),
			!began && !errors.Is(err, streams.ErrNotFound) && !streams.IsTransient(err):
			return nil, err
		case !warned:
			w.log.Warn("waiting for the queue; a fold service makes it for a graph that names it", zap.Error(err))
		}
		clock.Sleep(ctx, retryPause)
	}
}

// takeFreeSlots waits for one slot, and takes up to most that are free. It takes none if ctx ends.
func (w *worker) takeFreeSlots(ctx context.Context, most int) int {
	select {
	case w.slots <- struct{}{}:
	case <-ctx.Done():
		return 0
	}
	for taken := 1; taken < most; taken++ {
		select {
		case w.slots <- struct{}{}:
		default:
			return taken
		}
	}
	return most
}

// pull asks for tasks, starts each as it comes, and returns how many came.
func (w *worker) pull(ctx, jobs context.Context, consumer *streams.QueueReader, most int) (got int, _ error) {
	if ctx.Err() != nil {
		return 0, nil //nolint:nilerr // stopping is no failure
	}
	open, end := context.WithTimeout(jobs, pullExpiry)
	defer end()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(pullGrace, end) })()
	heartbeat := min(max(consumer.AckWait/3, time.Millisecond), maxHeartbeat)
	err := consumer.Fetch(open, most, func(msg streams.TaskMessage) {
		got++
		w.running.Go(func() { w.serve(jobs, msg, heartbeat) })
	})
	return got, err
}
