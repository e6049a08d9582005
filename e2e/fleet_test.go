package e2e

import (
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
