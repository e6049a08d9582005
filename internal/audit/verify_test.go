package audit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

type tampering func(log []events.Event) []events.Event

func edit(at int, old, with string) tampering {
	return func(log []events.Event) []events.Event {
		log[at].Data = bytes.Replace(log[at].Data, []byte(old), []byte(with), 1)
		return log
	}
}

func remove(from, to int) tampering {
	return func(log []events.Event) []events.Event { return slices.Delete(log, from, to) }
}

func swap(i, j int) tampering {
	return func(log []events.Event) []events.Event {
		log[i], log[j] = log[j], log[i]
		return log
	}
}

func repeat(at int) tampering {
	return func(log []events.Event) []events.Event { return append(log, log[at]) }
}

func wantFault(t *testing.T, report *Report, thread string, step int, cause ...string) {
	t.Helper()
	at := slices.IndexFunc(report.Faults, func(f Finding) bool { return f.Key == events.KeyOf(thread) })
	if report.OK || at < 0 || report.Faults[at].Step != step {
		t.Fatalf("want a fault of %q at step %d, got %v", thread, step, report.Faults)
	}
	wantMentions(t, report.Faults[at].String(), cause...)
}

func wantSound(t *testing.T, report *Report) {
	t.Helper()
	if !report.OK || len(report.Faults) > 0 {
		t.Fatalf("want no fault, got %v", report.Faults)
	}
}

func TestVerifyNamesThreadStepAndCauseOfEveryFaultyThread(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		tamper tampering
		step   int
		cause  string
	}{
		"edited write":          {edit(4, "ok:a", "ok:x"), 2, `node "aggregate"`},
		"write made unreadable": {edit(4, "{", "<"), 2, "missing, out of order or edited"},
		"edited actor":          {edit(3, `"thread":`, `"actor":"mallory","thread":`), 2, "(step 1) has the digest"},
		"edited input":          {edit(0, `"topics":["a"`, `"topics":["z"`), 0, "no longer gives"},
		"edited change":         {edit(5, `"change":"`, `"change":"0`), 2, "no longer gives the recorded change"},
		"edited routing":        {edit(3, `"next":["aggregate"]`, `"next":["worker"]`), 1, "recorded routing"},
		"edited status":         {edit(5, `"done"`, `"failed"`), 2, "claims the status"},
		"unreadable record":     {edit(3, "{", "<"), 1, "not a record"},
		"missing write":         {remove(1, 2), 1, "missing"},
		"missing record":        {remove(3, 4), 2, "missing"},
		"missing start":         {remove(0, 1), 1, "the records before it are missing"},
		"write after barrier":   {swap(4, 5), 2, "out of order"},
		"swapped records":       {swap(3, 5), 2, "out of order"},
		"repeated record":       {repeat(5), 2, "forged"},
		"restarted chain":       {repeat(0), 2, "starts again"},
	}
	w := newWorld(t)
	w.report("sound")
	for name, c := range cases {
		w.report(name)
		w.rebuild(name, c.tamper(w.stored(name)))
	}
	whole := w.verify(VerifyRequest{})
	if len(whole.Faults) != len(cases) || whole.Threads != len(cases)+1 {
		t.Fatalf("want %d faults among %d threads, got %+v", len(cases), len(cases)+1, whole)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			wantFault(t, whole, name, c.step, fmt.Sprintf("thread %q", name), c.cause)
			wantFault(t, w.verify(VerifyRequest{Thread: name}), name, c.step, c.cause)
		})
	}
	wantSound(t, w.verify(VerifyRequest{Thread: "sound"}))
}

func TestVerifyChecksThatASubgraphGaveWhatItsOwnerFolded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	childOf := func(owner string) string { return must(readFile(w.export(owner)))(t).threads[1].id }
	w.run(nested, "truncated", `{}`)
	unfinished := w.stored(childOf("truncated"))
	w.resume("truncated", true)
	w.rebuild(childOf("truncated"), unfinished)

	// In another store, the same subgraph gets another answer. Its chain is as sound as the true one.
	w.run(nested, "rewritten", `{}`)
	other := newWorld(t)
	must(Import(t.Context(), other.stack, must(readFile(w.export("rewritten")))(t), service.Caller{}))(t)
	other.resume("rewritten", false)
	w.resume("rewritten", true)
	w.rebuild(childOf("rewritten"), other.stored(childOf("rewritten")))

	for owner, cause := range map[string]string{"truncated": "has not finished", "rewritten": "does not give"} {
		wantFault(t, w.verify(VerifyRequest{}), owner, 1, `subgraph "review"`, cause)
		wantFault(t, w.verify(VerifyRequest{Thread: owner}), owner, 1, cause)
		wantError(t, must(readFile(w.export(owner)))(t).Check(t.Context()), cause)
	}
}

