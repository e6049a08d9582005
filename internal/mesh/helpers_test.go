package mesh

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// world is a NATS server or cluster, and a user's plain client on it.
type world struct {
	t       *testing.T
	server  *natstest.Server
	cluster *natstest.Cluster
	cfg     streams.Config
	client  *ops.Engine // does not serve
	conn    *nats.Conn
	js      jetstream.JetStream
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	server := natstest.NewServer(t)
	return (&world{t: t, server: server, cfg: streams.Config{URL: server.URL()}}).connect()
}

// onBoth runs a test on one server, and on three.
func onBoth(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("one server", func(t *testing.T) { test(t, newWorld(t)) })
	t.Run("three nodes", func(t *testing.T) {
		t.Parallel()
		cluster := natstest.NewCluster(t)
		test(t, (&world{t: t, cluster: cluster, cfg: streams.Config{URL: cluster.URL(), Replicas: 3}}).connect())
	})
}

func (w *world) connect() *world {
	w.cfg.Partitions, w.cfg.Streams = 4, 2
	w.client, w.conn = w.engine(), natstest.Connect(w.t, w.cfg.URL)
	w.js = must(jetstream.New(w.conn))
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) engine() *ops.Engine {
	w.t.Helper()
	cfg := w.cfg
	cfg.Logger = zaptest.NewLogger(w.t, zaptest.Level(zap.WarnLevel))
	engine, err := ops.Open(w.t.Context(), ops.Config{Store: cfg})
	w.ok(err)
	w.t.Cleanup(func() { _ = engine.Close() })
	return engine
}

func (w *world) serve() *Server { return w.serveOn(w.engine(), Config{}) }

func (w *world) serveOn(engine *ops.Engine, cfg Config) *Server {
	w.t.Helper()
	s, err := Start(w.t.Context(), engine, cfg)
	w.ok(err)
	w.t.Cleanup(func() { _ = s.Stop(w.t.Context()) })
	return s
}

// crash ends a service with no word to anyone.
func crash(s *Server) {
	s.engine.Backend().Store.Conn().Close()
	_ = s.engine.Close()
}

func (w *world) stop(s *Server) {
	w.t.Helper()
	w.ok(s.Stop(w.t.Context()))
	w.ok(s.engine.Close())
}

func (w *world) load(text string) *graph.Graph {
	w.t.Helper()
	g, err := graph.Parse("graph.yaml", []byte(text))
	w.ok(err)
	return g
}

func (w *world) deploy(text string) *graph.Graph {
	w.t.Helper()
	g := w.load(text)
	w.ok(w.client.Deploy(w.t.Context(), ops.DeployRequest{Graph: g}))
	return g
}

// detach puts a run in the log, for a fold service to find.
func (w *world) detach(g *graph.Graph, thread string) {
	w.t.Helper()
	_, err := w.client.Run(w.t.Context(), ops.RunRequest{Graph: g, Thread: thread, Input: map[string]any{}})
	w.ok(err)
}

func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	natstest.Eventually(w.t, what, done)
}

func (w *world) until(thread string, done func(*events.Result) bool) (result *events.Result) {
	w.t.Helper()
	defer func() {
		if w.t.Failed() {
			w.t.Logf("the thread stands at %+v", result)
		}
	}()
	w.eventually("the thread "+thread, func() bool {
		result, _ = w.client.State(w.t.Context(), ops.ThreadRequest{Thread: thread})
		if result != nil && done(result) {
			return true
		}
		time.Sleep(10 * time.Millisecond)
		return false
	})
	return result
}

func (w *world) await(thread string, status events.Status) *events.Result {
	w.t.Helper()
	return w.until(thread, func(r *events.Result) bool { return r.Status == status && len(r.Queued) == 0 })
}

// awaitValue waits until the thread is done, and a field has a value.
func (w *world) awaitValue(thread, field, value string) {
	w.t.Helper()
	w.until(thread, func(r *events.Result) bool { return r.Status == events.Done && asJSON(r.Values[field]) == value })
}

// settle waits until the services hold nothing, and have read everything.
func (w *world) settle(servers ...*Server) {
	w.t.Helper()
	partitions := w.client.Backend().Store.Partitions()
	w.eventually("the services to settle", func() bool {
		for _, partition := range partitions {
			if waiting, held, err := partition.Backlog(w.t.Context()); err != nil || waiting > 0 || held > 0 {
				return false
			}
		}
		for _, s := range servers {
			if status := s.daemon.Status(); status.Held > 0 || status.Sweeping || s.engine.Backend().Runner.Active() > 0 {
				return false
			}
		}
		return true
	})
}

