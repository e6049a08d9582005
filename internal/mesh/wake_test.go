package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

const goSignal = "signal: go, response: None"

func (w *world) signal(thread string) {
	w.t.Helper()
	_, err := w.client.Signal(w.t.Context(), ops.SignalRequest{Thread: thread, Signal: events.Signal{Name: "go"}})
	w.ok(err)
}

func TestParkedThreadsAreWokenByWritesSignalsAndTimers(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.deploy(chain("g", "queue: q", goSignal, "sleep: 1500ms", ""))
		if w.client.Backend().Store.ServiceIsUp(t.Context()) {
			t.Fatal("a service is said to run before any does")
		}
		w.detach(g, "before")
		s := w.serve()
		// A subscription takes a moment to reach a cluster's other servers.
		w.eventually("the service to be up", func() bool { return w.client.Backend().Store.ServiceIsUp(t.Context()) })
		w.detach(g, "after")
		w.settle(s)
		w.work("q", addOne)
		for _, thread := range []string{"before", "after"} {
			w.until(thread, func(r *events.Result) bool { return r.Step == 1 })
		}
		w.settle(s)
		w.signal("before")
		w.signal("after")
		w.awaitValue("before", "n", "2")
		w.awaitValue("after", "n", "2")
		w.settle(s)
	})
}

func TestServicesSharePartitionsAndTakeOver(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.deploy(chain("g", "service: slow", ""))

		// Each task's first request is never answered, so its service is still driving when it dies.
		var requests tally
		begun := make(chan struct{}, 100)
		must(w.conn.Subscribe("slow", func(msg *nats.Msg) {
			if requests.add(msg.Header.Get("Idempotency-Key")) == 1 {
				begun <- struct{}{}
			} else {
				_ = msg.Respond([]byte(`{"n": 1}`))
			}
		}))
		w.ok(w.conn.Flush())
		first, second := w.serve(), w.serve()
		w.eventually("an even share", func() bool { return first.daemon.Status().Partitions == 2 && second.daemon.Status().Partitions == 2 })
		for i := range 8 {
			must(first.engine.Run(t.Context(), ops.RunRequest{Graph: g, Thread: fmt.Sprint(i), Input: map[string]any{}}))
			<-begun
		}
		crash(first)
		for i := range 8 {
			w.awaitValue(fmt.Sprint(i), "n", "2")
		}
		w.eventually("all partitions", func() bool { return second.daemon.Status().Partitions == 4 })
	})
}

func TestAStoppingServiceFinishesItsTasksAndHandsOver(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", "service: slow", ""))
	requests := must(w.conn.SubscribeSync("slow"))
	w.ok(w.conn.Flush())
	first := w.serve()
	w.detach(g, "t")
	request := must(requests.NextMsg(time.Minute))
	w.serve()
	stopped := make(chan error, 1)
	go func() { stopped <- first.Stop(t.Context()) }()
	w.eventually("the stop to begin", func() bool { return first.daemon.Status().Partitions == 0 })
	w.ok(request.Respond([]byte(`{"n": 5}`)))
	w.ok(<-stopped)
	w.awaitValue("t", "n", "6")
	if again, _, _ := requests.Pending(); again > 0 {
		t.Fatal("the drained task ran again")
	}
}

func TestAFanOutHoldsOneMessage(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(`
name: g
state: {n: {reducer: sum, default: 0}}
nodes: {each: {queue: q}}
edges: [{from: START, to: [each], route: '[Send("each", {}) for i in range(1500)]'}]`)
	s := w.serve()
	w.work("q", func(ctx context.Context, job *nodes.Job) (*events.Write, error) {
		if held := s.daemon.Status().Held; held > 3 {
			t.Errorf("%d messages are held for one thread", held)
		}
		return addOne(ctx, job)
	})
	w.detach(g, "t")
	w.awaitValue("t", "n", "1500")
}

func TestRunsFinishWhenEveryDerivedStoreIsDeleted(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		queued, asleep := w.deploy(chain("queued", "queue: q", "")), w.deploy(chain("asleep", "sleep: 4s", "", ""))
		undeployed := w.load(chain("undeployed", "queue: other", ""))
		s := w.serve()
		w.detach(queued, "queued")
		w.detach(undeployed, "undeployed")
		w.detach(asleep, "asleep")
		w.ok(w.client.Backend().Store.PutSnapshot(t.Context(), events.KeyOf("x"), 0, []byte("x")))
		w.settle(s)
		w.deleteConsumers("FG_EVENTS")
		w.deleteConsumers("FG_EVENTS_1")
		for _, stream := range []string{"FG_WAKE", "FG_TASKS", "FG_SNAPSHOTS", "FG_RUNS"} {
			w.ok(w.js.DeleteStream(t.Context(), stream))
		}
		w.work("q", addOne)
		w.work("other", addOne)
		for _, thread := range []string{"queued", "undeployed", "asleep"} {
			w.awaitValue(thread, "n", "2")
		}
		w.settle(s)
		w.eventually("the notices of the runs that cannot have ended earlier", func() bool {
			subjects, _ := w.notices()
			return slices.Contains(subjects, "fg.run.queued.done") && slices.Contains(subjects, "fg.run.undeployed.done")
		})
	})
}

func TestPurgedTimersAreSetAgain(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", "sleep: 1h"))
	s := w.serve()
	w.detach(g, "t")
	wakes := must(w.js.Stream(t.Context(), "FG_WAKE"))
	hasTimer := func() bool { return must(wakes.Info(t.Context())).State.Msgs == 1 }
	w.eventually("the timer", hasTimer)
	w.settle(s)
	w.ok(wakes.Purge(t.Context()))
	w.eventually("the timer to be set again", hasTimer)
}

