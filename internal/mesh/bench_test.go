package mesh

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// BenchmarkRemoteSteps sets steps through a queue beside the floor: the same
// messages with no fold, on the same server, in turns. Both have a stock client
// on TCP as their worker.
func BenchmarkRemoteSteps(b *testing.B) {
	for _, lazy := range []bool{false, true} {
		for _, threads := range []int{1, 64} {
			b.Run(fmt.Sprintf("lazy=%v/threads=%d", lazy, threads), func(b *testing.B) {
				engine := must(ops.Open(b.Context(), ops.Config{Store: streams.Config{Dir: b.TempDir(), LazySync: lazy}}))
				defer engine.Close()
				steps := max(1000/threads, 32)
				worker := must(jetstream.New(natstest.Connect(b, engine.Backend().Store.URL(), nats.Token(engine.Backend().Store.Token()))))
				shapes := []func(thread string) error{remoteRun(b, engine, worker, steps), floorRun(b, engine.Backend().Store.JetStream(), worker, steps)}
				var took [2]time.Duration
				for b.Loop() {
					for i, shape := range shapes {
						began := time.Now()
						inParallel(b, threads, threads, func(int) error { return shape(events.NewID()) })
						took[i] += time.Since(began)
					}
				}
				done := float64(b.N * threads * steps)
				b.ReportMetric(done/took[0].Seconds(), "steps/s")
				b.ReportMetric(done/took[1].Seconds(), "floor-steps/s")
				b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "x-floor")
			})
		}
	}
}

func inParallel(b *testing.B, count, atOnce int, do func(int) error) {
	var all errgroup.Group
	all.SetLimit(atOnce)
	for i := range count {
		all.Go(func() error { return do(i) })
	}
	if err := all.Wait(); err != nil {
		b.Fatal(err)
	}
}

func startServer(b *testing.B, engine *ops.Engine) *Server {
	s := must(Start(b.Context(), engine, Config{}))
	b.Cleanup(func() { _ = s.Stop(b.Context()) })
	return s
}

// answer publishes a write for each task, and then acknowledges it.
func answer(b *testing.B, js jetstream.JetStream, queue jetstream.Consumer, write func(jetstream.Msg) (string, []byte)) {
	b.Cleanup(must(queue.Consume(func(msg jetstream.Msg) {
		go func() {
			subject, data := write(msg)
			if _, err := js.Publish(b.Context(), subject, data); err == nil {
				_ = msg.Ack()
			}
		}()
	})).Stop)
}

func remoteRun(b *testing.B, engine *ops.Engine, worker jetstream.JetStream, steps int) func(string) error {
	g := must(graph.Parse("g.yaml", fmt.Appendf(nil, `{name: g, state: {n: {reducer: sum, default: 0}}, nodes: {a: {queue: q}},
  edges: [{from: START, to: a}, {from: a, to: [a, END], route: '"a" if state["n"] < %d else END'}]}`, steps)))
	if err := engine.Deploy(b.Context(), ops.DeployRequest{Graph: g}); err != nil {
		b.Fatal(err)
	}
	startServer(b, engine)
	answer(b, worker, must(worker.Consumer(b.Context(), "FG_TASKS", "q")), func(msg jetstream.Msg) (string, []byte) {
		var task struct {
			Ticket    string `json:"ticket"`
			PublishTo string `json:"publish_to"`
		}
		_ = events.Unmarshal(msg.Data(), &task)
		return task.PublishTo, fmt.Appendf(nil, `{"ticket":%q,"update":{"n":1}}`, task.Ticket)
	})
	return func(thread string) error {
		outcome, err := engine.Run(b.Context(), ops.RunRequest{Graph: g, Thread: thread, Wait: ops.UntilStopped})
		if err == nil && outcome.Step != steps {
			err = fmt.Errorf("it ended at %+v", outcome.Result)
		}
		return err
	}
}

// floorRun is task, worker, write, consumer and fenced barrier, with fixed bytes.
func floorRun(b *testing.B, js, worker jetstream.JetStream, steps int) func(string) error {
	ctx, payload := b.Context(), make([]byte, 300)
	log := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "LOG", Subjects: []string{"log.>"}}))
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "WORK", Subjects: []string{"work.*"}, Retention: jetstream.WorkQueuePolicy}))
	answer(b, worker, must(worker.CreateConsumer(ctx, "WORK", jetstream.ConsumerConfig{Durable: "w"})), func(msg jetstream.Msg) (string, []byte) {
		return "log.write." + strings.TrimPrefix(msg.Subject(), "work."), payload
	})
	var inboxes syncInboxes
	folder := must(log.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "f", FilterSubject: "log.write.*"}))
	b.Cleanup(must(folder.Consume(func(msg jetstream.Msg) { inboxes.of(strings.TrimPrefix(msg.Subject(), "log.write.")) <- msg })).Stop)
	return func(thread string) error {
		written, head := inboxes.of(thread), uint64(0)
		for step := range steps {
			if _, err := js.Publish(ctx, "work."+thread, payload, jetstream.WithMsgID(fmt.Sprint(thread, step))); err != nil {
				return err
			}
			write := <-written
			ack, err := js.Publish(ctx, "log.barrier."+thread, payload, jetstream.WithExpectLastSequencePerSubject(head))
			if err != nil {
				return err
			}
			head, _ = ack.Sequence, write.Ack()
		}
		return nil
	}
}

type syncInboxes struct{ sync.Map }

func (s *syncInboxes) of(thread string) chan jetstream.Msg {
	inbox, found := s.Load(thread)
	if !found {
		inbox, _ = s.LoadOrStore(thread, make(chan jetstream.Msg, 1))
	}
	return inbox.(chan jetstream.Msg)
}

// BenchmarkTakeover times from a service's death until another has started all its tasks again.
func BenchmarkTakeover(b *testing.B) {
	const threads = 32
	url := natstest.NewServer(b).URL()
	open := func() *Server {
		engine := must(ops.Open(b.Context(), ops.Config{Store: streams.Config{URL: url}}))
		b.Cleanup(func() { _ = engine.Close() })
		return startServer(b, engine)
	}
	g := must(graph.Parse("g.yaml", []byte(chain("g", "service: slow"))))
	conn := natstest.Connect(b, url)
	requests := must(conn.SubscribeSync("slow"))
	open()
	var took time.Duration
	for b.Loop() {
		doomed := open()
		for range threads {
			must(doomed.engine.Run(b.Context(), ops.RunRequest{Graph: g}))
			must(requests.NextMsg(time.Minute))
		}
		died := time.Now()
		crash(doomed)
		for range threads {
			_ = must(requests.NextMsg(time.Minute)).Respond(nil)
		}
		took += time.Since(died)
	}
	b.ReportMetric(took.Seconds()/float64(b.N), "s/takeover")
}
