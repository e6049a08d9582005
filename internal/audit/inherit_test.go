package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// chat takes each turn in a subgraph of a subgraph. The three graphs share a field
// under one reducer, a field under different ones, and a field with messages.
const chat = `
name: chat
state: {turns: {}, n: {reducer: sum}, log: {reducer: append}, said: {reducer: messages}, private: {}}
nodes:
  turn:
    graph:
      state: {n: {reducer: sum}, log: {reducer: append}, said: {reducer: messages}}
      nodes:
        reply:
          graph:
            state: {n: {reducer: sum}, log: {}, said: {reducer: messages}}
            nodes:
              a: {script: '{"n": 1, "log": [len(state["log"])], "said": [{"role": "ai", "content": "x" * 1000}]}'}
            edges: [{from: START, to: a}]
      edges: [{from: START, to: reply}]
edges:
  - {from: START, to: turn}
  - {from: turn, to: [turn, END], route: '"turn" if state["n"] < state["turns"] else END'}
`

func runChat(w *logtest.World, thread string, turns int) *events.Result {
	return w.Run(chat, thread, fmt.Sprintf(`{"turns": %d, "private": "for the owner only"}`, turns))
}

// subgraphAt is the subgraph whose result a step has folded.
func subgraphAt(t *testing.T, w *logtest.World, thread string, step int) string {
	t.Helper()
	return all(t, w.Steps(t.Context(), thread))[step].Children[0]
}

// wantLogs checks the field log at each step, with a reader that has nothing cached.
func wantLogs(t *testing.T, source views.Source, thread, want string) {
	t.Helper()
	var logs []any
	for _, checkpoint := range all(t, views.New(source).History(t.Context(), thread)) {
		logs = append(logs, checkpoint.Values["log"])
	}
	wantJSON(t, logs, want)
}

func wantVerified(t *testing.T, source views.Source, threads ...string) {
	t.Helper()
	for _, thread := range append(threads, "") {
		if report := must(audit.Verify(t.Context(), source, audit.VerifyRequest{Thread: thread}))(t); !report.OK {
			t.Fatalf("verifying %q: %v", thread, report.Faults)
		}
	}
}

func TestAChatThroughSubgraphsStoresWhatItWrites(t *testing.T) {
	t.Parallel()
	stored := func(turns int) (bytes int) {
		w := logtest.New(t)
		runChat(w, "t", turns)
		for _, entry := range all(t, w.Source().Tail(t.Context(), streams.TailQuery{})) {
			bytes += len(entry.Data)
		}
		return bytes
	}
	if few, many := stored(5), stored(50); many > 11*few {
		t.Errorf("5 turns took %d bytes, and 50 took %d", few, many)
	}
}

func TestASubgraphReadsWithWhatItInherited(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	wantJSON(t, runChat(w, "t", 3).Values["log"], `[0, 1, 2]`)
	child := subgraphAt(t, w, "t", 3)
	grandchild := subgraphAt(t, w, child, 1)
	w.Rewind("t", 1) // the owner's state is now another
	wantLogs(t, w.Source(), child, `[[0, 1], [0, 1, 2]]`)
	wantLogs(t, w.Source(), grandchild, `[[0, 1], [2]]`)
	wantJSON(t, w.Resume("t").Values["log"], `[0, 1, 2]`)
	wantVerified(t, w.Source(), "t", child, grandchild)

	causes := must(views.New(w.Source()).Blame(t.Context(), child, "log"))(t)
	wantJSON(t, []any{causes[0].Source, causes[0].Value, causes[1].Node, causes[1].Value},
		`["input", [0, 1], "reply", [2]]`)
	edited := parse(t, strings.Replace(chat, "a: {script", "a: {retry: {attempts: 2}, script", 1))
	if trial := must(audit.Try(t.Context(), w.Reader(), edited, "t"))(t); !trial.Same {
		t.Errorf("got %s", encoded(t, trial))
	}
}

