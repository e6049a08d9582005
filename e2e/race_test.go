package e2e

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

const raceGraph = `
name: g
state: {log: {reducer: append}}
nodes:
  bureau: {script: 'fail("down") if state["n"] == 0 else {"log": ["score"]}'}
  quick: {sleep: 300ms}
  slow: {sleep: 1h}
  reminders:
    graph:
      nodes: {wait: {sleep: 1h}}
      edges: [{from: START, to: wait}]
  last: {script: '{"log": ["last"]}'}
edges:
  - {from: START, to: [bureau], route: '[Send("bureau", {"n": n}) for n in range(4)]'}
  - {from: bureau, to: [quick, slow, reminders], wait: 2}
  - {from: [quick, slow, reminders], to: last, wait: any}`

func TestEveryToolUnderstandsARace(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	graph := site.write("g.yaml", raceGraph)
	shows := func(e *exited, texts ...string) {
		t.Helper()
		for _, text := range texts {
			if !strings.Contains(e.String(), text) {
				t.Errorf("want %q in %v", text, e)
			}
		}
	}
	stream := site.engine("run", graph, "--thread", "t", "--stream").ok()
	shows(stream, `"type":"abandoned","thread":"t","step":2,"node":"slow"`)
	if folded := strings.Count(stream.String(), `"update":{"log":["score"]}`); folded != 2 {
		t.Errorf("the stream has %d updates of the two winners: %v", folded, stream)
	}
	wantJSON(t, site.state("t").Values, `{"log": ["score", "score", "last"]}`)

	shows(site.replay("history", "t").ok(), "first in the race: quick", "abandoned: reminders, slow", "quick → last")
	type step struct {
		Ran       any `json:"ran"`
		Abandoned any `json:"abandoned"`
	}
	wantJSON(t, decode[[]step](site.replay("history", "t", "--json", "--no-values").ok())[2], `{
		"ran": [{"node": "quick", "tasks": 1}],
		"abandoned": [{"node": "reminders", "tasks": 1}, {"node": "slow", "tasks": 1}]}`)
	shows(site.replay("events", "t").ok(), "1 winner, 2 abandoned tasks")
	shows(site.engine("draw", graph).ok(), "((2))", "((any))")

	site.replay("try", graph).ok()
	changed := site.write("all.yaml", strings.Replace(raceGraph, "wait: any", "wait: all", 1))
	shows(site.replay("try", changed), "lost a race")

	site.replay("fork", "t", "--step", "1", "--to", "before").ok()
	site.replay("fork", "t", "--step", "2", "--to", "after").ok()
	site.replay("rewind", "t", "--step", "0").ok()
	for _, thread := range []string{"before", "after", "t"} {
		wantJSON(t, site.engine("resume", thread).is(events.Done).Values, `{"log": ["score", "score", "last"]}`)
	}
	site.replay("verify").ok()
}

func TestACommandTellsOfAnApprovalThatRacesATimer(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	run := site.start("engine", "run", "--thread", "t", site.write("g.yaml", `
name: g
nodes: {approve: {approval: {need: 2}}, deadline: {sleep: 1h}}
edges: [{from: START, to: [approve, deadline]}, {from: [approve, deadline], to: END, wait: any}]`))
	eventually(t, "a hint", func() bool { return strings.Contains(run.stderr.String(), "--actor NAME --detach") })

	answer := []string{"resume", "t", "--interrupt", site.state("t").Interrupts[0].ID, "--value", "true", "--detach"}
	site.engine(append(answer, "--actor", "bob")...).exits(0, "approve waits for")
	site.engine(append(answer, "--actor", "cat")...).ok()
	run.wait().is(events.Done)
}
