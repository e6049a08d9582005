package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// tripwire stands between one client and a NATS server, and freezes their
// connection at an append to the log.
type tripwire struct {
	url     string
	at      int64 // the number of that append, from 1; 0 for none
	deliver bool  // the server gets it, and only its acknowledgement is lost
	appends atomic.Int64
	awaited atomic.Pointer[string] // the subject of that acknowledgement
	trip    func()
	tripped chan struct{}
}

func newTripwire(t *testing.T, server *natstest.Server, at int, deliver bool) *tripwire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	upstream, err := net.Dial("tcp", strings.TrimPrefix(server.URL(), "nats://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = listener.Close(), upstream.Close() })
	w := &tripwire{url: "nats://" + listener.Addr().String(), at: int64(at), deliver: deliver, tripped: make(chan struct{})}
	w.trip = sync.OnceFunc(func() { close(w.tripped) })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer upstream.Close()
		defer client.Close()
		go w.relayAnswers(client, bufio.NewReader(upstream))
		w.relayRequests(upstream, bufio.NewReader(client))
		_, _ = io.Copy(io.Discard, client) // until the client is dead
	}()
	return w
}

// readFrame reads one operation of the NATS protocol, with its payload.
func readFrame(from *bufio.Reader) (words []string, frame []byte, err error) {
	if frame, err = from.ReadBytes('\n'); err != nil {
		return nil, nil, err
	}
	words = strings.Fields(string(frame))
	if !slices.Contains([]string{"PUB", "HPUB", "MSG", "HMSG"}, words[0]) {
		return words, frame, nil
	}
	size, err := strconv.Atoi(words[len(words)-1])
	if err != nil {
		return nil, nil, err
	}
	payload := make([]byte, size+len("\r\n"))
	_, err = io.ReadFull(from, payload)
	return words, append(frame, payload...), err
}

func (w *tripwire) relayRequests(server io.Writer, client *bufio.Reader) {
	for {
		words, frame, err := readFrame(client)
		if err != nil {
			return
		}
		isAppend := strings.HasSuffix(words[0], "PUB") && (strings.HasPrefix(words[1], "fg.write.") || strings.HasPrefix(words[1], "fg.barrier."))
		if isAppend && w.appends.Add(1) == w.at {
			w.spring(server, words, frame)
			return
		}
		if _, err := server.Write(frame); err != nil {
			return
		}
	}
}

func (w *tripwire) spring(server io.Writer, words []string, frame []byte) {
	reply := words[2]
	_, isSize := strconv.Atoi(reply)
	w.awaited.Store(&reply)
	if w.deliver {
		_, _ = server.Write(frame)
	}
	if !w.deliver || isSize == nil { // the middle of a batch asks for no acknowledgement
		w.trip()
	}
}

func (w *tripwire) relayAnswers(client io.Writer, server *bufio.Reader) {
	for {
		words, frame, err := readFrame(server)
		if err != nil {
			return
		}
		if reply := w.awaited.Load(); reply == nil {
			_, _ = client.Write(frame)
		} else if len(words) > 1 && words[1] == *reply {
			w.trip()
		}
	}
}

// storedTasks lists the IDs of the tasks whose results are in a thread's log.
func storedTasks(t *testing.T, store *streams.Store, thread string) (tasks []string) {
	for event, err := range store.Read(t.Context(), events.KeyOf(thread), streams.Query{Want: streams.Writes}) {
		var write events.Write
		if err == nil {
			err = events.Unmarshal(event.Data, &write)
		}
		if err != nil {
			t.Fatal(err)
		}
		task, _, _ := strings.Cut(write.Ticket, ".")
		tasks = append(tasks, task)
	}
	return tasks
}

