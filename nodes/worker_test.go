package nodes_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

const queue = "pricing"

var threadKey = events.KeyOf("t1")

// rig plays the fold service: it dispatches tasks, and reads their writes from the log.
type rig struct {
	*testing.T
	store *streams.Store
}

func newRig(t *testing.T, cfg streams.Config) rig {
	t.Parallel()
	cfg.LazySync = true
	return rig{t, natstest.Open(t, cfg)}
}

func (r rig) dispatch(task events.Task) {
	r.Helper()
	task.Thread, task.Node = "t1", "price"
	if err := r.store.Dispatch(r.Context(), threadKey, []streams.Dispatch{{Queue: queue, Task: &task}}); err != nil {
		r.Fatal(err)
	}
}

// work starts a worker, and returns what stops it and waits for it.
func (r rig) work(store *streams.Store, options nodes.WorkOptions, handler nodes.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() {
		if err := nodes.Work(ctx, store, queue, handler, options); err != nil {
			r.Errorf("the worker failed: %v", err)
		}
	})
	stop = func() {
		cancel()
		working.Wait()
	}
	r.Cleanup(stop)
	return stop
}

// write waits until a task has a write and has left its queue.
func (r rig) write(ticket string) (found *events.Write) {
	r.Helper()
	natstest.Eventually(r, "the write of "+ticket, func() bool {
		stream, err := r.store.JetStream().Stream(r.Context(), "FG_EVENTS")
		for seq := uint64(1); err == nil && found == nil; {
			var msg *jetstream.RawStreamMsg
			if msg, err = stream.GetMsg(r.Context(), seq, jetstream.WithGetMsgSubject(r.store.WriteSubject(threadKey))); err != nil {
				break
			}
			write, malformed := events.ParseWrite(msg.Data)
			if malformed != nil {
				r.Fatal(malformed)
			}
			if seq = msg.Sequence + 1; write.Ticket == ticket {
				found = write
			}
		}
		queued, err := r.store.Queued(r.Context(), threadKey)
		return found != nil && err == nil && !queued[ticket]
	})
	return found
}

func (r rig) queueInfo() *jetstream.ConsumerInfo {
	r.Helper()
	consumer, err := r.store.JetStream().Consumer(r.Context(), "FG_TASKS", queue)
	if err != nil {
		r.Fatal(err)
	}
	return consumer.CachedInfo()
}

func echo(_ context.Context, job *nodes.Job) (*events.Write, error) {
	job.Emit(map[string]any{"seen": job.Task.Ticket})
	return &events.Write{Update: map[string]any{"got": job.Task.State.Value}}, nil
}

// gate is a handler that holds its tasks until it is opened.
type gate struct {
	entered atomic.Int64
	open    chan struct{}
}

func newGate() *gate { return &gate{open: make(chan struct{})} }

