package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

const fastAndSlow = `[{from: START, to: [fast, slow]}]`

func TestASignalCancelsAndKeepsFinishedWork(t *testing.T) {
	t.Parallel()
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	names := []string{"Ctrl-C", "SIGTERM"}
	sideBySide(t, names, func(t *testing.T, i int) {
		const thread = "it's mine"
		site, endpoint := newSite(t), newNodeEndpoint(t)
		release := endpoint.hold("slow")
		engine := site.start("engine", "run", site.write("g.yaml", endpoint.graph("g", fastAndSlow, "fast", "slow")), "--thread", thread)
		endpoint.awaitCall(thread, "slow")
		site.awaitWrites(thread, 1)
		engine.signal(signals[i])
		engine.wait().exits(1, `engine resume 'it'\''s mine'`).is(events.Cancelled)
		if log := site.replay("events", thread, "--json").ok(); !strings.Contains(log.stdout, "stopped by "+names[i]) {
			t.Errorf("the cancel does not give its cause: %s", log)
		}

		release()
		wantJSON(t, site.engine("resume", thread).is(events.Done).Values, `{"log": ["fast", "slow"]}`)
		endpoint.wantExecutions(thread, "fast slow slow")
	})
}

func TestASecondCtrlCDoesNotWaitForTheStore(t *testing.T) {
	t.Parallel()
	site, endpoint, server := newSite(t), newNodeEndpoint(t), natstest.NewServer(t)
	endpoint.hold("slow")
	engine := site.start("engine", "run", site.write("g.yaml", endpoint.graph("g", fastAndSlow, "fast", "slow")), "--thread", "t", "--nats", server.URL())
	endpoint.awaitCall("t", "slow")
	server.Stop()
	engine.signal(os.Interrupt)
	engine.signal(syscall.SIGTERM) // two of one kind could merge
	if out := engine.wait().exits(1); strings.Contains(out.stderr, "stopped by") {
		t.Fatalf("it waited until it gave up on the store: %s", out)
	}
}

func TestCancelFromAnotherProcess(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	release := endpoint.hold("slow")
	engine := site.start("engine", "run", site.write("g.yaml", endpoint.graph("g", fastAndSlow, "fast", "slow")), "--thread", "t")
	endpoint.awaitCall("t", "slow")
	site.awaitWrites("t", 1)
	site.engine("update", "t", "--values", `{"tag": 1}`).exits(1, "is busy")

	wantJSON(t, site.engine("cancel", "t").ok().result().Status, `"cancelled"`)
	engine.wait().is(events.Cancelled)
	site.engine("cancel", "t").exits(0, "no such run")
	release()
	site.engine("resume", "t").is(events.Done)
	endpoint.wantExecutions("t", "fast slow slow")
}

func TestCancelStopsALoopThatNeverWaits(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	engine := site.start("engine", "run", "--thread", "t", "--sync", "lazy", "--stream", site.write("loop.yaml", `
name: loop
max_steps: 100000000
state: {n: {reducer: sum}}
nodes: {tick: {script: '{"n": 1}'}}
edges: [{from: START, to: tick}, {from: tick, to: [tick, END], route: '"tick"'}]`))
	engine.firstLine()
	cancelled := site.engine("cancel", "t").ok().result()
	lines := decodeLines[map[string]any](engine.wait().exits(1))
	last := lines[len(lines)-1]
	if cancelled.Status != events.Cancelled || last["head"] != string(cancelled.Head) || last["step"] != cancelled.Values["n"] {
		t.Fatalf("cancel gave %+v, and the run ended with %v", cancelled, last)
	}
}

func TestResumeTakesEveryFailedThread(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	inner := site.write("inner.yaml", endpoint.graph("inner", fastAndSlow, "fast", "slow"))
	outer := site.write("outer.yaml", "{name: outer, state: {log: {reducer: append}}, nodes: {sub: {graph: inner.yaml}}, edges: [{from: START, to: sub}]}")
	site.engine("run", inner, "--thread", "fine").is(events.Done)
	endpoint.setFailing("slow", true)
	for thread, graph := range map[string]string{"a": inner, "b": inner, "nested": outer} {
		site.engine("run", graph, "--thread", thread).exits(1, "node_error", "engine resume "+thread).is(events.Failed)
	}
	statuses := func(out *exited) map[string]events.Status {
		found := map[string]events.Status{}
		for _, result := range decode[[]events.Result](out) {
			found[result.Thread] = result.Status
		}
		return found
	}
	wantJSON(t, statuses(site.engine("resume", "--status", "failed", "--graph", "inner").exits(1, "2 of 2 threads failed")), `{"a": "failed", "b": "failed"}`)
	endpoint.setFailing("slow", false)
	wantJSON(t, statuses(site.engine("resume", "--status", "failed").ok()), `{"a": "done", "b": "done", "nested": "done"}`)
	wantJSON(t, decode[any](site.engine("resume", "--status", "failed").ok()), `[]`)
	endpoint.wantExecutions("a", "fast slow slow slow")
	endpoint.wantExecutions("fine", "fast slow")
}
