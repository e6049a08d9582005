package views_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func TestBlameLeavesOutAWriteThatAddedNothing(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(strings.Replace(logtest.Ledger, "{reducer: union}", "{reducer: union, default: [0]}", 1), "t",
		`{"set": [1], "chat": [{"id": 1}]}`)
	w.Update(`{"set": [1.0], "chat": [{"id": 1.0, "edited": true}]}`)
	w.Update(`{"set": [0]}`)
	wantBlame(t, w, map[string]string{"set": "[0]", "chat": "[2]"})

	w.Update(`{"chat": [{"type": "remove", "id": "__remove_all__"}, "summary"]}`)
	wantBlame(t, w, map[string]string{"chat": "[4]"})
}

func wantBlame(t *testing.T, w *logtest.World, want map[string]string) {
	t.Helper()
	for field, steps := range want {
		var got []int
		for _, cause := range must(w.Blame(t.Context(), "t", field))(t) {
			got = append(got, cause.Step)
		}
		if fmt.Sprint(got) != steps {
			t.Errorf("%s: blamed on the steps %v, want %s", field, got, steps)
		}
	}
}

func TestBlameKeepsOnlyTheWritesThatStillCount(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Ledger, "t", `{"plain": 1, "list": [1], "set": [1], "best": 5, "total": 1, "keys": {"a": 1}, "chat": [{"id": "m"}]}`)
	w.Update(`{"plain": 2, "list": [], "set": [1], "best": 9, "total": 1, "keys": {"b": 1}, "chat": [{"id": "n"}]}`)
	w.Update(`{"list": [3], "set": [1, 3], "best": 9, "keys": {"a": 2}, "chat": [{"id": "m", "edited": true}]}`)
	before := map[string]string{"plain": "[2]", "list": "[0 3]", "set": "[0 3]", "best": "[2]", "total": "[0 2]",
		"keys": "[2 3]", "chat": "[2 3]"}
	wantBlame(t, w, before)

	w.Update(`{"list": {"__overwrite__": [7]}, "best": {"__overwrite__": 1}, "total": {"__overwrite__": 0}, "plain": 4}`)
	w.Update(`{"list": [8]}`)
	wantBlame(t, w, map[string]string{"plain": "[4]", "list": "[4 5]", "best": "[4]", "total": "[4]"})

	w.Rewind("t", 3)
	wantBlame(t, w, before)
	if cause := must(w.Blame(t.Context(), "t", "plain"))(t)[0]; cause.RestoredAt != 6 || cause.Actor != "alice" ||
		cause.Source != events.SourceUpdate {
		t.Errorf("got %+v", cause)
	}

	convert := func(s events.State) (map[string]any, error) {
		values := events.Values(s)
		values["total"] = int64(100)
		delete(values, "plain")
		return values, nil
	}
	must(w.Engine.Migrate(t.Context(),
		ops.MigrateRequest{Thread: "t", Graph: parse(t, logtest.Ledger), Convert: convert}))(t)
	wantBlame(t, w, map[string]string{"plain": "[]", "list": "[0 3]", "total": "[7]"})
	if report := w.Verify(audit.VerifyRequest{}); !report.OK || report.Migrations != 1 {
		t.Errorf("got %+v", report)
	}
	_, err := w.Blame(t.Context(), "t", "totl")
	wantError(t, err, `"totl"`, `"total"`)
}

func TestBlameNamesTasksAndTheOverwriteThatWon(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(strings.Replace(logtest.Report, `["ok:" + state["topic"]]`, `Overwrite(["!"]) if state["topic"] == "!" else [state["topic"]]`, 1), "t", `{"topics": ["a", "!", "b"]}`)
	causes := must(w.Blame(t.Context(), "t", "results"))(t)
	if len(causes) != 1 || causes[0].Node != "worker" || !strings.HasSuffix(causes[0].Task, "-1") ||
		!causes[0].Overwrite {
		t.Fatalf("got %+v", causes)
	}
}

func TestBlameNamesWhoAnsweredAndWhoSignalled(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Approval, "asked", `{}`)
	w.Resume("asked", "yes")
	if cause := must(w.Blame(t.Context(), "asked", "verdict"))(t)[0]; cause.AnsweredBy != "bob" {
		t.Errorf("got %+v", cause)
	}

	const till = "name: till\nstate: {paid: {}}\nnodes: {wait: {signal: payment}}\nedges: [{from: START, to: wait}]"
	const shop = "name: shop\nstate: {paid: {}}\nnodes: {pay: {graph: till}}\nedges: [{from: START, to: pay}]"
	g := must(graph.Parse("shop.yaml", []byte(shop), graph.WithDeployed(func(string) (*graph.Graph, error) {
		return graph.Parse("till.yaml", []byte(till))
	})))(t)
	must(w.Engine.Run(t.Context(), ops.RunRequest{Caller: logtest.Alice, Graph: g, Thread: "shop"}))(t)
	bank := ops.Caller{Actor: "bank", Reason: "cleared"}
	payment := events.Signal{Name: "payment", Value: object(t, `{"paid": true}`)}
	must(w.Engine.Signal(t.Context(),
		ops.SignalRequest{Caller: bank, Thread: "shop", Signal: payment, Wait: ops.UntilStopped}))(t)
	child := all(t, w.History(t.Context(), "shop"))[1].Children[0]
	if cause := must(w.Blame(t.Context(), child, "paid"))(t)[0]; cause.Signal != "payment" ||
		cause.Actor != bank.Actor || cause.Reason != bank.Reason {
		t.Errorf("got %+v", cause)
	}
}
