//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// natsConfigVariable turns the test binary into a nats-server, which a test can kill -9.
const natsConfigVariable = "E2E_NATS_CONFIG"

func init() {
	file := os.Getenv(natsConfigVariable)
	if file == "" {
		return
	}
	options, err := server.ProcessConfigFile(file)
	var srv *server.Server
	if err == nil {
		srv, err = server.NewServer(options)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	srv.Start()
	srv.ReadyForConnections(patience)
	fmt.Println(srv.Addr())
	time.Sleep(20 * time.Minute) // it ends by itself if its test has died
	os.Exit(1)
}

var meshPorts sync.Map

// meshAddress is a free one that no outgoing connection takes while its server is down.
func meshAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 10000+rand.IntN(2000))
		if _, given := meshPorts.LoadOrStore(address, true); !given {
			if probe, err := net.Listen("tcp", address); err == nil {
				probe.Close()
				return address
			}
		}
	}
}

// deployment is a site whose commands reach NATS servers that are processes.
type deployment struct {
	*site
	url   string
	nodes map[string]*process // by name
	conn  *nats.Conn
	js    jetstream.JetStream
	store *streams.Store
}

// startNATS starts servers that have more configuration, and connects nothing.
func startNATS(s *site, size int, config string) *deployment {
	d := &deployment{site: s, nodes: map[string]*process{}}
	var urls, routes []string
	for range size {
		urls, routes = append(urls, "nats://"+meshAddress()), append(routes, "nats://"+meshAddress())
	}
	for i := range size {
		name := fmt.Sprint("n", i)
		text := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream {store_dir: %q}\n%s\n", name, strings.TrimPrefix(urls[i], "nats://"), name, config)
		if size > 1 {
			text += fmt.Sprintf("cluster {name: test, listen: %q, pool_size: -1, routes: %s}\n", strings.TrimPrefix(routes[i], "nats://"), encode(s.t, routes))
		}
		s.write(name+".conf", text)
		d.startNode(name)
	}
	d.url = strings.Join(urls, ",")
	d.site = s.withEnv("NATS_URL=" + d.url)
	return d
}

func (d *deployment) startNode(name string) {
	self, err := os.Executable()
	d.check(err)
	d.nodes[name] = d.withEnv(natsConfigVariable + "=" + name + ".conf").start(self)
	d.nodes[name].firstLine()
}

// onOneAndThree runs a test on one server, and on a cluster. The store exists, and is empty.
func onOneAndThree(t *testing.T, test func(*testing.T, *deployment)) {
	forOneAndThree(t, func(t *testing.T, servers int) {
		d := startNATS(newSite(t), servers, "")
		d.connect()
		test(t, d)
	})
}

func forOneAndThree(t *testing.T, test func(t *testing.T, servers int)) {
	t.Parallel()
	for name, servers := range map[string]int{"one server": 1, "three nodes": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, servers)
		})
	}
}

func (d *deployment) connect(options ...nats.Option) {
	var err error
	d.conn = natstest.Connect(d.t, d.url, options...)
	eventually(d.t, "JetStream", func() bool {
		d.store, err = streams.Open(d.t.Context(), streams.Config{Conn: d.conn, Replicas: len(d.nodes), Partitions: 4})
		return err == nil
	})
	d.t.Cleanup(func() { _ = d.store.Close() })
	d.js = d.store.JetStream()
}

func (d *deployment) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *deployment) retry(op func(context.Context) error) {
	d.t.Helper()
	d.check(d.store.Retry(d.t.Context(), op))
}

func (d *deployment) stream(name string) (info *jetstream.StreamInfo) {
	d.t.Helper()
	d.retry(func(ctx context.Context) error {
		stream, err := d.js.Stream(ctx, name)
		if err == nil {
			info = stream.CachedInfo()
		}
		return err
	})
	return info
}

// killLeader kills the server that leads the log. One that is alone is started again.
func (d *deployment) killLeader() {
	if len(d.nodes) > 1 {
		var leader *process
		eventually(d.t, "a leader", func() bool { leader = d.nodes[d.stream("FG_EVENTS").Cluster.Leader]; return leader != nil })
		leader.kill()
		return
	}
	d.nodes["n0"].kill()
	d.startNode("n0")
}

// serve starts a fold service, and waits until it is ready.
func (d *deployment) serve(args ...string) *process {
	d.t.Helper()
	p := d.start("engine", append([]string{"serve"}, args...)...)
	d.t.Cleanup(func() {
		if d.t.Failed() {
			d.t.Logf("%s:\n%.6000s", p.line, &p.stderr)
		}
	})
	p.firstLine()
	return p
}

// call asks the NATS API.
func (d *deployment) call(name, body string) (result events.Result) {
	d.t.Helper()
	reply := natstest.Request(d.t, d.conn, "fg.api."+name, []byte(body))
	if reply.Header.Get("Nats-Service-Error") != "" {
		d.t.Fatalf("%s %s: %s", name, body, reply.Data)
	}
	d.check(events.Unmarshal(reply.Data, &result))
	return result
}

func (d *deployment) result(thread string) *events.Result {
	t, err := history.NewReader(d.store).Open(d.t.Context(), thread)
	if err != nil {
		return new(events.Result)
	}
	return t.Result(t.Header().Time)
}

func (d *deployment) awaitDone(thread string) (result *events.Result) {
	d.t.Helper()
	d.poll(thread+" to be done", func() bool { result = d.result(thread); return result.Status == events.Done })
	return result
}

// poll waits for a condition that is costly to check.
func (d *deployment) poll(what string, done func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(2 * patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// shellWorker runs a script for each task of the queue "shipping", after it has added the task to the file tasks.jsonl.
func (s *site) shellWorker(script string, flags ...string) *process {
	args := append(append([]string{"work", "shipping"}, flags...), "--", "sh", "-c", `read -r task; printf '%s\n' "$task" >> tasks.jsonl; `+script)
	return s.start("engine", args...)
}

// deliveries are the tasks that the shell workers have begun.
func (s *site) deliveries() (tasks []events.Task) {
	data, _ := os.ReadFile(s.dir + "/tasks.jsonl") // there may be none yet
	for line := range strings.Lines(string(data)) {
		var task events.Task
		if events.Unmarshal([]byte(line), &task) == nil { // the last may be half written
			tasks = append(tasks, task)
		}
	}
	return tasks
}
