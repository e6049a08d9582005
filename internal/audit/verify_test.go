package audit_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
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

func wantFault(t *testing.T, report *audit.Report, thread string, step int, cause ...string) {
	t.Helper()
	at := slices.IndexFunc(report.Faults, func(f audit.Finding) bool { return f.Key == events.KeyOf(thread) })
	if report.OK || at < 0 || report.Faults[at].Step != step {
		t.Fatalf("want a fault of %q at step %d, got %v", thread, step, report.Faults)
	}
	wantMentions(t, report.Faults[at].String(), cause...)
}

func wantSound(t *testing.T, report *audit.Report) {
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
	w := logtest.New(t)
	w.Report("sound")
	for name, c := range cases {
		w.Report(name)
		w.Rebuild(name, c.tamper(w.Stored(name)))
	}
	whole := w.Verify(audit.VerifyRequest{})
	if len(whole.Faults) != len(cases) || whole.Threads != len(cases)+1 {
		t.Fatalf("want %d faults among %d threads, got %+v", len(cases), len(cases)+1, whole)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			wantFault(t, whole, name, c.step, fmt.Sprintf("thread %q", name), c.cause)
			wantFault(t, w.Verify(audit.VerifyRequest{Thread: name}), name, c.step, c.cause)
		})
	}
	wantSound(t, w.Verify(audit.VerifyRequest{Thread: "sound"}))
}

func TestVerifyChecksThatASubgraphGaveWhatItsOwnerFolded(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	childOf := func(owner string) string { return firstSubgraph(t, w, owner) }
	w.Run(logtest.Nested, "truncated", `{}`)
	unfinished := w.Stored(childOf("truncated"))
	w.Resume("truncated", true)
	w.Rebuild(childOf("truncated"), unfinished)

	// In another store, the same subgraph gets another answer. Its chain is as sound as the true one.
	w.Run(logtest.Nested, "rewritten", `{}`)
	other := logtest.New(t)
	must(other.Engine.Import(t.Context(), ops.ImportRequest{File: must(readFile(w.Export("rewritten")))(t)}))(t)
	other.Resume("rewritten", false)
	w.Resume("rewritten", true)
	w.Rebuild(childOf("rewritten"), other.Stored(childOf("rewritten")))

	for owner, cause := range map[string]string{"truncated": "has not finished", "rewritten": "does not give"} {
		wantFault(t, w.Verify(audit.VerifyRequest{}), owner, 1, `subgraph "review"`, cause)
		wantFault(t, w.Verify(audit.VerifyRequest{Thread: owner}), owner, 1, cause)
		wantError(t, must(readFile(w.Export(owner)))(t).Check(t.Context()), cause)
	}
}

func TestVerifyPassesSoundThreadsWhateverItsMemory(t *testing.T) {
	t.Parallel()
	w := logtest.NewBusy(t)
	roomy := w.Verify(audit.VerifyRequest{})
	wantSound(t, roomy)
	if roomy.Threads != 7 || roomy.Deleted != 1 || roomy.Steps != 22 || len(roomy.Notes) != 0 {
		t.Fatalf("got %+v", roomy)
	}
	cramped := must(audit.VerifyWithin(t.Context(), w.Store, 1))(t)
	if cramped.Totals != roomy.Totals || len(cramped.Faults) > 0 {
		t.Fatalf("with room for one fold: %+v\nwant %+v", cramped, roomy)
	}
	if family := w.Verify(audit.VerifyRequest{Thread: "fork"}); !family.OK || family.Threads != 2 {
		t.Fatalf("a fork and its subgraph: %+v", family)
	}
}

func TestVerifyOfNothing(t *testing.T) {
	t.Parallel()
	for _, source := range []views.Source{logtest.New(t).Store, new(audit.File)} {
		wantSound(t, must(audit.Verify(t.Context(), source, audit.VerifyRequest{}))(t))
		if _, err := audit.Verify(t.Context(), source, audit.VerifyRequest{Thread: "t"}); !errors.Is(err,
			history.ErrNoThread) {
			t.Fatalf("an unknown thread: %v", err)
		}
	}
}

