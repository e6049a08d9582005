package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

const refundGraph = `
name: refund
state: {amount: {}, paid: {reducer: append}}
nodes: {ask: {script: '{"paid": [state["amount"]] if interrupt(state["amount"]) else []}'}}
edges: [{from: START, to: ask}]`

func wantInOutput(t *testing.T, out *exited, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(out.ok().stdout, text) {
			t.Errorf("want %q: %s", text, out)
		}
	}
}

func TestAnAnswerIsRefusedAfterAnothersEdit(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	site.engine("run", site.write("g.yaml", refundGraph), "--thread", "t", "--input", `{"amount": 80000}`, "--actor", "sam").ok()
	site.engine("update", "t", "--values", `{"amount": 900000}`, "--actor", "sam").ok()
	asked := site.engine("resume", "t", "--actor", "sam")
	id := asked.result().Interrupts[0].ID
	asked.exits(0, "--interrupt "+id)

	site.engine("resume", "t", "--value", "true", "--actor", "bob").exits(2, id, "asks 900000")
	site.engine("resume", "t", "--value", "false", "--interrupt", id, "--actor", "bob").is(events.Done)
	wantInOutput(t, site.replay("history", "t"), "ask is answered false by bob, to 900000")
}

func TestAScriptKnowsWhoGaveEachAnswer(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	site.engine("run", site.write("g.yaml", `
name: g
state: {by: {}}
nodes: {ask: {script: '{"by": [task.answered_by, interrupt(1), task.answered_by, interrupt(2), task.answered_by]}'}}
edges: [{from: START, to: ask}]`), "--thread", "t").ok()
	site.engine("resume", "t", "--value", "true", "--actor", "sam").ok()
	result := site.engine("resume", "t", "--value", "false", "--actor", "bob").is(events.Done)
	wantJSON(t, result.Values, `{"by": [null, true, "sam", false, "bob"]}`)
}

func TestABulkResumeSkipsWhatWasForkedRewoundOrEdited(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	graph := site.write("g.yaml", `{name: g, state: {n: {reducer: sum}}, nodes: {pay: {script: '{"n": 1}'}},
  edges: [{from: START, to: pay}], interrupt_before: [pay]}`)
	for _, thread := range []string{"edited", "paused", "rewound"} {
		site.engine("run", graph, "--thread", thread).is(events.Interrupted)
	}
	site.engine("update", "edited", "--values", "{}").ok()
	site.replay("rewind", "rewound", "--step", "0").ok()
	site.replay("fork", "paused", "--step", "0", "--to", "forked").ok()

	out := site.engine("resume", "--status", "interrupted").exits(0, "engine resume edited", "engine resume forked", "engine resume rewound")
	if results := decode[[]events.Result](out); len(results) != 1 || results[0].Thread != "paused" || results[0].Status != events.Done {
		t.Errorf("want only the paused thread resumed: %s", out)
	}
	site.engine("cancel", "forked").ok()
	site.engine("resume", "--status", "cancelled").exits(0, "engine resume forked")
	site.engine("resume", "forked").is(events.Done)
}

func TestACancelNamesAPaymentThatIsUnderWay(t *testing.T) {
	t.Parallel()
	called := make(chan struct{}, 1)
	vendor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		called <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(vendor.Close)
	site := newSite(t)
	graph := site.write("g.yaml", fmt.Sprintf(`{name: g, edges: [{from: START, to: payout}], nodes: {payout: {graph: {
  nodes: {disburse: {http: {url: %q, method: GET}}}, edges: [{from: START, to: disburse}]}}}}`, vendor.URL))
	run := site.start("engine", "run", graph, "--thread", "t")
	<-called
	site.engine("cancel", "t").exits(0, `the outcome of "disburse" is unknown`)
	run.wait().is(events.Cancelled)
	wantInOutput(t, site.replay("history", "t"), `the outcome of "disburse" is unknown`)
}

const parkedGraph = `
name: parked
state: {log: {reducer: append}}
nodes:
  early: {script: '{"log": ["early 1"]}'}
  job: {queue: jobs}
  sub: {graph: {state: {log: {reducer: append}}, nodes: {hear: {signal: go, timeout: 3d}}, edges: [{from: START, to: hear}]}}
  last: {script: '{"log": ["last 1"]}'}
edges: [{from: START, to: [early, job, sub]}, {from: [early, job, sub], to: last}]`

func TestAParkedThreadIsMigratedAndGoesOn(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, d *deployment) {
		d.serve(d.write("v1.yaml", parkedGraph))
		d.call("run", `{"graph": "parked", "thread": "t"}`)
		var before *events.Result
		d.poll("the three waits", func() bool {
			before = d.state("t")
			return before != nil && len(before.Waiting) == 3
		})
		d.engine("migrate", "t", d.write("v2.yaml", strings.ReplaceAll(parkedGraph, ` 1"`, ` 2"`))).is(events.Running)
		wantJSON(t, d.state("t").Waiting, encode(t, before.Waiting))

		d.engine("signal", "t", "go", "--value", `{"log": ["heard"]}`).ok()
		d.start("engine", "work", "jobs", "--", "echo", `{"update": {"log": ["job"]}}`)
		wantJSON(t, d.awaitDone("t").Values, `{"log": ["early 1", "job", "heard", "last 2"]}`)
		d.replay("verify").ok()
		d.replay("fork", "t", "--step", "2", "--to", "copy").ok()
		d.replay("verify", "--file", d.write("copy.jsonl", d.replay("export", "copy").ok().stdout)).ok()
	})
}

func TestAMigrationMendsAFailedSubgraphAndKeepsItsFinishedTasks(t *testing.T) {
	t.Parallel()
	const broken = `{name: g, state: {log: {reducer: append}}, edges: [{from: START, to: sub}], nodes: {sub: {graph: {
  state: {log: {reducer: append}}, edges: [{from: START, to: [a, b]}],
  nodes: {a: {script: '{"log": ["old"]}'}, b: {script: 'fail("no")'}}}}}}`
	site := newSite(t)
	site.engine("run", site.write("g.yaml", broken), "--thread", "t").is(events.Failed)
	mended := strings.NewReplacer(`fail("no")`, `{"log": ["mended"]}`, "old", "new").Replace(broken)
	site.engine("migrate", "t", site.write("g.yaml", mended)).ok()
	wantJSON(t, site.engine("resume", "t").is(events.Done).Values, `{"log": ["old", "mended"]}`)
	site.replay("verify").ok()
}

func TestACancelByRunIDWorksAfterAResume(t *testing.T) {
	t.Parallel()
	d := startNATS(newSite(t), 1, "")
	d.connect()
	d.serve(d.write("g.yaml", `{name: g, nodes: {ask: {script: 'interrupt("?"); return None'}, nap: {sleep: 1h}},
  edges: [{from: START, to: ask}, {from: ask, to: nap}]}`))
	run := d.call("run", `{"graph": "g", "thread": "t", "wait": true}`).Run
	d.call("resume", `{"thread": "t", "value": true}`)
	if got := d.call("cancel", `{"thread": "t", "run": "`+run+`"}`).Status; got != events.Cancelled {
		t.Errorf("the thread is %s", got)
	}
}
