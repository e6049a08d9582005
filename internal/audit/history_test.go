package audit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// ledger has a field for each reducer, and a node that writes none.
const ledger = `
name: ledger
state:
  plain: {}
  list: {reducer: append}
  set: {reducer: union}
  best: {reducer: max}
  total: {reducer: sum}
  keys: {reducer: merge}
  chat: {reducer: messages}
nodes:
  idle: {script: 'None'}
edges: [{from: START, to: idle}]
`

func counting(steps int) string {
	return fmt.Sprintf(`
name: counting
max_steps: %[1]d
state: {n: {reducer: sum}}
nodes: {tick: {script: '{"n": 1}'}}
edges:
  - {from: START, to: tick}
  - {from: tick, to: [tick, END], route: '"tick" if state["n"] < %[1]d else END'}
`, steps)
}

func TestThreadsFilter(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	done := w.report("done")
	w.run(nested, "owner", `{}`)
	w.report("gone")
	w.delete("gone")
	for filter, want := range map[*Filter]string{
		{}:                                   "approval of owner, nested, report",
		{TopLevel: true}:                     "nested, report",
		{Graph: "report"}:                    "report",
		{Status: events.Interrupted}:         "approval of owner, nested",
		{Status: events.Deleted}:             "report",
		{Idle: time.Hour}:                    "",
		{Status: events.Done, Graph: "none"}: "",
		{Threads: []string{"done", "gone", "never", "done"}}: "report",
	} {
		var got []string
		for _, s := range all(t, w.Threads(t.Context(), *filter)) {
			got = append(got, strings.TrimSuffix(s.Graph+" of "+s.Owner, " of "))
			if s.Thread == "done" && (s.Head != done.Head || s.Step != 2) || s.Thread == "owner" && len(s.Waiting) != 1 {
				t.Errorf("got %+v", s)
			}
		}
		if slices.Sort(got); strings.Join(got, ", ") != want {
			t.Errorf("%+v: got %q, want %q", filter, got, want)
		}
	}
	natstest.Eventually(t, "the threads to be idle", func() bool { return len(all(t, w.Threads(t.Context(), Filter{Idle: time.Millisecond}))) == 3 })
	wantError(t, Filter{Status: "asleep"}.Check(), "asleep", "interrupted")
}

func TestThreadsGoOnPastADamagedHead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.report("sound")
	w.rebuild("copy", w.stored("sound"))
	w.rebuild("junk", []events.Event{{Data: []byte("junk")}})
	listed, damaged := 0, 0
	for _, err := range w.Threads(t.Context(), Filter{}) {
		if errors.Is(err, streams.ErrDamaged) {
			damaged++
			continue
		}
		check(t, err)
		listed++
	}
	if listed != 1 || damaged != 2 {
		t.Fatalf("%d listed, %d damaged", listed, damaged)
	}
}

func TestHistorySaysWhoAnsweredWhat(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	asked := w.run(approval, "t", `{}`).Interrupts[0]
	w.resume("t", "yes")
	last := all(t, w.History(t.Context(), "t"))[1]
	last.Answers[0].Time = 0
	wantJSON(t, last.Answers, `[{"interrupt": "`+asked.ID+`", "node": "approve", "question": {"question": "Pay?"}, "value": "yes",
		"actor": "bob", "reason": "checked", "time": "1970-01-01T00:00:00.000Z"}]`)
	wantJSON(t, last.Values, `{"notes": ["fine"], "verdict": "yes"}`)

	var told []string
	for _, m := range all(t, w.Story(t.Context(), "t")) {
		for _, failure := range m.Failures {
			told = append(told, failure.Node+" fails")
		}
		for _, ask := range m.Asked {
			told = append(told, ask.Node+" asks")
		}
	}
	slices.Sort(told)
	wantJSON(t, told, `["approve asks", "flaky fails"]`)
}

