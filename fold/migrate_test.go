package fold_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

const underWay = `
	state: {amount: {}, log: {reducer: append}}
	nodes:
	  ask: {script: '{"log": [interrupt(1), interrupt(2)]}'}
	  job: {queue: jobs}
	  nap: {sleep: 3d}
	  quick: {script: '{"log": ["quick"]}'}
	edges: [{from: START, to: [ask, job, nap, quick]}]`

func startUnderWay(t *testing.T) *driver {
	d := newDriver(t, underWay)
	d.run(`{"amount": 1}`)
	d.resume(events.Answer{Value: "first"})
	d.now = d.now.Add(time.Hour)
	return d
}

func (d *driver) migrate(yaml string, renames map[string]string) (*fold.Proposal, error) {
	return d.thread.Migrate(d.stamp(), fold.Migration{Graph: d.parse(yaml), Renames: renames})
}

func TestAMigrationKeepsTheOpenSuperstep(t *testing.T) {
	for _, cancelled := range []bool{false, true} {
		d := startUnderWay(t)
		before, tasks := d.settle(), d.thread.Tasks()
		if cancelled {
			d.commit(d.thread.Cancel(d.stamp()))
		}
		status := d.thread.Header().Status
		mended := strings.NewReplacer(`["quick"]`, `["again"]`, "nap", "a_rest").Replace(underWay)
		d.commit(d.migrate(mended, map[string]string{"nap": "a_rest"}))
		d.equal("the status", string(d.settle().Status), string(status))
		after := d.resume()
		d.equal("the question", text(after.Interrupts), text(before.Interrupts))
		d.equal("the waits", text(after.Waiting), strings.Replace(text(before.Waiting), "nap", "a_rest", 1))
		d.equal("the worker's write", string(d.write(fmt.Sprintf(`{"ticket":%q,"update":{"log":["job"]}}`, tasks[1].Ticket))), "accepted")
		d.resume(events.Answer{Value: "second"})
		d.expect(d.wait(), "done", `{"amount":1,"log":["first","second","job","quick"]}`)
	}
}

func TestAMigrationNamesTheTaskThatItCannotKeep(t *testing.T) {
	d := startUnderWay(t)
	d.refuses(`"job"`, `in the queue "jobs"`)(d.migrate(strings.Replace(underWay, "queue: jobs", "queue: others", 1), nil))
	d.refuses(`"quick"`, "has finished")(d.migrate(strings.Replace(underWay, `{script: '{"log": ["quick"]}'}`, "{writes: [], script: None}", 1), nil))
	d.refuses(`"nap"`, "subgraph")(d.migrate(strings.Replace(underWay, "sleep: 3d", "graph: {nodes: {a: {script: None}}, edges: [{from: START, to: a}]}", 1), nil))
	d.refuses(`"ask"`, "holds an answer", `"amount"`)(d.thread.Migrate(d.stamp(), fold.Migration{
		Graph: d.graph, Convert: func(events.State) (map[string]any, error) { return object(`{"amount": 2}`), nil },
	}))
}

func TestAWorkersQuestionAboutValuesThatAMigrationHasChangedIsAskedAgain(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{"x": 1}`)
	task := d.only()
	d.commit(d.thread.Migrate(d.stamp(), fold.Migration{
		Graph: d.graph, Convert: func(events.State) (map[string]any, error) { return object(`{"x": 2}`), nil },
	}))
	d.answerTask(task, `"interrupt":1`)
	d.equal("the open questions", text(d.settle().Interrupts), "[]")
	d.answerTask(d.only(), `"interrupt":2`)
	d.equal("the question", text(d.question().Value), "2")
}

func TestResultsThatCouldNotBeFoldedAreKeptOnlyIfTheyNowCan(t *testing.T) {
	const clash = `
		state: {x: {}, y: {}}
		nodes: {a: {script: '{"x": "a"}'}, b: {script: '{"x": "b"}'}}
		edges: [{from: START, to: [a, b]}]`
	for mended, want := range map[string]string{
		strings.NewReplacer("x: {}", "x: {reducer: last}", `"b"}`, `"again"}`).Replace(clash): `{"x":"b"}`,
		strings.Replace(clash, `{"x": "b"}`, `{"y": "again"}`, 1):                             `{"x":"a","y":"again"}`,
	} {
		d := newDriver(t, clash)
		d.expect(d.run(`{}`), "failed conflict", `{}`)
		d.commit(d.migrate(mended, nil))
		d.expect(d.resume(), "done", want)
	}
}