// busyWorld has a thread of each sort that is sound.
func busyWorld(t *testing.T) *world {
	w := newWorld(t)
	w.report("plain")
	w.report("rewound")
	w.rewind("rewound", 1)
	w.resume("rewound")
	w.run(nested, "nested", `{}`)
	w.resume("nested", true)
	must(w.stack.Fork(t.Context(), alice, "nested", 1, "fork"))(t)
	w.report("gone")
	w.delete("gone")
	w.report("reused")
	w.delete("reused")
	w.report("reused")
	w.report("plain")
	w.publish("plain", "\xff not JSON", `{"ticket":"x","update":{}}`)
	return w
}

func TestVerifyPassesSoundThreadsWhateverItsMemory(t *testing.T) {
	t.Parallel()
	w := busyWorld(t)
	roomy := w.verify(VerifyRequest{})
	wantSound(t, roomy)
	if roomy.Threads != 7 || roomy.Deleted != 1 || roomy.Steps != 22 || len(roomy.Notes) != 0 {
		t.Fatalf("got %+v", roomy)
	}
	cramped := &verifier{Log: w.Log, report: &Report{}}
	check(t, cramped.sweep(t.Context(), 1))
	if cramped.report.Totals != roomy.Totals || len(cramped.report.Faults) > 0 {
		t.Fatalf("with room for one fold: %+v\nwant %+v", cramped.report, roomy)
	}
	if family := w.verify(VerifyRequest{Thread: "fork"}); !family.OK || family.Threads != 2 {
		t.Fatalf("a fork and its subgraph: %+v", family)
	}
}

func TestVerifyOfNothing(t *testing.T) {
	t.Parallel()
	for _, log := range []*Log{newWorld(t).Log, New(new(File))} {
		wantSound(t, must(log.Verify(t.Context(), VerifyRequest{}))(t))
		if _, err := log.Verify(t.Context(), VerifyRequest{Thread: "t"}); !errors.Is(err, history.ErrNoThread) {
			t.Fatalf("an unknown thread: %v", err)
		}
	}
}

func TestVerifyFindsRecordsUnderAnotherKeyAndWritesWithoutRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.report("a")
	w.rebuild("b", w.stored("a"))
	w.report("bare")
	w.rebuild("bare", slices.DeleteFunc(w.stored("bare"), func(e events.Event) bool { return !e.Write }))
	w.publish("stray", `{"ticket":"x","update":{}}`)
	report := w.verify(VerifyRequest{})
	wantFault(t, report, "b", 2, string(events.KeyOf("b")), `belongs to the thread "a"`)
	wantFault(t, report, "bare", -1, "3 writes", "no record")
	if len(report.Faults) != 2 || len(report.Notes) != 1 || report.Notes[0].Key != events.KeyOf("stray") {
		t.Fatalf("a worker's stray write is only a note: %+v", report)
	}
}

func TestVerifyFindsARewindThatIsNoCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for thread, claimed := range map[string]string{"other": "0", "future": "7"} {
		w.report(thread)
		w.rewind(thread, 1)
		w.rebuild(thread, edit(6, `"from":{"step":1}`, `"from":{"step":`+claimed+`}`)(w.stored(thread)))
	}
	report := w.verify(VerifyRequest{})
	wantFault(t, report, "other", 3, "not a copy")
	wantFault(t, report, "future", 3, "no earlier step")
}

func TestVerifyFindsAMissingOrEditedDefinition(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	version := w.report("t").Version
	wantSound(t, w.verify(VerifyRequest{}))
	w.purge(version)
	wantFault(t, w.verify(VerifyRequest{}), "t", 0, version, "not found")
	check(t, w.stack.Store.PutDefinition(t.Context(), version, parse(t, strings.Replace(report, "ok:", "no:", 1)).Encode()))
	wantFault(t, w.verify(VerifyRequest{}), "t", 0, version, "edited")
}

func TestVerifyFindsAMissingBlob(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(report, "record", `{"topics": ["a"], "summary": "`+strings.Repeat("x", 1<<20)+`"}`)
	w.run(strings.Replace(report, `",".join(state["results"])`, `"x" * 1100000`, 1), "write", `{"topics": ["a"]}`)
	wantSound(t, w.verify(VerifyRequest{}))
	w.purge(string(events.KeyOf("record")))
	w.purge(string(events.KeyOf("write")))
	report := w.verify(VerifyRequest{})
	wantFault(t, report, "record", 0, `thread "record"`, "blob", "missing or altered")
	wantFault(t, report, "write", 2, "blob", "missing or altered")
	if shown := all(t, w.Events(t.Context(), EventQuery{Thread: "record"})); len(shown) != 5 || shown[0].Type() != "unreadable" {
		t.Fatalf("want the damaged record and the four events after it, got %s", encoded(t, shown))
	}
}

