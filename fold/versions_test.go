package fold_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

const (
	version1 = `
		state: {n: {reducer: sum}}
		nodes: {add: {script: '{"n": 2}'}, ask: {script: '{"n": interrupt("how many?")}'}}
		edges: [{from: START, to: add}, {from: add, to: ask}]`
	version2 = `
		state: {n: {reducer: append}}
		nodes: {add: {script: '{"n": [2]}'}, confirm: {script: '{"n": ["confirmed"]}'}}
		edges: [{from: START, to: add}, {from: add, to: confirm}]`
)

func TestAThreadMovesToAnotherDefinitionOnlyOnPurpose(t *testing.T) {
	d := newDriver(t, version1)
	d.run(`{}`)
	past, _, _ := d.replay(d.log)
	v2 := d.parse(version2)
	if _, err := d.thread.Start(d.stamp(), &events.Run{Version: v2.Version, Input: object(`{}`)}); !errors.Is(err, fold.ErrRefused) ||
		!strings.Contains(err.Error(), `"n"`) {
		t.Errorf("a run whose definition the state does not fit: %v", err)
	}
	migration := fold.Migration{Graph: v2, Convert: func(state events.State) (map[string]any, error) {
		n, _ := state.Get("n")
		return map[string]any{"n": []any{n}}, nil
	}}
	if _, err := d.thread.Migrate(d.stamp(), migration); !errors.Is(err, fold.ErrRefused) || !strings.Contains(err.Error(), `"ask"`) {
		t.Errorf("a migration that loses the paused node: %v", err)
	}
	migration.Renames = map[string]string{"aks": "confirm"}
	if _, err := d.thread.Migrate(d.stamp(), migration); !errors.Is(err, fold.ErrWrongCall) || !strings.Contains(err.Error(), `"aks"`) {
		t.Errorf("a migration that renames no node: %v", err)
	}
	migration.Renames = map[string]string{"ask": "confirm"}
	d.commit(d.thread.Migrate(d.stamp(), migration))
	d.expect(d.resume(), "done", `{"n":[2,"confirmed"]}`)

	d.commit(d.thread.Rewind(d.stamp(), past))
	d.equal("the version after a rewind", d.resume().Version, d.graph.Version)
	d.expect(d.resume(events.Answer{Value: int64(5)}), "done", `{"n":7}`)
}

func TestATrialFindsTheFirstDifference(t *testing.T) {
	const counting = `
		state: {n: {reducer: sum}}
		nodes: {add: {script: '{"n": 2}'}}
		edges: [{from: START, to: add}, {from: add, to: [add, END], route: '"add" if state["n"] < 6 else END'}]`
	d := newDriver(t, counting)
	d.run(`{}`)
	for _, c := range []struct {
		old, edit string
		step      int
	}{
		{`{"n": 2}`, `fail("no node runs")`, -1},
		{"state: {", "state: {more: {reducer: append}, ", -1},
		{"sum", "sum, default: 1", 0},
		{"sum", "last, default: 0", 2},
		{"< 6", "< 4", 2},
		{"{script:", "{writes: [], script:", 1},
	} {
		edited := strings.Replace(counting, c.old, c.edit, 1)
		if strings.Contains(c.edit, "writes") {
			edited = strings.Replace(edited, `{"n": 2}`, "None", 1)
		}
		trial, thread, step := fold.NewTrial(d.parse(edited)), fold.New(d.definition), -1
		for _, event := range d.log {
			if err := thread.Apply(event); err != nil {
				t.Fatal(err)
			}
			if !event.Write && step < 0 && trial.Try(thread.Checkpoint()) != nil {
				step = thread.Header().Step
			}
		}
		if step != c.step {
			t.Errorf("%s: it differs at step %d, want %d", c.edit, step, c.step)
		}
	}
}
