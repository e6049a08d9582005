package nodes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/traceparent"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// stopGrace is how long a cancelled handler has to stop, and a write to be stored.
	stopGrace = 3 * time.Second
	// returnDelay keeps a fault of this worker from using up a task's deliveries at once.
	returnDelay = 2 * time.Second
)

// errUnusable marks a task that no worker could do.
var errUnusable = errors.New("the task cannot be used")

// delivery is one task, from its arrival to its acknowledgement.
type delivery struct {
	*worker
	task      events.Task
	sentState jsontext.Value
	// late is set if the handler was still running when its context ended.
	late <-chan *events.Write
}

func (w *worker) serve(ctx context.Context, msg streams.TaskMessage, heartbeat time.Duration) {
	d := &delivery{worker: w}
	stop := keepAlive(msg, heartbeat)
	err := d.finish(ctx, msg.Data())
	stop()
	// If one of these is lost the task is delivered again, which the protocol allows.
	switch {
	case err == nil:
		_ = msg.Ack()
	case ctx.Err() != nil:
		d.warn("the worker is stopping, so the task goes back to its queue", err)
		_ = msg.Nak()
	case errors.Is(err, errUnusable):
		d.warn("dropped a task; a fold service sends it again if it is still open", err)
		_ = msg.Term()
	default:
		d.warn("the task goes back to its queue", err)
		_ = msg.NakWithDelay(returnDelay)
	}
	if d.late == nil {
		<-w.slots
		return
	}
	go func() { // a handler that ignores its context still counts against the concurrency
		<-d.late
		<-w.slots
	}()
}

// keepAlive tells the server that the task is in hand, until it is stopped.
func keepAlive(msg streams.TaskMessage, every time.Duration) (stop func()) {
	var beating sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	beating.Go(func() {
		for clock.Sleep(ctx, every) {
			_ = msg.InProgress() // the next one makes up for a loss
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}

// finish does a task, and returns nil once its write is stored.
func (d *delivery) finish(ctx context.Context, message []byte) error {
	if err := d.read(ctx, message); err != nil {
		return err
	}
	began := time.Now()
	write, err := d.run(ctx)
	if err != nil {
		return err
	}
	write.TookMS = time.Since(began).Milliseconds()

	storing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	data, err := d.encode(storing, write)
	if failure, ok := errors.AsType[*events.Error](err); ok {
		write = failed(failure)
		data, err = d.encode(storing, write)
	}
	if err != nil {
		return err
	}
	if write.Error != nil {
		d.warn("the task failed", write.Error)
	}
	return d.persist(storing, func() error { return d.store.PublishResult(storing, &d.task, data) })
}

// sentTask is a task whose state is left as JSON.
type sentTask struct {
	events.Task
	State jsontext.Value `json:"state,omitzero"`
}

func (d *delivery) read(ctx context.Context, message []byte) error {
	var sent sentTask
	if err := events.Unmarshal(message, &sent); err != nil {
		return fmt.Errorf("%w: %w", errUnusable, err)
	}
	d.task, d.sentState = sent.Task, sent.State
	if d.task.Ticket == "" || d.task.PublishTo == "" {
		return fmt.Errorf(`%w: it lacks "ticket" or "publish_to"`, errUnusable)
	}
	var err error
	if d.task.StateRef != "" {
		err = d.persist(ctx, func() (err error) {
			d.sentState, err = d.store.Blob(ctx, d.task.StateRef)
			return err
		})
	}
	if err != nil && !errors.Is(err, streams.ErrNotFound) && !errors.Is(err, streams.ErrDamaged) {
		return err
	}
	if err == nil && d.sentState != nil {
		err = d.task.State.UnmarshalJSON(d.sentState)
	}
	if err != nil {
		return fmt.Errorf("%w: its state: %w", errUnusable, err)
	}
	d.task.StateRef = ""
	return nil
}

// run calls the handler. It fails only if the worker stops first.
func (d *delivery) run(jobs context.Context) (*events.Write, error) {
	ctx := traceparent.Into(jobs, d.task.Trace)
	if d.task.Deadline != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, d.task.Deadline.Std())
		defer cancel()
	}
	var write *events.Write
	if ctx.Err() == nil {
		job := &Job{Task: d.task, Emit: d.emit, sentState: d.sentState}
		write = d.await(ctx, jobs, start(func() (*events.Write, error) { return d.handler(ctx, job) }))
	}
	switch {
	case write != nil && (write.Error == nil || ctx.Err() == nil):
		return write, nil
	case jobs.Err() != nil:
		return nil, jobs.Err()
	}
	return failed(events.Errorf(events.Timeout, "the task was not done by its deadline, %v", d.task.Deadline)), nil
}

// await returns the handler's write, or nil if the handler outlasts its context.
func (d *delivery) await(ctx, jobs context.Context, done <-chan *events.Write) *events.Write {
	select {
	case write := <-done:
		return write
	case <-ctx.Done():
	}
	if jobs.Err() != nil { // let it clean up before the process exits
		select {
		case write := <-done:
			return write
		case <-time.After(stopGrace):
		}
	}
	d.late = done
	return nil
}

func (d *delivery) emit(chunk any) {
	conn := d.store.Conn()
	if d.task.StreamTo == "" || !conn.IsConnected() {
		return
	}
	data, err := events.Marshal(chunk)
	if err == nil {
		err = conn.Publish(d.task.StreamTo, data)
	}
	if err != nil {
		d.warn("dropped a chunk", err)
	}
}

// encode returns a write as one message, with a large update stored as a blob. Its
// error is an [*events.Error] if the write is at fault.
func (d *delivery) encode(ctx context.Context, write *events.Write) ([]byte, error) {
	write.Format, write.Type, write.ID = events.Format, events.TypeWrite, events.NewID()
	write.Ticket, write.Node = d.task.Ticket, d.task.Node
	data, failure := write.Encode()
	switch limit := d.store.MaxMessage(); {
	case failure != nil:
		return nil, failure
	case len(data) <= limit:
		return data, nil
	case write.Update == nil:
		return nil, events.Errorf(events.TooLarge,
			"the write has %d bytes besides its update, and the limit of one message is %d; "+
				"keep large values in the update", len(data), limit)
	}
	update, err := events.AppendValue(nil, write.Update)
	if err != nil {
		return nil, err
	}
	write.Update, write.UpdateRef = nil, "update/"+string(events.KeyOf(d.task.Thread))+"/"+write.ID
	data, err = d.encode(ctx, write)
	if err != nil {
		return nil, err
	}
	return data, d.persist(ctx, func() error { return d.store.PutBlob(ctx, write.UpdateRef, update) })
}

// persist repeats op through an outage, which is cheaper than doing the task again.
func (d *delivery) persist(ctx context.Context, op func() error) error {
	for warned := false; ; warned = true {
		err := op()
		if !streams.IsTransient(err) || errors.Is(err, streams.ErrClosed) || !clock.Sleep(ctx, retryPause) {
			return err
		}
		if !warned {
			d.warn("waiting for the store", err)
		}
	}
}

func (d *delivery) warn(message string, err error) {
	d.log.Warn(message, zap.String("thread", d.task.Thread), zap.String("task", d.task.ID), zap.Error(err))
}