func (g *gate) handle(ctx context.Context, _ *nodes.Job) (*events.Write, error) {
	g.entered.Add(1)
	select {
	case <-g.open:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g *gate) await(t testing.TB, n int64) {
	t.Helper()
	natstest.Eventually(t, "tasks to start", func() bool { return g.entered.Load() >= n })
}

func TestWorkerWithOnlyAWorkersPermissions(t *testing.T) {
	broker := natstest.NewServer(t, natstest.User("service", nil), natstest.User("worker", &server.Permissions{
		Publish: &server.SubjectPermission{Allow: []string{
			"$JS.API.CONSUMER.INFO.FG_TASKS." + queue, "$JS.API.CONSUMER.MSG.NEXT.FG_TASKS." + queue, "$JS.ACK.>",
			"fg.write.>", "fg.live.chunk.>", "$O.FG_BLOBS.>", "$JS.API.STREAM.INFO.OBJ_FG_BLOBS",
			"$JS.API.STREAM.MSG.GET.OBJ_FG_BLOBS", "$JS.API.DIRECT.GET.OBJ_FG_BLOBS", "$JS.API.DIRECT.GET.OBJ_FG_BLOBS.>",
		}},
		Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
	}))
	as := func(user string, mode streams.Mode) streams.Config {
		return streams.Config{URL: broker.URL(), Options: []nats.Option{nats.UserInfo(user, user)}, Mode: mode}
	}
	r := newRig(t, as("service", streams.Create))
	chunks, err := r.store.Conn().SubscribeSync("fg.live.chunk.*." + string(threadKey))
	if err != nil {
		t.Fatal(err)
	}
	r.work(natstest.Open(t, as("worker", streams.Worker)), nodes.WorkOptions{}, echo) // before its queue exists

	r.dispatch(events.Task{Ticket: "small", State: events.Some(int64(1))})
	wantUpdate(t, r.write("small"), `{"got":1}`)
	if chunk, err := chunks.NextMsgWithContext(t.Context()); err != nil || string(chunk.Data) != `{"seen":"small"}` {
		t.Errorf("the chunk is %v, %v", chunk, err)
	}

	large := strings.Repeat("x", r.store.MaxMessage()+1)
	r.dispatch(events.Task{Ticket: "large", State: events.Some(large)})
	update, err := r.store.Blob(t.Context(), r.write("large").UpdateRef)
	if err != nil || string(update) != `{"got":"`+large+`"}` {
		t.Errorf("the update has %d bytes, %v", len(update), err)
	}
}

func TestWorkerTurnsFailuresIntoWrites(t *testing.T) {
	r := newRig(t, streams.Config{})
	r.work(r.store, nodes.WorkOptions{Concurrency: 2}, func(_ context.Context, job *nodes.Job) (*events.Write, error) {
		switch job.Task.Ticket {
		case "panics":
			panic("boom")
		case "fails":
			return nil, errors.New("upstream is down")
		case "not JSON":
			return &events.Write{Update: map[string]any{"a": "\xff"}}, nil
		case "too large":
			return &events.Write{Update: map[string]any{"a": strings.Repeat("x", 17<<20)}}, nil
		case "large question":
			return &events.Write{Interrupt: events.Some(strings.Repeat("x", r.store.MaxMessage()))}, nil
		case "expired":
			t.Error("it ran a task past its deadline")
		}
		<-t.Context().Done() // it ignores its own
		return nil, nil
	})
	for _, c := range []struct {
		ticket string
		within time.Duration
		code   events.Code
		part   string
	}{
		{"hangs", 200 * time.Millisecond, events.Timeout, "deadline"},
		{"expired", -time.Second, events.Timeout, "deadline"},
		{"panics", time.Hour, events.NodeError, "panic: boom"},
		{"fails", time.Hour, events.NodeError, "upstream is down"},
		{"not JSON", time.Hour, events.BadValue, "UTF-8"},
		{"too large", time.Hour, events.TooLarge, "16 MiB"},
		{"large question", time.Hour, events.TooLarge, "one message"},
	} {
		r.dispatch(events.Task{Ticket: c.ticket, Deadline: events.TimeOf(time.Now().Add(c.within))})
		wantFailure(t, r.write(c.ticket), c.code, c.part)
	}
}

func TestWorkerDropsWhatIsNoTask(t *testing.T) {
	r := newRig(t, streams.Config{})
	r.work(r.store, nodes.WorkOptions{}, echo)
	r.dispatch(events.Task{Ticket: "lost state", StateRef: "no/such/blob"})
	for i, junk := range []string{"not JSON", "{}"} {
		if _, err := r.store.JetStream().Publish(t.Context(), fmt.Sprintf("fg.task.%s.junk.%d", queue, i), []byte(junk)); err != nil {
			t.Fatal(err)
		}
	}
	r.dispatch(events.Task{Ticket: "good"})
	wantUpdate(t, r.write("good"), `{"got":null}`)
	natstest.Eventually(t, "an empty queue", func() bool { return r.queueInfo().NumAckPending == 0 })
	if delivered := r.queueInfo().Delivered.Consumer; delivered != 4 {
		t.Errorf("four messages took %d deliveries", delivered)
	}
}

func TestWorkerPullsOnlyWhatItCanRun(t *testing.T) {
	r, g := newRig(t, streams.Config{}), newGate()
	for i := range 10 {
		r.dispatch(events.Task{Ticket: fmt.Sprint(i)})
	}
	r.work(r.store, nodes.WorkOptions{Concurrency: 3}, g.handle)
	g.await(t, 3)
	if info := r.queueInfo(); info.NumAckPending != 3 || info.NumPending != 7 {
		t.Errorf("it holds %d tasks, and left %d", info.NumAckPending, info.NumPending)
	}
	close(g.open)
	for i := range 10 {
		wantUpdate(t, r.write(fmt.Sprint(i)), `{}`)
	}
}

func TestATaskFiveTimesTheAckWaitRunsOnce(t *testing.T) {
	const ackWait = time.Second
	r, g := newRig(t, streams.Config{AckWait: ackWait}), newGate()
	r.work(r.store, nodes.WorkOptions{Concurrency: 2}, g.handle)
	r.dispatch(events.Task{Ticket: "slow"})
	g.await(t, 1)
	time.AfterFunc(5*ackWait, func() { close(g.open) })
	wantUpdate(t, r.write("slow"), `{}`)
	if runs := g.entered.Load(); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
}

func TestWorkerOutlivesItsQueueAndItsServer(t *testing.T) {
	broker := natstest.NewServer(t)
	r, g := newRig(t, streams.Config{URL: broker.URL()}), newGate()
	r.work(natstest.Open(t, streams.Config{URL: broker.URL(), Mode: streams.Worker}), nodes.WorkOptions{Concurrency: 2}, g.handle)
	r.dispatch(events.Task{Ticket: "in the outage"})
	g.await(t, 1)
	broker.Stop()
	close(g.open)
	broker.Start()
	wantUpdate(t, r.write("in the outage"), `{}`)

	for name, remove := range map[string]func() error{
		"consumer": func() error { return r.store.JetStream().DeleteConsumer(t.Context(), "FG_TASKS", queue) },
		"stream":   func() error { return r.store.JetStream().DeleteStream(t.Context(), "FG_TASKS") },
	} {
		if err := errors.Join(remove(), r.store.EnsureQueue(t.Context(), queue)); err != nil {
			t.Fatal(err)
		}
		r.dispatch(events.Task{Ticket: name})
		wantUpdate(t, r.write(name), `{}`)
	}
}

func TestWorkerOutlivesTheQueuesLeader(t *testing.T) {
	cluster := natstest.NewCluster(t)
	r, g := newRig(t, streams.Config{URL: cluster.URL(), Replicas: 3, AckWait: 2 * time.Second}), newGate()
	r.work(natstest.Open(t, streams.Config{URL: cluster.URL(), Mode: streams.Worker}), nodes.WorkOptions{Concurrency: 2}, g.handle)
	for i := range 5 {
		r.dispatch(events.Task{Ticket: fmt.Sprint(i)})
	}
	g.await(t, 2)
	cluster.Leader("FG_TASKS").Stop()
	close(g.open)
	for i := range 5 {
		wantUpdate(t, r.write(fmt.Sprint(i)), `{}`)
	}
}

func TestWorkerDrains(t *testing.T) {
	r, g := newRig(t, streams.Config{AckWait: time.Hour}), newGate()
	r.dispatch(events.Task{Ticket: "held"})
	r.dispatch(events.Task{Ticket: "waiting"})

	stop := r.work(r.store, nodes.WorkOptions{Drain: time.Millisecond}, g.handle)
	g.await(t, 1)
	stop() // too soon for the task, which goes back with no write

	ctx, cancel := context.WithCancel(t.Context())
	err := nodes.Work(ctx, r.store, queue, func(own context.Context, _ *nodes.Job) (*events.Write, error) {
		cancel()
		return nil, own.Err()
	}, nodes.WorkOptions{})
	if err != nil {
		t.Fatal(err)
	}
	natstest.Eventually(t, "one task to be left", func() bool {
		queued, err := r.store.Queued(t.Context(), threadKey)
		return err == nil && len(queued) == 1
	})
	close(g.open)
	r.work(r.store, nodes.WorkOptions{}, g.handle)
	wantUpdate(t, r.write("held"), `{}`)
	wantUpdate(t, r.write("waiting"), `{}`)
}

func TestWorkReportsWhatItCannotRideOut(t *testing.T) {
	r := newRig(t, streams.Config{})
	if err := nodes.Work(t.Context(), r.store, "a.b", echo, nodes.WorkOptions{}); err == nil || !strings.Contains(err.Error(), `"a.b"`) {
		t.Errorf("with a bad name: %v", err)
	}
	r.dispatch(events.Task{Ticket: "last"})
	err := nodes.Work(t.Context(), r.store, queue, func(context.Context, *nodes.Job) (*events.Write, error) {
		return nil, r.store.Close()
	}, nodes.WorkOptions{})
	if !errors.Is(err, streams.ErrClosed) {
		t.Errorf("with a closed store: %v", err)
	}
}