func TestAServiceRidesOutARestartOfNATS(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", goSignal, "queue: q"))
	s := w.serve()
	w.work("q", addOne)
	w.detach(g, "t")
	w.settle(s)
	w.server.Stop()
	w.eventually("the service to notice", func() bool { return !s.engine.Backend().Store.Conn().IsConnected() })
	w.server.Start()
	w.signal("t")
	w.awaitValue("t", "n", "1")
	w.eventually("the service to reconnect", s.engine.Backend().Store.Conn().IsConnected)
	w.call("state", `{"thread": "t"}`, `"status":"done"`)
}

func TestATaskFailsAfterItsDeliveries(t *testing.T) {
	for name, serviceIsUp := range map[string]bool{"heard at once": true, "found later": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			g := w.deploy(chain("g", "queue: q"))
			w.ok(w.client.Backend().Store.SetAckWait(t.Context(), 200*time.Millisecond))
			s := w.serve()
			w.detach(g, "t")
			const deliveries = 5 // as the protocol states
			for delivery := range deliveries {
				if _, task := w.pull("q"); task.Attempt != 1 {
					t.Fatalf("a worker's death cost an attempt: %+v", task)
				}
				if delivery == 0 && !serviceIsUp {
					w.stop(s)
				}
			}
			w.eventually("the server to give up, which it does when a worker asks", func() bool {
				if msg, err := must(w.js.Consumer(t.Context(), "FG_TASKS", "q")).Next(jetstream.FetchMaxWait(100 * time.Millisecond)); err == nil {
					t.Fatalf("delivered once more: %s", msg.Data())
				}
				return must(w.client.Backend().Store.Queues(t.Context()))[0].Running == 0
			})
			if !serviceIsUp {
				w.serve()
			}
			w.holds(w.await("t", events.Failed).Error.Message, "delivered 5 times")
			w.eventually("an empty queue", func() bool { return len(must(w.client.Backend().Store.Queued(t.Context(), events.KeyOf("t")))) == 0 })
		})
	}
}

func TestBadWritesChangeNothingAndBlockNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		g := w.deploy(chain("g", "queue: q", ""))
		s := w.serve()
		w.detach(g, "t")
		msg, task := w.pull("q")
		w.publish(task.PublishTo, `{"ticket":`)
		w.publish(task.PublishTo, `{"ticket": "nobody's", "update": {"n": 100}}`)
		w.publish(w.client.Backend().Store.WriteSubject(events.KeyOf("unknown")), `{"ticket": %q, "update": {"n": 100}}`, task.Ticket)
		w.publish("fg.write.0.typo", `{"ticket": %q, "update": {"n": 100}}`, task.Ticket)
		must(w.js.PublishMsg(t.Context(), &nats.Msg{Subject: task.PublishTo, Header: nats.Header{"Status": {"503"}}}))
		w.holds(w.rejected(1)[0].Reason, "publish_to")
		w.settle(s)
		w.equal(w.await("t", events.Running).Values["n"], "0")

		w.publish(task.PublishTo, `{"ticket": %q, "update": {"n": 1}}`, task.Ticket)
		w.publish(task.PublishTo, `{"ticket": %q, "update": {"n": 100}}`, task.Ticket)
		w.ok(msg.Ack())
		w.awaitValue("t", "n", "2")
		w.settle(s)
	})
}

func TestADamagedThreadBlocksNoOther(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", ""))
	s := w.serve()
	const damaged = 128 // twice as many as are woken at once
	for i := range damaged {
		w.publish(strings.Replace(w.client.Backend().Store.WriteSubject(events.KeyOf(fmt.Sprint(i))), "write", "barrier", 1), "not a record")
	}
	w.detach(g, "sound")
	w.awaitValue("sound", "n", "1")
	w.eventually("only their messages to be held", func() bool { return s.daemon.Status().Held == damaged })
}

func TestALateWriteToADeletedThreadIsRemoved(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", "queue: q"))
	w.serve()
	w.detach(g, "t")
	_, task := w.pull("q")
	must(w.client.Delete(t.Context(), ops.DeleteRequest{Thread: "t"}))
	w.publish(task.PublishTo, `{"ticket": %q, "update": {"log": ["secret"]}}`, task.Ticket)
	w.eventually("the write to go", func() bool {
		for _, err := range w.client.Backend().Store.Read(t.Context(), events.KeyOf("t"), streams.Query{Want: streams.Writes}) {
			w.ok(err)
			return false
		}
		return true
	})
}

func TestASubgraphThatIsWokenBeforeItsOwnerIsStoredIsNoFault(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	w.detach(w.deploy(`{name: outer, state: {n: {}}, nodes: {first: {script: '{"n": "x" * 5000}'},
		inner: {graph: {name: inner, state: {n: {}}, nodes: {w: {queue: q}}, edges: [{from: START, to: w}]}}},
		edges: [{from: START, to: first}, {from: first, to: inner}]}`), "t")
	_, task := w.pull("q")
	w.stop(s)
	for _, name := range []string{"FG_EVENTS", "FG_EVENTS_1"} {
		owner := jetstream.WithPurgeSubject("fg.*.*." + string(events.KeyOf("t")))
		w.ok(must(w.js.Stream(t.Context(), name)).Purge(t.Context(), owner))
	}

	core, logged := observer.New(zap.WarnLevel)
	w.cfg.Logger = zap.New(core)
	engine := must(ops.Open(t.Context(), ops.Config{Store: w.cfg}))
	defer engine.Close()
	_, err := engine.Backend().Runner.Wake(t.Context(), events.KeyOf(task.Thread), false)
	if warnings := logged.FilterMessageSnippet("cannot go on"); !errors.Is(err, history.ErrNoOwner) || warnings.Len() > 0 {
		t.Errorf("got %v, and the warnings %v", err, warnings.All())
	}
}