func TestStepsAreHistoryWithoutValues(t *testing.T) {
	t.Parallel()
	w := busyWorld(t)
	w.run(nested, "open", `{}`)
	children := 0
	for _, s := range w.heads() {
		var want []StepInfo
		for _, c := range all(t, w.History(t.Context(), s.Thread)) {
			want = append(want, c.StepInfo)
			wantJSON(t, must(w.Checkpoint(t.Context(), s.Thread, c.Step))(t).Values, encoded(t, c.Values))
			for _, child := range c.Children {
				if children++; must(w.reader.Header(t.Context(), child))(t).Owner != s.Thread {
					t.Errorf("%q is not of %q", child, s.Thread)
				}
			}
		}
		wantJSON(t, all(t, w.Steps(t.Context(), s.Thread)), encoded(t, want))
	}
	if children != 3 {
		t.Fatalf("want the children of nested, fork and open, got %d", children)
	}
}

func TestStepAt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.report("t")
	steps := all(t, w.Steps(t.Context(), "t"))
	natstest.Eventually(t, "the clock to move", func() bool { return now() > steps[2].Time })
	w.update(`{"summary": "later"}`)
	for at, want := range map[events.Time]int{steps[2].Time: 2, now(): 3} {
		if got := must(w.StepAt(t.Context(), "t", at))(t); got != want {
			t.Errorf("at %v: step %d, want %d", at, got, want)
		}
	}
	_, err := w.StepAt(t.Context(), "t", steps[0].Time-1)
	wantError(t, err, "no checkpoint at", steps[0].Time.String())
}

func TestAStepsChangesAreWhatItWrote(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(ledger, "t", `{"plain": {"a": 1, "b": 1}, "list": [1], "set": [1], "best": 5, "keys": {"a": 1}}`)
	w.update(`{"plain": {"a": 1, "b": 2}, "list": [2], "set": [1], "best": 3, "total": 4, "keys": {"b": 2}}`)
	w.update(`{"list": {"__overwrite__": [2]}}`)
	w.rewind("t", 2)
	var got []string
	for _, m := range all(t, w.Story(t.Context(), "t"))[1:] {
		for _, c := range m.Changes() {
			got = append(got, fmt.Sprint(m.Step.Step, " ", c.Path, " ", c.Op, " ", encoded(t, c.From), " ", encoded(t, c.To)))
		}
	}
	wantJSON(t, got, `["2 keys merged null {\"b\":2}", "2 list appended null [2]", "2 plain.b changed 1 2", "2 total changed 0 4",
		"3 list[0] dropped [1] null", "4 list[0] inserted null [1]"]`)
}