func TestKillAtEveryAppendOfAFanOut(t *testing.T) {
	t.Parallel()
	const want = `{"log": ["plan", "side", "w1", "w2", "w3", "merge"]}`
	server, endpoint := natstest.NewServer(t), newNodeEndpoint(t)
	store := natstest.Open(t, streams.Config{URL: server.URL()})
	edges := `[{from: START, to: plan}, {from: plan, to: side}, {from: [side, work], to: merge},
  {from: plan, to: [work], route: '[Send("work", {"tag": w}) for w in ["w1", "w2", "w3"]]'}]`
	site := newSite(t)
	graph := site.write("fan.yaml", endpoint.graph("fan", edges, "plan", "side", "merge")+"  work: "+endpoint.node(`state["tag"]`))

	counter := newTripwire(t, server, 0, false)
	wantJSON(t, site.engine("run", graph, "--nats", counter.url).is(events.Done).Values, want)
	var threads []string
	for at := range counter.appends.Load() {
		threads = append(threads, fmt.Sprintf("before-%d", at+1), fmt.Sprintf("after-%d", at+1))
	}
	if len(threads) < 2*(6+4) {
		t.Fatalf("saw %d appends of a run that has 6 writes and 4 barriers", len(threads)/2)
	}

	sideBySide(t, threads, func(t *testing.T, i int) {
		site, thread := newSite(t).withEnv("NATS_URL="+server.URL()), threads[i]
		wire := newTripwire(t, server, i/2+1, i%2 == 1)
		engine := site.start("engine", "run", graph, "--thread", thread, "--nats", wire.url)
		select {
		case <-wire.tripped:
			engine.kill()
		case <-engine.done:
			t.Fatalf("it ended before the append: %s", engine.wait())
		}
		stored := storedTasks(t, store, thread)
		if i == 0 { // nothing had been accepted
			site.engine("resume", thread).exits(1, "unknown thread")
			return
		}
		result := site.engine("resume", thread).is(events.Done)
		wantJSON(t, result.Checkpoint, `{"step": 3, "next": [], "values": `+want+`}`)
		executions := map[string]int{}
		for _, call := range endpoint.callsOf(thread) {
			if executions[call.Task]++; executions[call.Task] > 1 && slices.Contains(stored, call.Task) {
				t.Errorf("%s ran again, though its result was stored", call.Label)
			}
		}
		if len(executions) != 6 || slices.ContainsFunc(stored, func(task string) bool { return executions[task] == 0 }) {
			t.Errorf("want 6 tasks with stable IDs, among them %v; got %v", stored, executions)
		}
	})
	site.replay("verify", "--nats", server.URL()).ok()
}

// The engine here is also the server, so the kill takes both.
func TestKillAfterEachNodeOfAChain(t *testing.T) {
	t.Parallel()
	nodes := []string{"a", "b", "c", "d", "e", "last"}
	const edges = `[{from: START, to: a}, {from: a, to: b}, {from: b, to: c}, {from: c, to: d}, {from: d, to: e}, {from: e, to: last}]`
	sideBySide(t, nodes[:5], func(t *testing.T, i int) {
		site, endpoint, next := newSite(t), newNodeEndpoint(t), nodes[i+1]
		release := endpoint.hold(next)
		engine := site.start("engine", "run", site.write("chain.yaml", endpoint.graph("chain", edges, nodes...)), "--thread", "t")
		endpoint.awaitCall("t", next)
		engine.kill()
		release()
		wantJSON(t, site.engine("resume", "t").is(events.Done).Values, `{"log": ["a", "b", "c", "d", "e", "last"]}`)
		endpoint.wantExecutions("t", strings.Join(slices.Insert(slices.Clone(nodes), i+1, next), " "))
		site.replay("verify").ok()
	})
}

func TestAnAcknowledgedRunSurvivesAKill(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	release := endpoint.hold("a")
	// The first process holds the store, so it is the one that acknowledges the second's run.
	owner := site.start("engine", "run", site.write("one.yaml", endpoint.graph("one", "[{from: START, to: a}]", "a")), "--thread", "owner")
	endpoint.awaitCall("owner", "a")
	site.engine("run", repoPath("examples/report.yaml"), "--thread", "t", "--input", `{"topics": ["a"]}`, "--detach").
		exits(0, "no fold service is up", "engine resume t").is(events.Running)
	owner.kill()
	release()

	if listed := decode[[]map[string]any](site.replay("threads", "--json", "--status", "running").ok()); len(listed) != 2 {
		t.Fatalf("want both runs listed, got %v", listed)
	}
	results := decode[[]events.Result](site.engine("resume", "--status", "running").ok())
	if len(results) != 2 || results[0].Status != events.Done || results[1].Values["summary"] != "ok:a" {
		t.Fatalf("want both runs finished, got %+v", results)
	}
}
