package e2e

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

const (
	firstVersion = `
name: doc
state: {score: {reducer: sum}, by: {}}
nodes: {approve: {script: '{"score": interrupt("score?"), "by": "v1"}'}}
edges: [{from: START, to: approve}]`
	// The node has another name, and the field another reducer.
	secondVersion = `
name: doc
state: {score: {reducer: append}, by: {}}
nodes: {sign: {script: '{"score": [interrupt("score?")], "by": "v2"}'}}
edges: [{from: START, to: sign}]`
)

func TestARunKeepsItsDefinitionUntilItIsMigrated(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	v1, v2 := site.write("v1.yaml", firstVersion), site.write("v2.yaml", secondVersion)
	old := decode[[]map[string]string](site.engine("deploy", v1).ok())[0]["version"]
	for _, thread := range []string{"stays", "moves"} {
		site.engine("run", "doc", "--thread", thread, "--input", `{"score": 1}`).is(events.Interrupted)
	}
	before := decode[[]events.Checkpoint](site.replay("history", "moves", "--json").ok())
	wantJSON(t, decode[[]map[string]string](site.engine("deploy", v2).ok())[0]["previous"], encode(t, old))

	wantJSON(t, site.engine("resume", "stays", "--value", "2").is(events.Done).Values, `{"score": 3, "by": "v1"}`)
	site.engine("run", "doc", "--thread", "stays").exits(1, "score", "migrate")

	const convert = `state["score"] = [state["score"]]; return state`
	site.engine("migrate", "moves", "doc").exits(1, "does not fit", "score")
	site.engine("migrate", "moves", "doc", "--script", convert).exits(1, `"approve"`, "--rename")
	site.engine("migrate", "moves", "doc", "--script", `state.clear()`).exits(2, "return state")
	site.engine("migrate", "moves", "doc", "--rename", "approve=sing").exits(2, `"sign"`)
	wantJSON(t, site.engine("migrate", "moves", "doc", "--script", convert, "--rename", "approve=sign").is(events.Interrupted).Next, `["sign"]`)
	site.engine("resume", "moves").is(events.Interrupted)
	wantJSON(t, site.engine("resume", "moves", "--value", "2").is(events.Done).Values, `{"score": [1, 2], "by": "v2"}`)
	wantJSON(t, decode[[]events.Checkpoint](site.replay("history", "moves", "--json").ok())[:len(before)], encode(t, before))

	site.engine("deploy", v1, "--reason", "rollback").ok()
	wantJSON(t, site.engine("run", "doc").is(events.Interrupted).Version, encode(t, old))
	site.engine("run", "dco").exits(2, `did you mean "doc"`)
	site.replay("verify").ok()
}

func TestServeDeploysOnlyWhatIsNewSinceTheLastDeployment(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	v1, v2, v3 := site.write("v1.yaml", firstVersion), site.write("v2.yaml", secondVersion), site.write("v3.yaml", strings.ReplaceAll(secondVersion, "sign", "seal"))
	asksAfterServing := func(file string) string {
		served := site.start("engine", "serve", file)
		defer served.kill()
		served.firstLine()
		return site.engine("run", "doc").is(events.Interrupted).Interrupts[0].Node
	}
	site.engine("run", v1).ok()
	site.engine("deploy", v2).ok()
	wantJSON(t, asksAfterServing(v1), `"sign"`)
	site.engine("run", v3).ok()
	wantJSON(t, asksAfterServing(v3), `"seal"`)
	wantJSON(t, asksAfterServing(v2), `"seal"`)
}

func TestFilesDeployedTogetherTakeEachOtherAsSubgraphs(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	outer := site.write("a.yaml", "{name: outer, state: {by: {}}, nodes: {sub: {graph: doc}}, edges: [{from: START, to: sub}]}")
	site.engine("deploy", outer).exits(2, "a.yaml:1:")
	site.engine("deploy", outer, site.write("v1.yaml", firstVersion)).ok()
	site.engine("deploy", outer, site.write("v2.yaml", secondVersion)).ok()
	wantJSON(t, site.engine("run", "outer").is(events.Interrupted).Interrupts[0].Node, `"sign"`)
	site.engine("deploy", "v1.yaml").exits(0, `"outer" keeps its copy of the earlier "doc"`)
}
