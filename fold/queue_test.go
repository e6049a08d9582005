package fold_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

// release is a graph that logs its number and its input, asks on the input "ask", and cannot start on refused.
func release(number int, refused string) string {
	return fmt.Sprintf(`
		state: {in: {}, log: {reducer: append}}
		nodes: {work: {script: '{"log": [[%d, interrupt("?") if state["in"] == "ask" else state["in"]]]}'}}
		edges: [{from: START, to: [work], route: 'fail("no") if state["in"] == %q else "work"'}]`, number, refused)
}

func (d *driver) enqueue(g *graph.Graph, input string, afterDone bool) {
	d.Helper()
	run := &events.Run{ID: input, Version: g.Version, Input: map[string]any{"in": input}, AfterDone: afterDone}
	d.commit(d.thread.Enqueue(d.stamp(), run))
}

func TestQueuedRunsFollowAMigration(t *testing.T) {
	d := newDriver(t, release(1, ""))
	d.run(`{"in": "ask"}`)
	d.enqueue(d.graph, "a", true)
	d.enqueue(d.graph, "b", true)
	d.commit(d.thread.Migrate(d.stamp(), fold.Migration{Graph: d.parse(release(2, ""))}))
	d.resume()
	d.expect(d.resume(events.Answer{Value: "yes"}), "done", `{"in":"b","log":[[2,"yes"],[2,"a"],[2,"b"]]}`)
}

// widened is a release that also declares the field extra.
func widened(number int) string {
	return strings.Replace(release(number, ""), "in: {},", "in: {}, extra: {},", 1)
}

func TestAnOvertakenRunKeepsItsVersionWhileTheStateFits(t *testing.T) {
	for input, version := range map[string]int{`{"in": "later"}`: 1, `{"in": "later", "extra": 1}`: 2} {
		d := newDriver(t, release(1, ""))
		d.run(`{"in": "ask"}`)
		d.enqueue(d.graph, "queued", true)
		d.graph = d.parse(widened(2))
		d.equal("the log", text(d.run(input).Values["log"]), fmt.Sprintf(`[[2,"later"],[%d,"queued"]]`, version))
	}
}

func TestAQueuedRunKeepsItsVersionIfTheMigrationsRefusesItOrIsUndone(t *testing.T) {
	for _, undone := range []bool{false, true} {
		d := newDriver(t, widened(1))
		d.run(`{"in": "ask"}`)
		past, _, _ := d.replay(d.log)
		input := map[string]any{"in": "queued"}
		if !undone {
			input["extra"] = true
		}
		d.commit(d.thread.Enqueue(d.stamp(), &events.Run{ID: "queued", Version: d.graph.Version, Input: input, AfterDone: true}))
		d.commit(d.thread.Migrate(d.stamp(), fold.Migration{Graph: d.parse(release(2, ""))}))
		if undone {
			d.commit(d.thread.Rewind(d.stamp(), past))
		}
		d.resume()
		d.equal("the queued run", text(d.resume(events.Answer{Value: "yes"}).Values["log"].([]any)[1]), `[1,"queued"]`)
	}
}

func TestOneMigrationTakesTheQueueBackFromABadVersion(t *testing.T) {
	d := newDriver(t, release(1, ""))
	d.run(`{"in": "first"}`)
	for _, input := range []string{"a", "b"} {
		d.enqueue(d.parse(release(2, input)), input, true)
	}
	d.settle()
	d.commit(d.thread.Migrate(d.stamp(), fold.Migration{Graph: d.graph}))
	d.expect(d.resume(), "done", `{"in":"b","log":[[1,"first"],[1,"a"],[1,"b"]]}`)
}

func TestAMigrationKeepsARunThatHasFailedToStart(t *testing.T) {
	d := newDriver(t, release(1, "a"))
	d.run(`{"in": "first"}`)
	d.enqueue(d.graph, "a", true)
	d.enqueue(d.graph, "b", true)
	d.expect(d.settle(), "failed node_error", `{"in":"first","log":[[1,"first"]]}`)
	d.commit(d.thread.Migrate(d.stamp(), fold.Migration{Graph: d.parse(release(2, ""))}))
	d.expect(d.settle(), "interrupted", `{"in":"first","log":[[1,"first"]]}`)
	d.expect(d.resume(), "done", `{"in":"b","log":[[1,"first"],[2,"a"],[2,"b"]]}`)
}

func TestWhatAFailedStartDropsOrLosesIsInTheWarnings(t *testing.T) {
	d := newDriver(t, release(1, "bad"))
	warns := func(want string) {
		t.Helper()
		if got := text(d.settle().Warnings); !strings.Contains(got, want) {
			t.Errorf("want %q in %s", want, got)
		}
	}
	d.run(`{"in": "ask"}`)
	d.start(`{"in": "bad"}`)
	warns("dropped the unfinished superstep")
	d.commit(d.thread.Update(d.stamp(), object(`{}`), "", nil))
	warns("had failed to start")
	d.run(`{"in": "good"}`)
	d.enqueue(d.graph, "bad", true)
	d.settle()
	d.start(`{"in": "good"}`)
	warns("dropped the run bad")
}