func TestCompareStates(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{`{"a": [1, {"b": 2}]}`, `{"a": [1, {"b": 2}]}`, ""},
		{`{"a": 1}`, `{"b": null}`, "a removed, b added"},
		{`{"a": 1}`, `{"a": 1.0}`, "a changed"},
		{`{"a": [1, 1]}`, `{"a": [1, 1, 1]}`, "a appended"},
		{`{"a": [1, 2, 3]}`, `{"a": [1, 9, 8, 3]}`, "a[1] dropped, a[1] inserted"},
		{`{"a": [{"x y": 1}, 2]}`, `{"a": [{"x y": 2}, 2]}`, `a[0]["x y"] changed`},
		{`{"a": []}`, `{"a": {}}`, "a changed"},
	} {
		var got []string
		for _, change := range Compare(events.Object(object(t, c[0])), events.Object(object(t, c[1]))) {
			got = append(got, change.Path+" "+string(change.Op))
		}
		if strings.Join(got, ", ") != c[2] {
			t.Errorf("%s to %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func wantBlame(t *testing.T, w *world, want map[string]string) {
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
	w := newWorld(t)
	w.run(ledger, "t", `{"plain": 1, "list": [1], "set": [1], "best": 5, "total": 1, "keys": {"a": 1}, "chat": [{"id": "m"}]}`)
	w.update(`{"plain": 2, "list": [], "set": [1], "best": 9, "total": 1, "keys": {"b": 1}, "chat": [{"id": "n"}]}`)
	w.update(`{"list": [3], "set": [1, 3], "best": 9, "keys": {"a": 2}, "chat": [{"id": "m", "edited": true}]}`)
	before := map[string]string{"plain": "[2]", "list": "[0 3]", "set": "[0 3]", "best": "[2]", "total": "[0 2]", "keys": "[2 3]", "chat": "[2 3]"}
	wantBlame(t, w, before)

	w.update(`{"list": {"__overwrite__": [7]}, "best": {"__overwrite__": 1}, "total": {"__overwrite__": 0}, "plain": 4}`)
	w.update(`{"list": [8]}`)
	wantBlame(t, w, map[string]string{"plain": "[4]", "list": "[4 5]", "best": "[4]", "total": "[4]"})

	w.rewind("t", 3)
	wantBlame(t, w, before)
	if cause := must(w.Blame(t.Context(), "t", "plain"))(t)[0]; cause.RestoredAt != 6 || cause.Actor != "alice" || cause.Source != events.SourceUpdate {
		t.Errorf("got %+v", cause)
	}

	must(w.stack.Migrate(t.Context(), alice, "t", fold.Migration{Graph: parse(t, ledger), Convert: func(s events.State) (map[string]any, error) {
		values := events.Values(s)
		values["total"] = int64(100)
		delete(values, "plain")
		return values, nil
	}}))(t)
	wantBlame(t, w, map[string]string{"plain": "[]", "list": "[0 3]", "total": "[7]"})
	if report := w.verify(VerifyRequest{}); !report.OK || report.Migrations != 1 {
		t.Errorf("got %+v", report)
	}
	_, err := w.Blame(t.Context(), "t", "totl")
	wantError(t, err, `"totl"`, `"total"`)
}

func TestBlameNamesTasksAndTheOverwriteThatWon(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(strings.Replace(report, `["ok:" + state["topic"]]`, `Overwrite(["!"]) if state["topic"] == "!" else [state["topic"]]`, 1), "t", `{"topics": ["a", "!", "b"]}`)
	causes := must(w.Blame(t.Context(), "t", "results"))(t)
	if len(causes) != 1 || causes[0].Node != "worker" || !strings.HasSuffix(causes[0].Task, "-1") || !causes[0].Overwrite {
		t.Fatalf("got %+v", causes)
	}
}

func TestBlameNamesWhoAnsweredAndWhoSignalled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(approval, "asked", `{}`)
	w.resume("asked", "yes")
	if cause := must(w.Blame(t.Context(), "asked", "verdict"))(t)[0]; cause.AnsweredBy != "bob" {
		t.Errorf("got %+v", cause)
	}

	const till = "name: till\nstate: {paid: {}}\nnodes: {wait: {signal: payment}}\nedges: [{from: START, to: wait}]"
	const shop = "name: shop\nstate: {paid: {}}\nnodes: {pay: {graph: till}}\nedges: [{from: START, to: pay}]"
	g := must(graph.Parse("shop.yaml", []byte(shop), graph.WithDeployed(func(string) (*graph.Graph, error) {
		return graph.Parse("till.yaml", []byte(till))
	})))(t)
	must(w.stack.Run(t.Context(), service.RunRequest{Caller: alice, Graph: g, Thread: "shop"}))(t)
	bank := service.Caller{Actor: "bank", Reason: "cleared"}
	must(w.stack.Signal(t.Context(), bank, "shop", events.Signal{Name: "payment", Value: object(t, `{"paid": true}`)}, service.Attend))(t)
	child := all(t, w.History(t.Context(), "shop"))[1].Children[0]
	if cause := must(w.Blame(t.Context(), child, "paid"))(t)[0]; cause.Signal != "payment" || cause.Actor != bank.Actor || cause.Reason != bank.Reason {
		t.Errorf("got %+v", cause)
	}
}

func TestTryFindsTheFirstDifference(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.report("t")
	w.run(nested, "other", `{}`)
	wantJSON(t, must(w.ThreadsOf(t.Context(), "report"))(t), `["t"]`)
	for _, c := range [][3]string{
		{`"ok:"`, `"nodes do not run:"`, `{"thread": "t", "same": true, "steps": 3, "untested": ["worker"]}`},
		{"reducer: append", "reducer: last, default: []", `{"thread": "t", "same": false, "steps": 1, "difference": {"step": 1, "source": "loop",
			"ran": [{"node": "worker", "tasks": 2}], "fields": [{"field": "results", "recorded": ["ok:a", "ok:b"], "tried": ["ok:b"]}]}}`},
		{"to: aggregate}", "to: [aggregate, END], route: END}", `{"thread": "t", "same": false, "steps": 1, "difference": {"step": 1, "source": "loop",
			"ran": [{"node": "worker", "tasks": 2}], "routing": {"recorded": ["aggregate"], "tried": []}}}`},
	} {
		wantJSON(t, must(w.Try(t.Context(), parse(t, strings.Replace(report, c[0], c[1], 1)), "t"))(t), c[2])
	}
	failing := must(w.Try(t.Context(), parse(t, strings.Replace(report, "summary: {type: string}", "summary: {type: list}", 1)), "t"))(t).Difference
	if failing.Step != 2 || failing.Error.Code != events.BadValue {
		t.Fatalf("got %+v", failing)
	}
}

func TestTryGoesIntoSubgraphs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(nested, "t", `{}`)
	children := must(w.ThreadsOf(t.Context(), "approval"))(t)
	if len(children) != 1 {
		t.Fatalf("the threads of the subgraph are %v", children)
	}
	try := func(old, with string) *Trial {
		edited := func(string) (*graph.Graph, error) {
			return graph.Parse("approval.yaml", []byte(strings.Replace(approval, old, with, 1)))
		}
		return must(w.Try(t.Context(), must(graph.Parse("nested.yaml", []byte(nested), graph.WithDeployed(edited)))(t), "t"))(t)
	}
	if d := try("to: [approve, flaky]", "to: approve}\n  - {from: approve, to: flaky").Difference; d == nil || d.Subgraph != children[0] || d.Step != 0 || d.Routing == nil {
		t.Errorf("an unfinished subgraph with other edges: %+v", d)
	}
	w.resume("t", true)
	if d := try("verdict: {}", "verdict: {type: string}").Difference; d == nil || d.Subgraph != children[0] || d.Step != 1 || d.Error == nil {
		t.Errorf("a finished subgraph with another type: %+v", d)
	}
	wantJSON(t, try("Pay?", "Pay now?"), `{"thread": "t", "same": true, "steps": 2, "untested": ["review/approve"]}`)
}

func TestSnapshotsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ctx, key, store := t.Context(), events.KeyOf("t"), w.stack.Store
	for _, thread := range []string{"t", "other"} {
		must(w.stack.Run(ctx, service.RunRequest{Graph: parse(t, counting(1000)), Thread: thread, Input: object(t, `{"n": `+fmt.Sprint(len(thread))+`}`), Wait: service.Attend}))(t)
		natstest.Eventually(t, "a snapshot", func() bool { return must(store.Snapshot(ctx, events.KeyOf(thread)))(t) != nil })
	}
	answers := func() string {
		return encoded(t, []any{must(w.Result(ctx, "t"))(t), must(w.Checkpoint(ctx, "t", 998))(t),
			must(w.Diff(ctx, Point{"t", 40}, Point{"t", 999}))(t), w.verify(VerifyRequest{Thread: "t"})})
	}
	want, sound := answers(), must(store.Snapshot(ctx, key))(t)
	wantMentions(t, want, `"values":{"n":1000}`, `"ok":true`)
	spoiled := [][]byte{[]byte("junk"), sound[:len(sound)/2], must(store.Snapshot(ctx, events.KeyOf("other")))(t)}
	for at := range sound {
		if c := sound[at]; c >= '0' && c <= '8' && at > 0 && sound[at-1] == ':' {
			spoiled = append(spoiled, slices.Concat(sound[:at], []byte{c + 1}, sound[at+1:]))
		}
	}
	if testing.Short() {
		spoiled = spoiled[:5]
	}
	for _, snapshot := range spoiled {
		check(t, store.PutSnapshot(ctx, key, must(store.Head(ctx, key))(t).Seq, snapshot))
		if got := answers(); got != want {
			t.Fatalf("with the snapshot %s\ngot  %s\nwant %s", snapshot, got, want)
		}
	}
	purgeMatching(t, store, "FG_SNAPSHOTS", "")
	wantJSON(t, answers(), encoded(t, want))
}
