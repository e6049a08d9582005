package e2e

import (
	"strings"
	"testing"
)

// threadsIn is the ID in each object of a printed array.
func threadsIn(e *exited) (ids []string) {
	for _, each := range decode[[]struct {
		Thread string `json:"thread"`
	}](e) {
		ids = append(ids, each.Thread)
	}
	return ids
}

func TestADeletionDoesNotDropWorkThatIsOwedAnUndo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	file := s.write("pay.yaml", `
name: pay
state: {fails: {default: true}}
nodes:
  pay: {script: '{}', undo: refund}
  book: {script: 'fail("outage") if state["fails"] else {}'}
  refund: {script: '{}'}
edges: [{from: START, to: pay}, {from: pay, to: book}]`)
	for _, thread := range []string{"owes", "owes too", "undone"} {
		s.engine("run", file, "--thread", thread, "--input", "{}").exits(1)
	}
	s.engine("run", file, "--thread", "done", "--input", `{"fails": false}`).ok()
	s.engine("cancel", "undone").ok()

	s.engine("delete", "owes").exits(1, "not undone", "--no-undo")
	s.engine("delete", "owes", "--no-undo").ok()
	s.engine("prune", "--older-than", "1ms", "--status", "running").exits(2, "running")
	wantJSON(t, threadsIn(s.engine("prune", "--older-than", "1ms", "--dry-run").ok()), `["done"]`)
	pruned := s.engine("prune", "--older-than", "1ms", "--status", "done,cancelled,failed")
	wantJSON(t, threadsIn(pruned.exits(1, "owes too", "--no-undo")), `["done","undone"]`)
	wantJSON(t, threadsIn(s.engine("prune", "--older-than", "1ms", "--status", "failed", "--no-undo").ok()), `["owes too"]`)
}

func TestActingOnTheThreadsThatMeetACondition(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const loan = `
name: loan
state: {amount: {}, paid: {}}
nodes:
  pay: {signal: paid}
  ask: {script: '{"paid": interrupt("ok?")}'}
edges: [{from: START, to: ask}, {from: ask, to: pay}]`
	first, second := s.write("v1.yaml", loan), s.write("v2.yaml", loan+"\ndescription: Newer.")
	s.engine("deploy", first).ok()
	for thread, amount := range map[string]string{"a": "10", "b": "60000", "c": "70000"} {
		s.engine("run", "loan", "--thread", thread, "--input", `{"amount": `+amount+`}`).ok()
	}
	const large = "state->>'amount' > 50000"
	wantJSON(t, threadsIn(s.replay("threads", "--json", "--where", large).ok()), `["b","c"]`)
	wantJSON(t, threadsIn(s.engine("cancel", "--where", large, "--dry-run").ok()), `["b","c"]`)
	export := s.write("large.jsonl", s.replay("export", "--where", large).exits(0, "2 threads").stdout)
	wantJSON(t, threadsIn(s.replay("threads", "--json", "--file", export, "--where", "thread > 'b'").ok()), `["c"]`)
	s.replay("report", "--where", large, "--out", s.write("report.html", "")).exits(0, "2 threads")
	wantJSON(t, decode[map[string]any](s.replay("try", second, "--json", "--where", large).ok())["same"], "2")

	s.engine("deploy", second).ok()
	wantJSON(t, threadsIn(s.engine("migrate", "loan", "--where", large).ok()), `["b","c"]`)
	var versions [][]any
	for _, v := range decode[[]map[string]any](s.engine("graphs").ok()) {
		versions = append(versions, []any{v["current"], v["open_threads"]})
	}
	wantJSON(t, versions, `[[true,2],[false,1]]`)

	wantJSON(t, threadsIn(s.engine("resume", "--where", "thread = 'b'", "--value", "true", "--detach").ok()), `["b"]`)
	wantJSON(t, threadsIn(s.engine("cancel", "--where", "thread = 'a'").ok()), `["a"]`)
	s.engine("signal", "unknown", "--where", "1").exits(1, "a: ", "c: ", "3 of 3 threads failed")
	wantJSON(t, threadsIn(s.engine("signal", "paid", "--where", "thread = 'c'", "--request-id", "r").ok()), `["c"]`)
	again := s.engine("signal", "paid", "--where", large, "--request-id", "r").exits(0, "1 thread that had this request")
	wantJSON(t, threadsIn(again), `["b"]`)

	s.engine("delete", "--where", large).exits(2, "--yes")
	s.engine("delete", "--where", " ", "--yes").exits(2, "empty")
	s.engine("delete", "--where", "amuont > 1", "--yes").exits(2, "amuont")
	s.engine("delete", "a", "--where", large, "--yes").exits(2, "not both")
	wantJSON(t, threadsIn(s.engine("delete", "--where", large, "--yes", "--erase").ok()), `["b","c"]`)
	wantJSON(t, threadsIn(s.replay("threads", "--json").ok()), `["a"]`)
}

func TestARunThatWaitsForASignalDoesNotHoldUpTheRestOfABulkResume(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const loan = `
name: loan
nodes:
  ask: {script: 'interrupt("ok?") and None'}
  papers: WAIT
edges: [{from: START, to: ask}, {from: ask, to: papers}]`
	const wait = `{signal: papers, response: None}`
	for thread, node := range map[string]string{
		"a": wait,
		"b": `{graph: {nodes: {inner: ` + wait + `}, edges: [{from: START, to: inner}]}}`,
		"c": `{script: None}`,
	} {
		file := s.write(thread+".yaml", strings.Replace(loan, "WAIT", node, 1))
		s.engine("run", file, "--thread", thread, "--input", "{}").ok()
	}
	resume := s.start("engine", "resume", "--where", "graph = 'loan'", "--value", "true", "--parallel", "1")
	eventually(t, "the last thread is done", func() bool { return s.state("c").Status == "done" })
	eventually(t, "it says why it waits", func() bool { return strings.Contains(resume.stderr.String(), "--detach") })
	s.engine("signal", "papers", "--where", "status = 'running'").ok()
	wantJSON(t, threadsIn(resume.wait().ok()), `["a","b","c"]`)
}
