package fold_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestSendsAreBoundedByTheMemoryThatTheyNeedOnceRead(t *testing.T) {
	result := newDriver(t, `
		nodes: {a: {script: None}, b: {script: None}}
		edges:
		- {from: START, to: a}
		- {from: a, to: [b], route: '[Send("b", {"items": [{"i": 0}] * 30000})] * 80'}`).run("{}")
	if failure := result.Error; failure == nil || failure.Code != events.TooLarge || !strings.Contains(failure.Message, "768 MiB of memory") {
		t.Fatalf("got %v", failure)
	}
}

func TestNoRouterRunsOnceTheSendsAreOverTheirLimit(t *testing.T) {
	result := newDriver(t, `
		state: {n: {reducer: sum}}
		nodes: {a: {script: '{"n": state}'}, b: {script: None}}
		edges:
		- {from: START, to: [a], route: '[Send("a", i) for i in range(3)]'}
		- {from: a, to: [b], route: '[Send("b", "x" * (15 << 20))] * 9 if state["n"] < 2 else fail("it ran")'}`).run("{}")
	if failure := result.Error; failure == nil || failure.Code != events.TooLarge || !strings.Contains(failure.Message, "256 MiB") {
		t.Fatalf("got %v", failure)
	}
}

func TestSendsOverTheirLimitFailTheSuperstepAlikeInAnyOrder(t *testing.T) {
	var first string
	for _, order := range [][]int{{0, 1, 2}, {2, 0, 1}, {1, 2, 0}} {
		d := newDriver(t, `
			nodes: {a1: {script: None}, a2: {script: None}, charge: {script: None}, b: {script: None}}
			edges:
			- {from: START, to: [a1, a2, charge]}
			- {from: a1, to: [b], route: &large '[Send("b", "x" * (15 << 20))] * 9'}
			- {from: a2, to: [b], route: *large}`)
		d.start("{}")
		tasks := d.ready()
		for _, at := range order {
			d.write(d.output(tasks[at]))
			d.decide()
		}
		failure := text(d.settle().Error)
		if first = cmp.Or(first, failure); failure != first || !strings.Contains(failure, "256 MiB") {
			t.Fatalf("the order %v gives %s, and the first gave %s", order, failure, first)
		}
		d.commit(d.thread.Resume(d.stamp(), nil, nil))
		if again := d.ready(); len(again) > 0 {
			t.Errorf("after the order %v, %s runs again", order, again[0].Node.Name)
		}
		d.equal("the error after a resume", text(d.settle().Error), first)
	}
}