func TestVerifyFindsAMissingSubgraph(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(nested, "t", `{}`)
	w.resume("t", true)
	child := all(t, w.Steps(t.Context(), "t"))[1].Children[0]
	w.rebuild(child, nil)
	for _, thread := range []string{"", "t"} {
		wantFault(t, w.verify(VerifyRequest{Thread: thread}), "t", 1, child, "missing")
	}
}

func TestVerifyAgainstEarlierHeads(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, thread := range []string{"same", "grown", "truncated", "rewritten", "last edited", "vanished", "deleted", "grown and deleted"} {
		w.report(thread)
	}
	against := must(ReadHeads("heads.json", strings.NewReader("\uFEFF"+encoded(t, w.heads())+"\r\n")))(t)
	w.report("grown")
	w.rebuild("truncated", w.stored("truncated")[:4])
	w.rebuild("last edited", edit(5, `"thread":`, `"actor":"mallory","thread":`)(w.stored("last edited")))
	w.rebuild("vanished", nil)
	w.rebuild("rewritten", nil)
	w.run(report, "rewritten", `{"topics": ["z"]}`)
	w.delete("deleted")
	w.report("grown and deleted")
	w.delete("grown and deleted")
	wantSound(t, w.verify(VerifyRequest{}))

	report := w.verify(VerifyRequest{Against: against})
	wantFault(t, report, "truncated", 2, "ends at step 1", "truncated")
	wantFault(t, report, "rewritten", 2, "rewritten")
	wantFault(t, report, "last edited", 2, "rewritten")
	wantFault(t, report, "vanished", 2, `"vanished"`, "without a tombstone")
	if len(report.Faults) != 4 || len(report.Notes) != 2 || report.Anchored != 2 {
		t.Fatalf("got %+v", report)
	}
	wantMentions(t, report.Notes[0].String(), `"deleted"`, "carol", "names the earlier head")
	wantMentions(t, report.Notes[1].String(), "can no longer be checked")
	wantSound(t, w.verify(VerifyRequest{Thread: "grown", Against: against}))
	wantFault(t, w.verify(VerifyRequest{Thread: "vanished", Against: against}), "vanished", 2, "vanished")
	_, err := w.Verify(t.Context(), VerifyRequest{Thread: "new", Against: against})
	wantError(t, err, `no head of the thread "new"`)
}

func TestReadHeadsRefusesOtherFiles(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "null", "{}", `[{"thread":"t"}]`, "[\n" + `{"thread":"t","head":"h"}`, "THREAD GRAPH"} {
		_, err := ReadHeads("heads.json", strings.NewReader(text))
		wantError(t, err, "heads.json", "threads --json")
	}
}

func TestVerifyCountsStepsOfGoCodeAsTrusted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	g := must(graph.Define(object(t, `{"name": "go", "code_version": "1", "state": {"n": {"reducer": {"func": "n"}}},
		"nodes": {"a": {"script": "{'n': 1}"}}, "edges": [{"from": "START", "to": "a"}]}`),
		graph.Code{Reducers: map[string]func(old, next any) (any, error){"n": func(_, next any) (any, error) { return next, nil }}}))(t)
	w.stack.Register(g, nil)
	must(w.stack.Run(t.Context(), service.RunRequest{Graph: g, Thread: "t", Wait: service.Attend}))(t)
	if report := w.verify(VerifyRequest{}); !report.OK || report.Steps != 2 || report.Trusted != 1 {
		t.Fatalf("got %+v", report)
	}
	_, err := w.Try(t.Context(), must(graph.Decode(g.Encode()))(t), "t")
	wantError(t, err, `the reducer of "n" is Go code`)
}

func TestADeletionThatWasCutShortIsANoteAndShowsNoPayload(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.report("t")
	log := w.stored("t")
	w.delete("t")
	w.rebuild("t", append(log[3:], w.stored("t")...))
	report := w.verify(VerifyRequest{})
	if wantSound(t, report); len(report.Notes) != 1 || report.Deleted != 1 {
		t.Fatalf("got %+v", report)
	}
	wantFates(t, w, "t", "delete")
}

func TestVerifyReportsProgressAndAClosedStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.report("t")
	must(w.stack.Store.Append(t.Context(), events.KeyOf("t"), slices.Repeat([][]byte{[]byte("x")}, progressEvents)))(t)
	var counts []int
	wantSound(t, w.verify(VerifyRequest{Progress: func(n int) { counts = append(counts, n) }}))
	wantJSON(t, counts, fmt.Sprint([]int{progressEvents}))
	check(t, w.stack.Close())
	if _, err := w.Verify(t.Context(), VerifyRequest{}); !errors.Is(err, streams.ErrClosed) {
		t.Fatalf("a store that cannot be read is not a verdict: %v", err)
	}
}