func TestCopiesOfASubgraphOutliveTheOriginalOwner(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	runChat(w, "t", 3)
	child := subgraphAt(t, w, "t", 3)
	must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 2, To: "fork"}))(t)
	must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: child, Step: 1, To: "alone"}))(t)
	must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: "alone", Step: 0, To: "again"}))(t)
	exports := map[string]string{"t": w.Export("t"), child: w.Export(child), "alone": w.Export("alone")}
	if strings.Contains(exports[child], "for the owner only") {
		t.Error("the export of a subgraph has a field that it does not share")
	}
	w.Delete("t")

	wantLogs(t, w.Source(), subgraphAt(t, w, subgraphAt(t, w, "fork", 2), 1), `[[0], [1]]`)
	wantLogs(t, w.Source(), subgraphAt(t, w, "alone", 1), `[[0, 1], [2]]`)
	wantJSON(t, w.Resume("fork").Values["log"], `[0, 1, 2]`)
	wantJSON(t, w.Resume("again").Values["log"], `[0, 1, 2]`)
	wantVerified(t, w.Source(), "fork", "alone", "again")
	w.WantStatuses("alone", "barrier", "write", "write", "barrier", "fork")

	for thread, export := range exports {
		other, file := logtest.New(t), must(readFile(export))(t)
		must(other.Engine.Import(t.Context(), ops.ImportRequest{File: file}))(t)
		for _, source := range []views.Source{file, other.Source()} {
			wantVerified(t, source, thread)
			wantJSON(t, logtest.Result(t, source, thread).Values["log"], `[0, 1, 2]`)
		}
		if again := other.Export(thread); strings.Count(again, "\n") != strings.Count(export, "\n") {
			t.Errorf("the export of %q changes with an import:\n%.3000s", thread, again)
		}
	}
}

func TestVerifyFindsInheritedValuesThatWereChanged(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	runChat(w, "t", 2)
	child := subgraphAt(t, w, "t", 2)
	must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: child, Step: 0, To: "alone"}))(t)
	wantFault := func(thread string, words ...string) {
		t.Helper()
		for _, request := range []audit.VerifyRequest{{Thread: thread}, {}} {
			faults := w.Verify(request).Faults
			at := slices.IndexFunc(faults, func(f audit.Finding) bool { return f.Thread == thread })
			if at < 0 {
				t.Fatalf("no fault of %q is among %v", thread, faults)
			}
			wantMentions(t, faults[at].Cause, words...)
		}
	}

	log := w.Stored("alone")
	log[1].Data = []byte(strings.Replace(string(log[1].Data), `"n":1`, `"n":9`, 1))
	w.Rebuild("alone", log)
	wantFault("alone", "inherited", "edited")

	w.Rebuild("t", w.Stored("t")[:1])
	wantFault(child, `step 1 of its owner "t"`)
	w.Rebuild("t", nil)
	wantFault(child, "does not exist")
	w.Delete(child)
}

func TestVerifyReadsAnOwnerAFewTimesForAllItsSubgraphs(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	runChat(w, "t", 2*stepsInARead)
	file := must(readFile(w.Export("t")))(t)
	imported := logtest.New(t) // which has the subgraphs in another order, and before their owner
	must(imported.Engine.Import(t.Context(), ops.ImportRequest{File: file}))(t)
	for _, source := range []views.Source{w.Source(), imported.Source(), file} {
		for _, thread := range []string{"", "t"} {
			counted := &logtest.CountedSource{Source: source}
			report := must(audit.Verify(t.Context(), counted, audit.VerifyRequest{Thread: thread}))(t)
			if read := int(counted.Count.Load()); !report.OK || read > 6*report.Events {
				t.Errorf("verifying %d events of %q read %d, and found %v", report.Events, thread, read, report.Faults)
			}
		}
	}
}

// stepsInARead is more than a reader keeps of an owner at once.
const stepsInARead = 140

func TestAQuestionBesideAFailureInASubgraphCanBeAnswered(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	failed := w.Run(`
name: outer
state: &state {log: {reducer: append}}
nodes:
  middle:
    graph:
      state: *state
      nodes:
        inner:
          graph:
            state: *state
            nodes:
              ask: {script: '{"log": [interrupt("Pay?")]}'}
              flaky: {script: '{"log": ["fine"]} if task.attempt > 2 else fail("not yet")'}
            edges: [{from: START, to: [ask, flaky]}]
      edges: [{from: START, to: inner}]
edges: [{from: START, to: middle}]
`, "t", `{}`)
	if failed.Status != events.Failed || len(failed.Interrupts) != 1 || failed.Interrupts[0].Value != "Pay?" {
		t.Fatalf("got %s", encoded(t, failed))
	}
	wantJSON(t, logtest.Result(t, w.Store, "t").Interrupts, encoded(t, failed.Interrupts))

	if again := w.Resume("t", "yes"); again.Status != events.Failed || len(again.Interrupts) != 0 {
		t.Fatalf("got %s", encoded(t, again))
	}
	wantJSON(t, w.Resume("t").Values["log"], `["yes", "fine"]`)
	answer := all(t, w.History(t.Context(), "t"))[1].Answers[0]
	wantJSON(t, []any{answer.Node, answer.Question, answer.Value, answer.Actor}, `["ask", "Pay?", "yes", "bob"]`)
	wantVerified(t, w.Source(), "t")
}
