package fold_test

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// digits spells A and B as two numbers that round to the same float.
var digits = strings.NewReplacer("<A>", "4.123456789012345678", "<B>", "4.123456789012345679").Replace

func TestDigitsSurviveEveryWayIntoTheState(t *testing.T) {
	d := newDriver(t, digits(`
		state: {given: {}, filed: {default: <A>}, log: {reducer: append}, own: {default: [], reducer: {script: old + new}}}
		nodes:
		  pass: {script: '{"log": [state], "own": [state, -<B>]}'}
		  ask: {script: '{"log": [interrupt(state["given"])]}'}
		  wait: {signal: go}
		  job: {queue: jobs}
		edges:
		  - {from: START, to: [pass], route: 'Send("pass", state["given"])'}
		  - {from: pass, to: ask}
		  - {from: ask, to: wait}
		  - {from: wait, to: job}`))
	asked := d.run(digits(`{"given": <B>}`))
	d.equal("the question", text(asked.Interrupts[0].Value), digits("<B>"))
	d.resume(events.Answer{Value: object(digits(`{"answer": <A>}`))})
	d.commit(d.thread.Signal(d.stamp(), events.Signal{Name: "go", Value: object(digits(`{"log": [<A>]}`))}))
	d.settle()
	d.write(digits(`{"ticket": "` + d.thread.Tasks()[0].Ticket + `", "update": {"log": [1e-400, -<A>e+3]}}`))
	want := digits(`{"filed":<A>,"given":<B>,"log":[<B>,{"answer":<A>},<A>,1e-400,-<A>e+3],"own":[<B>,-<B>]}`)
	d.expect(d.settle(), "done", want)

	data, err := d.thread.Snapshot(1)
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := fold.ParseSnapshot(data)
	if err != nil {
		t.Fatal(err)
	}
	restored, err := snapshot.Restore(d.log[len(d.log)-1].Data, d.definition)
	if err != nil {
		t.Fatal(err)
	}
	d.expect(restored.Result(d.now), "done", want)
}

func TestReducersTellLongDecimalsApart(t *testing.T) {
	d := newDriver(t, `
		state: {top: {reducer: max}, seen: {reducer: union}, sum: {reducer: sum}, count: {type: integer, reducer: sum}}
		nodes: {idle: {script: None}}
		edges: [{from: START, to: idle}]`)
	d.run(digits(`{"top": <A>, "seen": [<A>, 9007199254740993], "sum": <A>, "count": 9007199254740993.0}`))
	result := d.run(digits(`{"top": <B>, "seen": [<B>, <A>0, 9007199254740993.0], "sum": 1, "count": 2}`))
	d.expect(result, "done", digits(`{"count":9007199254740995,"seen":[<A>,9007199254740993,<B>],"sum":5.123456789012345,"top":<B>}`))
}