func TestVerifyFindsRecordsUnderAnotherKeyAndWritesWithoutRecords(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Report("a")
	w.Rebuild("b", w.Stored("a"))
	w.Report("bare")
	w.Rebuild("bare", slices.DeleteFunc(w.Stored("bare"), func(e events.Event) bool { return !e.Write }))
	w.Publish("stray", `{"ticket":"x","update":{}}`)
	report := w.Verify(audit.VerifyRequest{})
	wantFault(t, report, "b", 2, string(events.KeyOf("b")), `belongs to the thread "a"`)
	wantFault(t, report, "bare", -1, "3 writes", "no record")
	if len(report.Faults) != 2 || len(report.Notes) != 1 || report.Notes[0].Key != events.KeyOf("stray") {
		t.Fatalf("a worker's stray write is only a note: %+v", report)
	}
}

func TestVerifyFindsARewindThatIsNoCopy(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	for thread, claimed := range map[string]string{"other": "0", "future": "7", "start": "-1"} {
		w.Report(thread)
		w.Rewind(thread, 1)
		w.Rebuild(thread, edit(6, `"from":{"step":1}`, `"from":{"step":`+claimed+`}`)(w.Stored(thread)))
	}
	report := w.Verify(audit.VerifyRequest{})
	wantFault(t, report, "other", 3, "not a copy")
	wantFault(t, report, "start", 3, "starting values")
	wantFault(t, report, "future", 3, "no earlier step")
}

func TestVerifyFindsAMissingOrEditedDefinition(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	version := w.Report("t").Version
	wantSound(t, w.Verify(audit.VerifyRequest{}))
	w.Purge("FG_DATA", version)
	wantFault(t, w.Verify(audit.VerifyRequest{}), "t", 0, version, "not found")
	check(t, w.Store.PutDefinition(t.Context(), version,
		parse(t, strings.Replace(logtest.Report, "ok:", "no:", 1)).Encode()))
	wantFault(t, w.Verify(audit.VerifyRequest{}), "t", 0, version, "edited")
}

func TestVerifyFindsAMissingBlob(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Report, "record", `{"topics": ["a"], "summary": "`+strings.Repeat("x", 1<<20)+`"}`)
	w.Run(strings.Replace(logtest.Report, `",".join(state["results"])`, `"x" * 1100000`, 1), "write",
		`{"topics": ["a"]}`)
	wantSound(t, w.Verify(audit.VerifyRequest{}))
	w.Purge("FG_DATA", string(events.KeyOf("record")))
	w.Purge("FG_DATA", string(events.KeyOf("write")))
	report := w.Verify(audit.VerifyRequest{})
	wantFault(t, report, "record", 0, `thread "record"`, "blob", "missing or altered")
	wantFault(t, report, "write", 2, "blob", "missing or altered")
	if shown := all(t, w.Events(t.Context(), views.EventQuery{Thread: "record"})); len(shown) != 5 ||
		shown[0].Type() != "unreadable" {
		t.Fatalf("want the damaged record and the four events after it, got %s", encoded(t, shown))
	}
}

func TestVerifyFindsAMissingSubgraph(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Nested, "t", `{}`)
	w.Resume("t", true)
	child := all(t, w.Steps(t.Context(), "t"))[1].Children[0]
	w.Rebuild(child, nil)
	for _, thread := range []string{"", "t"} {
		wantFault(t, w.Verify(audit.VerifyRequest{Thread: thread}), "t", 1, child, "missing")
	}
}

