package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
)

func TestTryFindsTheFirstDifference(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Report("t")
	for _, c := range [][3]string{
		{`"ok:"`, `"nodes do not run:"`, `{"thread": "t", "same": true, "steps": 3, "untested": ["worker"]}`},
		{"reducer: append", "reducer: last, default: []", `{"thread": "t", "same": false, "steps": 1, "difference": {"step": 1, "source": "loop",
			"ran": [{"node": "worker", "tasks": 2}], "fields": [{"field": "results", "recorded": ["ok:a", "ok:b"], "tried": ["ok:b"]}]}}`},
		{"to: aggregate}", "to: [aggregate, END], route: END}", `{"thread": "t", "same": false, "steps": 1, "difference": {"step": 1, "source": "loop",
			"ran": [{"node": "worker", "tasks": 2}], "routing": {"recorded": ["aggregate"], "tried": []}}}`},
	} {
		wantJSON(t, must(audit.Try(t.Context(), w.Reader(), parse(t, strings.Replace(logtest.Report, c[0], c[1], 1)),
			"t"))(t), c[2])
	}
	failing := must(audit.Try(t.Context(), w.Reader(), parse(t, strings.Replace(logtest.Report,
		"summary: {type: string}", "summary: {type: list}", 1)), "t"))(t).Difference
	if failing.Step != 2 || failing.Error.Code != events.BadValue {
		t.Fatalf("got %+v", failing)
	}
}

func TestTryGoesIntoSubgraphs(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Nested, "t", `{}`)
	child := firstSubgraph(t, w, "t")
	try := func(old, with string) *audit.Trial {
		edited := func(string) (*graph.Graph, error) {
			return graph.Parse("approval.yaml", []byte(strings.Replace(logtest.Approval, old, with, 1)))
		}
		return must(audit.Try(t.Context(), w.Reader(),
			must(graph.Parse("nested.yaml", []byte(logtest.Nested), graph.WithDeployed(edited)))(t), "t"))(t)
	}
	if d := try("to: [approve, flaky]", "to: approve}\n  - {from: approve, to: flaky").Difference; d == nil ||
		d.Subgraph != child || d.Step != 0 || d.Routing == nil {
		t.Errorf("an unfinished subgraph with other edges: %+v", d)
	}
	w.Resume("t", true)
	if d := try("verdict: {}", "verdict: {type: string}").Difference; d == nil || d.Subgraph != child ||
		d.Step != 1 || d.Error == nil {
		t.Errorf("a finished subgraph with another type: %+v", d)
	}
	wantJSON(t, try("Pay?", "Pay now?"), `{"thread": "t", "same": true, "steps": 2, "untested": ["review/approve"]}`)
}

func TestTryNamesChangesToUndosAsUntested(t *testing.T) {
	t.Parallel()
	const text = `
name: g
nodes:
  a: {script: None%s}
  b: {script: None%s}
  c: {script: None}
edges: [{from: START, to: a}, {from: a, to: b}, {from: b, to: c}]`
	w := logtest.New(t)
	w.Run(fmt.Sprintf(text, "", ", on_error: ABORT, undo: c"), "t", `{}`)
	for _, c := range [][3]string{
		{", on_error: ABORT", ", on_error: ABORT, undo: c", "a"},
		{", undo: c", ", on_error: ABORT, undo: c", "a"},
		{"", ", on_error: c, undo: c", "b"},
		{"", ", on_error: ABORT, undo: a", "b"},
	} {
		got := must(audit.Try(t.Context(), w.Reader(), parse(t, fmt.Sprintf(text, c[0], c[1])), "t"))(t)
		if strings.Join(got.Untested, " ") != c[2] {
			t.Errorf("%q: got %+v", c, got)
		}
	}
}
