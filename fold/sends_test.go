package fold_test

import (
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
