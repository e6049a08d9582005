package views_test

import (
	"reflect"
	"testing"

	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/views"
)

// The thread gets several snapshots, so each distance from one is met.
func TestTheLatestStepsAndCallsOfALongThreadAreReadAlone(t *testing.T) {
	w, ctx := logtest.New(t), t.Context()
	const tally = `{name: tally, state: {n: {default: 0}}, nodes: {a: {script: '{"n": state["n"] + 1}'}}, edges: [{from: START, to: a}]}`
	for run := range 140 {
		result := w.Run(tally, "t", `{}`)
		if run < 110 {
			continue
		}
		source := &logtest.CountedSource{Source: w.Store}
		log := views.New(source)
		if last := logtest.All(t, log.ProgressFrom(ctx, "t", result.Step-9)); len(last) != 10 {
			t.Fatalf("got %d checkpoints", len(last))
		}
		forSteps := source.Count.Swap(0)
		got := must(log.Call(ctx, "t", result.Run))(t)
		if read := max(forSteps, source.Count.Load()); read >= 3*110 {
			t.Fatalf("after %d runs, %d events were read", run+1, read)
		}
		if run%10 != 0 {
			continue
		}
		all := must(log.Calls(ctx, "t"))(t)
		first := must(log.Call(ctx, "t", all[0].ID))(t)
		if !reflect.DeepEqual(got, all[run]) || !reflect.DeepEqual(first, all[0]) {
			t.Fatalf("got %+v and %+v, want %+v and %+v", got, first, all[run], all[0])
		}
	}
}
