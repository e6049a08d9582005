package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/service"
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

func (w *world) chat(thread string, turns int) *events.Result {
	w.t.Helper()
	return w.run(chat, thread, fmt.Sprintf(`{"turns": %d, "private": "for the owner only"}`, turns))
}

// subgraphAt is the subgraph whose result a step has folded.
func (w *world) subgraphAt(thread string, step int) string {
	w.t.Helper()
	return all(w.t, w.Steps(w.t.Context(), thread))[step].Children[0]
}

// wantLogs checks the field log at each step, with a reader that has nothing cached.
func wantLogs(t *testing.T, source Source, thread, want string) {
	t.Helper()
	var logs []any
	for _, checkpoint := range all(t, New(source).History(t.Context(), thread)) {
		logs = append(logs, checkpoint.Values["log"])
	}
	wantJSON(t, logs, want)
}

func wantVerified(t *testing.T, source Source, threads ...string) {
	t.Helper()
	for _, thread := range append(threads, "") {
		if report := must(New(source).Verify(t.Context(), VerifyRequest{Thread: thread}))(t); !report.OK {
			t.Fatalf("verifying %q: %v", thread, report.Faults)
		}
	}
}

func TestAChatThroughSubgraphsStoresWhatItWrites(t *testing.T) {
	t.Parallel()
	stored := func(turns int) (bytes int) {
		w := newWorld(t)
		w.chat("t", turns)
		for _, entry := range all(t, w.source.Tail(t.Context(), streams.TailQuery{})) {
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
	w := newWorld(t)
	wantJSON(t, w.chat("t", 3).Values["log"], `[0, 1, 2]`)
	child := w.subgraphAt("t", 3)
	grandchild := w.subgraphAt(child, 1)
	w.rewind("t", 1) // the owner's state is now another
	wantLogs(t, w.source, child, `[[0, 1], [0, 1, 2]]`)
	wantLogs(t, w.source, grandchild, `[[0, 1], [2]]`)
	wantJSON(t, w.resume("t").Values["log"], `[0, 1, 2]`)
	wantVerified(t, w.source, "t", child, grandchild)

	causes := must(New(w.source).Blame(t.Context(), child, "log"))(t)
	wantJSON(t, []any{causes[0].Source, causes[0].Value, causes[1].Node, causes[1].Value}, `["input", [0, 1], "reply", [2]]`)
	edited := parse(t, strings.Replace(chat, "a: {script", "a: {retry: {attempts: 2}, script", 1))
	if trial := must(New(w.source).Try(t.Context(), edited, "t"))(t); !trial.Same {
		t.Errorf("got %s", encoded(t, trial))
	}
}

func TestCopiesOfASubgraphOutliveTheOriginalOwner(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chat("t", 3)
	child := w.subgraphAt("t", 3)
	must(w.stack.Fork(t.Context(), alice, "t", 2, "fork"))(t)
	must(w.stack.Fork(t.Context(), alice, child, 1, "alone"))(t)
	must(w.stack.Fork(t.Context(), alice, "alone", 0, "again"))(t)
	exports := map[string]string{"t": w.export("t"), child: w.export(child), "alone": w.export("alone")}
	if strings.Contains(exports[child], "for the owner only") {
		t.Error("the export of a subgraph has a field that it does not share")
	}
	w.delete("t")

	wantLogs(t, w.source, w.subgraphAt(w.subgraphAt("fork", 2), 1), `[[0], [1]]`)
	wantLogs(t, w.source, w.subgraphAt("alone", 1), `[[0, 1], [2]]`)
	wantJSON(t, w.resume("fork").Values["log"], `[0, 1, 2]`)
	wantJSON(t, w.resume("again").Values["log"], `[0, 1, 2]`)
	wantVerified(t, w.source, "fork", "alone", "again")
	wantFates(t, w, "alone", "barrier", "write", "write", "barrier", "fork")

	for thread, export := range exports {
		other, file := newWorld(t), must(readFile(export))(t)
		must(Import(t.Context(), other.stack, file, service.Caller{}))(t)
		for _, source := range []Source{file, other.source} {
			wantVerified(t, source, thread)
			wantJSON(t, must(New(source).Result(t.Context(), thread))(t).Values["log"], `[0, 1, 2]`)
		}
		if again := other.export(thread); strings.Count(again, "\n") != strings.Count(export, "\n") {
			t.Errorf("the export of %q changes with an import:\n%.3000s", thread, again)
		}
	}
}

func TestVerifyFindsInheritedValuesThatWereChanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chat("t", 2)
	child := w.subgraphAt("t", 2)
	must(w.stack.Fork(t.Context(), alice, child, 0, "alone"))(t)
	wantFault := func(thread string, words ...string) {
		t.Helper()
		for _, request := range []VerifyRequest{{Thread: thread}, {}} {
			faults := w.verify(request).Faults
			at := slices.IndexFunc(faults, func(f Finding) bool { return f.Thread == thread })
			if at < 0 {
				t.Fatalf("no fault of %q is among %v", thread, faults)
			}
			wantMentions(t, faults[at].Cause, words...)
		}
	}

	log := w.stored("alone")
	log[1].Data = []byte(strings.Replace(string(log[1].Data), `"n":1`, `"n":9`, 1))
	w.rebuild("alone", log)
	wantFault("alone", "inherited", "edited")

	w.rebuild("t", w.stored("t")[:1])
	wantFault(child, `step 1 of its owner "t"`)
	w.rebuild("t", nil)
	wantFault(child, "does not exist")
	w.delete(child)
}

func TestVerifyReadsAnOwnerAFewTimesForAllItsSubgraphs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chat("t", 2*stepsInARead)
	file := must(readFile(w.export("t")))(t)
	imported := newWorld(t) // which has the subgraphs in another order, and before their owner
	must(Import(t.Context(), imported.stack, file, service.Caller{}))(t)
	for _, source := range []Source{w.source, imported.source, file} {
		for _, thread := range []string{"", "t"} {
			counted := &countedSource{Source: source}
			report := must(New(counted).Verify(t.Context(), VerifyRequest{Thread: thread}))(t)
			if read := int(counted.read.Load()); !report.OK || read > 6*report.Events {
				t.Errorf("verifying %d events of %q read %d, and found %v", report.Events, thread, read, report.Faults)
			}
		}
	}
}

// stepsInARead is more than a reader keeps of an owner at once.
const stepsInARead = 140

func TestAQuestionBesideAFailureInASubgraphCanBeAnswered(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	failed := w.run(`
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
	wantJSON(t, must(w.Result(t.Context(), "t"))(t).Interrupts, encoded(t, failed.Interrupts))

	if again := w.resume("t", "yes"); again.Status != events.Failed || len(again.Interrupts) != 0 {
		t.Fatalf("got %s", encoded(t, again))
	}
	wantJSON(t, w.resume("t").Values["log"], `["yes", "fine"]`)
	answer := all(t, w.History(t.Context(), "t"))[1].Answers[0]
	wantJSON(t, []any{answer.Node, answer.Question, answer.Value, answer.Actor}, `["ask", "Pay?", "yes", "bob"]`)
	wantVerified(t, w.source, "t")
}