func (w *world) work(queue string, handler nodes.Handler) {
	store := natstest.Open(w.t, streams.Config{URL: w.cfg.URL, Mode: streams.Worker})
	var working sync.WaitGroup
	working.Go(func() {
		_ = nodes.Work(w.t.Context(), store, queue, handler, nodes.WorkOptions{Concurrency: 64, Drain: time.Millisecond})
	})
	w.t.Cleanup(working.Wait)
}

func addOne(context.Context, *nodes.Job) (*events.Write, error) {
	return &events.Write{Update: map[string]any{"n": must(events.ParseValue([]byte("1")))}}, nil
}

// pull takes one task as a stock client does, and leaves it unacknowledged.
func (w *world) pull(queue string) (msg jetstream.Msg, task events.Task) {
	w.t.Helper()
	w.eventually("a task", func() bool {
		consumer, err := w.js.Consumer(w.t.Context(), "FG_TASKS", queue)
		if err == nil {
			msg, err = consumer.Next(jetstream.FetchMaxWait(time.Second))
		}
		return err == nil
	})
	w.ok(events.Unmarshal(msg.Data(), &task))
	return msg, task
}

func (w *world) retry(op func(context.Context) error) {
	w.t.Helper()
	w.ok(w.client.Backend().Store.Retry(w.t.Context(), op))
}

func (w *world) publish(subject, format string, args ...any) {
	w.t.Helper()
	id := events.NewID()
	w.retry(func(ctx context.Context) error {
		_, err := w.js.Publish(ctx, subject, fmt.Appendf(nil, format, args...), jetstream.WithMsgID(id))
		return err
	})
}

func (w *world) createStream(config jetstream.StreamConfig) {
	w.t.Helper()
	config.Replicas = w.cfg.Replicas
	w.retry(func(ctx context.Context) error { _, err := w.js.CreateStream(ctx, config); return err })
}

func (w *world) deleteConsumers(stream string) {
	w.t.Helper()
	for name := range must(w.js.Stream(w.t.Context(), stream)).ConsumerNames(w.t.Context()).Name() {
		w.ok(w.js.DeleteConsumer(w.t.Context(), stream, name))
	}
}

// notices returns the stored notices, by subject.
func (w *world) notices() (subjects []string, bodies []notice.Result) {
	w.t.Helper()
	stream := must(w.js.Stream(w.t.Context(), "FG_RUNS"))
	for seq := uint64(1); seq <= stream.CachedInfo().State.LastSeq; seq++ {
		if m, err := stream.GetMsg(w.t.Context(), seq); err == nil {
			var body notice.Result
			w.ok(events.Unmarshal(m.Data, &body))
			subjects, bodies = append(subjects, m.Subject), append(bodies, body)
		}
	}
	return subjects, bodies
}

func (w *world) rejected(count int) (all []streams.Rejection) {
	w.t.Helper()
	w.eventually("messages to be set aside", func() bool {
		all = must(w.client.Backend().Store.Rejections(w.t.Context(), ""))
		return len(all) >= count
	})
	if len(all) != count {
		w.t.Fatalf("want %d rejections, got %+v", count, all)
	}
	return all
}

func (w *world) request(name, body string) *nats.Msg {
	w.t.Helper()
	return natstest.Request(w.t, w.conn, "fg.api."+name, []byte(body))
}

// call requires a reply that is no error, and holds each of the texts.
func (w *world) call(name, body string, texts ...string) []byte {
	w.t.Helper()
	reply := w.request(name, body)
	if reply.Header.Get("Nats-Service-Error-Code") != "" {
		w.t.Fatalf("%s %.200s: %s", name, body, reply.Data)
	}
	w.holds(string(reply.Data), texts...)
	return reply.Data
}

func (w *world) holds(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("want %s in %.2000s", part, text)
		}
	}
}

func (w *world) equal(got any, want string) {
	w.t.Helper()
	if asJSON(got) != want {
		w.t.Fatalf("got  %.2000s\nwant %s", asJSON(got), want)
	}
}

func asJSON(value any) string { return string(must(events.Marshal(value))) }

// tally counts by name.
type tally struct {
	mutex  sync.Mutex
	counts map[string]int
}

func (c *tally) add(name string) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[name]++
	return c.counts[name]
}

// chain is a graph of nodes that follow each other, over a sum n and a list log.
func chain(name string, nodes ...string) string {
	text, edges, last := "name: "+name+"\nstate:\n  n: {reducer: sum, default: 0}\n  log: {reducer: append}\nnodes:\n", "edges:\n", "START"
	for i, node := range nodes {
		id := fmt.Sprint("n", i)
		text += fmt.Sprintf("  %s: {%s}\n", id, cmp.Or(node, `script: '{"n": 1}'`))
		edges, last = edges+fmt.Sprintf("  - {from: %s, to: %s}\n", last, id), id
	}
	return text + edges
}
