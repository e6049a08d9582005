package frozen

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// The archive has a graph, and exports of threads whose states depend on format 1's
// rules for values: a worker's long decimals were rounded, scripts printed
// 1.25000075e+06, and serialized messages replaced each other. Each waits at a question.
const (
	valuesArchive = "testdata/format-1-values.zip"
	valuesDigest  = "0eef6132828de03402473df031389398de62fa177ecdfc2d8329224a0cc76ed8"
)

func TestTheValuesOfFormat1(t *testing.T) {
	t.Parallel()
	dir, engine := extract(t, valuesArchive, valuesDigest), open(t, t.TempDir())
	g := must(graph.Load(filepath.Join(dir, "values.yaml")))(t)
	log := views.New(engine.Backend().Store)
	for name, thread := range readJSON[map[string]frozenThread](t, dir, "threads.json") {
		export := must(os.ReadFile(filepath.Join(dir, "exports", name)))(t)
		file := must(audit.ReadFile(name, bytes.NewReader(export)))(t)
		must(engine.Import(t.Context(), ops.ImportRequest{File: file}))(t)
		readsAsItDid(t, log, thread)

		want := goesOnInFormat2(t, engine, thread)
		if report := must(audit.Verify(t.Context(), log.Source(), audit.VerifyRequest{Thread: thread.ID}))(t); !report.OK {
			t.Errorf("%s: %v", thread.ID, report.Faults)
		}
		if trial := must(audit.Try(t.Context(), log.Reader(), g, thread.ID))(t); !trial.Same {
			t.Errorf("%s differs under its own definition: %s", thread.ID, text(t, trial))
		}
		foldsFromEverySnapshot(t, engine, thread.ID, want)
	}
}

// goesOnInFormat2 answers the question, writes to the old fields, and returns the state.
func goesOnInFormat2(t *testing.T, engine *ops.Engine, thread frozenThread) map[string]any {
	const long = "4.123456789012345678"
	decimal := must(events.ParseFloat(long))(t)
	editor := ops.Caller{Actor: "ops"} // who edited the thread, and so need not name its question
	resume := ops.ResumeRequest{Caller: editor, Thread: thread.ID, Wait: ops.UntilStopped}
	resume.Answers = []events.Answer{{Value: decimal}}
	must(engine.Resume(t.Context(), resume))(t)
	update := map[string]any{"seen": []any{decimal}, "printed": 1250000.75, "chat": "four"}
	must(engine.Update(t.Context(), ops.UpdateRequest{Thread: thread.ID, Values: update}))(t)

	before := thread.History[len(thread.History)-1].Values
	now := logtest.Result(t, engine.Backend().Store, thread.ID).Values
	for field, added := range map[string]string{
		"log":     "[" + long + "]",
		"seen":    "[" + long + "]",
		"printed": `["1250000.75","1250000.75","[1250000.75]","1250000.75",` + long + `,1.000000000000000001]`,
		"chat":    `[{"content":"four","id":`,
	} {
		old, items := before[field].([]any), now[field].([]any)
		if !events.Equal(items[:len(old)], old) || !strings.HasPrefix(text(t, items[len(old):]), added) {
			t.Errorf("%s: %s went from %s to %s", thread.ID, field, text(t, old), text(t, items))
		}
	}
	return now
}

// foldsFromEverySnapshot restores the thread at each of its barriers, and folds the rest.
func foldsFromEverySnapshot(t *testing.T, engine *ops.Engine, id string, want map[string]any) {
	definitions := engine.Backend().Runner.Reader().Definition
	threads := []*fold.Thread{fold.New(definitions)}
	for event, err := range engine.Backend().Store.Read(t.Context(), events.KeyOf(id), streams.Query{}) {
		event = must(event, err)(t)
		for _, thread := range threads {
			if err := thread.Apply(event); err != nil {
				t.Fatal(err)
			}
		}
		if whole := threads[0]; !event.Write && whole.Record().Type == events.TypeBarrier {
			snapshot := must(fold.ParseSnapshot(must(whole.Snapshot(event.Seq))(t)))(t)
			threads = append(threads, must(snapshot.Restore(event.Data, definitions))(t))
		}
	}
	for i, thread := range threads {
		if got := events.Values(thread.Checkpoint().State()); !events.Equal(got, want) {
			t.Errorf("%s from snapshot %d: got %s, want %s", id, i, text(t, got), text(t, want))
		}
	}
}