func TestVerifyAgainstEarlierHeads(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	for _, thread := range []string{"same", "grown", "truncated", "rewritten", "last edited", "vanished", "deleted",
		"grown and deleted"} {
		w.Report(thread)
	}
	against := must(audit.ReadHeads("heads.json", strings.NewReader("\uFEFF"+encoded(t, w.Heads())+"\r\n")))(t)
	w.Report("grown")
	w.Rebuild("truncated", w.Stored("truncated")[:4])
	w.Rebuild("last edited", edit(5, `"thread":`, `"actor":"mallory","thread":`)(w.Stored("last edited")))
	w.Rebuild("vanished", nil)
	w.Rebuild("rewritten", nil)
	w.Run(logtest.Report, "rewritten", `{"topics": ["z"]}`)
	w.Delete("deleted")
	w.Report("grown and deleted")
	w.Delete("grown and deleted")
	wantSound(t, w.Verify(audit.VerifyRequest{}))

	report := w.Verify(audit.VerifyRequest{Against: against})
	wantFault(t, report, "truncated", 2, "ends at step 1", "truncated")
	wantFault(t, report, "rewritten", 2, "rewritten")
	wantFault(t, report, "last edited", 2, "rewritten")
	wantFault(t, report, "vanished", 2, `"vanished"`, "without a tombstone")
	if len(report.Faults) != 4 || len(report.Notes) != 2 || report.Anchored != 2 {
		t.Fatalf("got %+v", report)
	}
	wantMentions(t, report.Notes[0].String(), `"deleted"`, "carol", "names the earlier head")
	wantMentions(t, report.Notes[1].String(), "can no longer be checked")
	wantSound(t, w.Verify(audit.VerifyRequest{Thread: "grown", Against: against}))
	wantFault(t, w.Verify(audit.VerifyRequest{Thread: "vanished", Against: against}), "vanished", 2, "vanished")
	_, err := audit.Verify(t.Context(), w.Store, audit.VerifyRequest{Thread: "new", Against: against})
	wantError(t, err, `no head of the thread "new"`)
}

func TestReadHeadsRefusesOtherFiles(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "null", "{}", `[{"thread":"t"}]`, "[\n" + `{"thread":"t","head":"h"}`,
		"THREAD GRAPH"} {
		_, err := audit.ReadHeads("heads.json", strings.NewReader(text))
		hints := refusal.Hints{refusal.ListThreads: "threads --json"}
		wantError(t, hints.Add(err), "heads.json", "threads --json")
	}
}

func TestVerifyCountsStepsOfGoCodeAsTrusted(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	g := must(graph.Define(object(t, `{"name": "go", "code_version": "1", "state": {"n": {"reducer": {"func": "n"}}},
		"nodes": {"a": {"script": "{'n': 1}"}}, "edges": [{"from": "START", "to": "a"}]}`),
		graph.Code{Reducers: map[string]func(old, next any) (any,
			error){"n": func(_, next any) (any, error) { return next, nil }}}))(t)
	w.Engine.Register(g, nil)
	must(w.Engine.Run(t.Context(), ops.RunRequest{Graph: g, Thread: "t", Wait: ops.UntilStopped}))(t)
	if report := w.Verify(audit.VerifyRequest{}); !report.OK || report.Steps != 2 || report.Trusted != 1 {
		t.Fatalf("got %+v", report)
	}
	_, err := audit.Try(t.Context(), w.Reader(), must(graph.Decode(g.Encode()))(t), "t")
	wantError(t, err, `the reducer of "n" is Go code`)
}

func TestADeletionThatWasCutShortIsANoteAndShowsNoPayload(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Report("t")
	log := w.Stored("t")
	w.Delete("t")
	w.Rebuild("t", append(log[3:], w.Stored("t")...))
	report := w.Verify(audit.VerifyRequest{})
	if wantSound(t, report); len(report.Notes) != 1 || report.Deleted != 1 {
		t.Fatalf("got %+v", report)
	}
	w.WantStatuses("t", "delete")
}

func TestVerifyReportsProgressAndAClosedStore(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Report("t")
	must(w.Store.Append(t.Context(), events.KeyOf("t"), slices.Repeat([][]byte{[]byte("x")}, audit.ProgressEvents)))(t)
	var counts []int
	wantSound(t, w.Verify(audit.VerifyRequest{Progress: func(n int) { counts = append(counts, n) }}))
	wantJSON(t, counts, fmt.Sprint([]int{audit.ProgressEvents}))
	check(t, w.Engine.Close())
	if _, err := audit.Verify(t.Context(), w.Store, audit.VerifyRequest{}); !errors.Is(err, streams.ErrClosed) {
		t.Fatalf("a store that cannot be read is not a verdict: %v", err)
	}
}
