package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
)

func TestASlipOnTheCommandLineSaysWhatToType(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	site.write("t1.jsonl", "")
	site.engine("fork", "t1", "--step", "1").exits(2, "replay fork")
	site.replay("resume", "t1").exits(2, "engine resume")
	site.engine("resume", "t1", "true").exits(2, "after --value")
	site.engine("run", "g.yaml", "{}").exits(2, "after --input")
	site.engine("memory", "put", "a", "k", "-5").exits(2, "put -- before")
	site.replay("verify", "t1.jsonl").exits(1, "--file t1.jsonl")
	site.engine("validate", repoPath("examples/report.yaml"), "--json").ok()
}

func TestAFailureSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	graph := site.write("ask.yaml", `{name: ask, state: {to: {}, ok: {type: boolean}},
  nodes: {ask: {script: '{"ok": interrupt("?")}'}}, edges: [{from: START, to: [ask], route: 'state["to"]'}]}`)
	site.engine("run", graph, "--thread", "t").exits(1, "No task ran")
	site.engine("run", graph, "--thread", "t", "--input", `{"to": "ask"}`).is(events.Interrupted)

	site.engine("resume", "t", "--value", `"yes"`).exits(1, "replay rewind t --step 0")
	site.replay("rewind", "t", "--step", "0").ok()
	site.engine("resume", "t", "--value", "true").exits(2, "asks again")
	site.engine("resume", "t").is(events.Interrupted)
	site.engine("resume", "t", "--value", "true").is(events.Done)
}

func TestARunThatIsQueuedWithoutAServiceSaysWhatDrivesIt(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	graph := site.write("g.yaml", "{name: g, state: {n: {reducer: sum}}, nodes: {wait: {signal: go}}, edges: [{from: START, to: wait}]}")
	first := site.start("engine", "run", graph, "--thread", "t")
	eventually(t, "the first run", func() bool { return site.state("t") != nil })
	site.engine("run", graph, "--thread", "t", "--input", `{"n": 1}`, "--detach").exits(0, "stays queued", "engine resume t")
	site.engine("signal", "t", "go", "--value", "{}").ok()
	first.wait().is(events.Done)
	second := site.start("engine", "resume", "t")
	eventually(t, "the second run", func() bool { return site.state("t").Status == events.Running })
	site.engine("signal", "t", "go", "--value", "{}").ok()
	wantJSON(t, second.wait().is(events.Done).Values, `{"n": 1}`)
}

func TestACancelBeforeAQueuedRunPromisesNoResume(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	graph := site.write("g.yaml", "{name: g, nodes: {wait: {signal: go}}, edges: [{from: START, to: wait}]}")
	site.engine("run", graph, "--thread", "t", "--detach").ok()
	site.engine("run", graph, "--thread", "t", "--input", "{}", "--detach").ok()
	site.engine("cancel", "t").exits(0, "1 queued run", "this run cannot be resumed", "engine cancel t --run")
}

func TestAWaitForGoCodeIsExplained(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	type post struct{ Approved bool }
	b := foldgraph.New[post]("post")
	b.Edge(foldgraph.Start, foldgraph.Node(b, "ask", func(_ context.Context, t *foldgraph.Task, _ struct{}) (post, error) {
		yes, err := foldgraph.Interrupt[bool](t, "?")
		return post{yes}, err
	}))
	g, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	engine, err := foldgraph.Open(t.Context(), foldgraph.Data(site.data))
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	if _, err := g.Run(t.Context(), engine, "t", nil); err != nil {
		t.Fatal(err)
	}

	resume := site.start("engine", "resume", "t", "--value", "true")
	eventually(t, "the warning", func() bool { return strings.Contains(resume.stderr.String(), "has Go code") })
	if err := engine.Serve(t.Context(), g); err != nil {
		t.Fatal(err)
	}
	wantJSON(t, resume.wait().is(events.Done).Values, `{"Approved": true}`)
}

func TestMemoryWithoutAStore(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	const good = `{"namespace": "a", "key": "k", "value": 1, "vector": [1, 0]}` + "\n"
	for _, bad := range []string{"{", `{"namespace": "a", "key": "l", "value": 1, "vector": [1]}`} {
		site.withStdin(good+bad).engine("memory", "load", "-").exits(2, "line 2")
	}
	wantJSON(t, decode[any](site.engine("memory", "search", "a").exits(0, "no foldgraph store")), `[]`)
	wantJSON(t, decode[any](site.engine("memory", "namespaces").exits(0, "no foldgraph store")), `[]`)
	site.wantNoStore()
	wantJSON(t, decode[any](site.withStdin(good).engine("memory", "load", "-").ok()), `{"stored": 1}`)
}
