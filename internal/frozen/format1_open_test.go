package frozen

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// The archive has a store that a fold service left with a thread in every open
// state. Each of its timers is either past or a century away, so the date does not
// matter. heads.json and threads.json have what replay printed, and held.json the
// tasks that a worker had pulled and not answered.
const (
	openArchive       = "testdata/format-1-open.zip"
	openArchiveDigest = "143bbb02f4094c50cfc2879b3c6a3ebb280c5711796d027b6ebec38fe1bf495a"
)

// endings say how each thread is brought to its end, and what its field log then holds.
var endings = []struct {
	thread string
	moves  []move
	log    string
}{
	{"question", []move{answer("ask", "yes")}, `["yes"]`},
	{"second question", []move{answer("ask", "two")}, `["one","two"]`},
	{"parallel questions", []move{answer("c", "c"), answer("a", "a")}, `["a","b","c"]`},
	{"question before its deadline", []move{answer("ask", "yes")}, `["yes"]`},
	{"question past its deadline", nil, `["default"]`},
	{"signal before its deadline", []move{signal("in time")}, `["in time"]`},
	{"signal past its deadline", nil, `["timeout"]`},
	{"sleep", nil, `["woke"]`},
	{"retry", nil, `["attempt 2"]`},
	{"detached", nil, `["counted"]`},
	{"task in a queue", nil, `["worked"]`},
	{"task at a worker", nil, `["old ticket"]`},
	{"task at a worker in a subgraph", nil, `["input","old ticket"]`},
	{"kept signal", []move{answer("ask", "yes")}, `["yes","early"]`},
	{"queued run", []move{signal("one"), await("second"), signal("two")}, `["first","one","second","two"]`},
	{
		"queued behind a question", []move{answer("ask", "one"), await("second"), answer("ask", "two")},
		`["first","one","second","two"]`,
	},
	{
		"queued before a question",
		[]move{signal("one"), answer("ask", "yes"), await("second"), signal("two"), answer("ask", "no")},
		`["first","one","yes","second","two","no"]`,
	},
	{"failed", []move{resume}, `["kept","worked"]`},
	{"cancelled", []move{resume, signal("late")}, `["kept","late"]`},
	{
		"running subgraph", []move{signal("two"), await("two"), signal("three")},
		`["input","saw 1","one","saw 3","two","saw 5","three"]`,
	},
	{"cancelled subgraph", []move{resume, signal("late")}, `["saw 0","late"]`},
	{"asking subgraph", []move{answer("ask", "yes")}, `["input","inner","yes"]`},
	{"triggered", []move{publish("orders.counted", `{"note": "three"}`)}, `["one","counted","two","counted","three","counted"]`},
	{"snapshot", []move{answer("ask", "yes")}, `["yes",320]`},
	{"deleted", []move{run("outer"), answer("ask", "again")}, `["inner","again"]`},
}

func TestTheOpenThreadsOfFormat1(t *testing.T) {
	t.Parallel()
	dir := extract(t, openArchive, openArchiveDigest)
	engine := open(t, filepath.Join(dir, "store"))
	heads := readHeads(t, dir)

	printsAsItDid(t, engine, dir)
	verifiesAgainst(t, engine, heads)
	if snapshot := must(engine.Backend().Store.Snapshot(t.Context(), events.KeyOf("snapshot")))(t); snapshot == nil {
		t.Error("the snapshot is not found")
	}

	finishes(t, engine, dir, heads)
}

func TestABackupOfFormat1GoesOnInAnotherShape(t *testing.T) {
	t.Parallel()
	dir := extract(t, openArchive, openArchiveDigest)
	heads := readHeads(t, dir)
	reading := streams.Config{Dir: filepath.Join(dir, "store"), Mode: streams.ReadOnly}
	old := must(ops.Open(t.Context(), ops.Config{Store: reading}))(t)
	defer old.Close()
	request := ops.BackupRequest{Dir: t.TempDir()}
	must(old.Backup(t.Context(), request))(t)
	// The tasks that a worker holds have a partition's number in their subjects, so the old 16 are kept.
	restored := streams.Config{Dir: t.TempDir(), LazySync: true, Streams: 3, Partitions: 16}
	must(ops.Restore(t.Context(), restored, request))(t)

	engine := open(t, restored.Dir)
	printsAsItDid(t, engine, dir)
	verifiesAgainst(t, engine, heads)
	// A user's own streams are no part of a backup.
	for info := range old.Backend().Store.JetStream().ListStreams(t.Context()).Info() {
		if !strings.Contains(info.Config.Name, "FG_") {
			must(engine.Backend().Store.JetStream().CreateStream(t.Context(), info.Config))(t)
		}
	}
	finishes(t, engine, dir, heads)
}

// finishes brings every thread to its end.
func finishes(t *testing.T, engine *ops.Engine, dir string, heads []views.Summary) {
	serve(t, engine, map[string]any{"log": []any{"worked"}}, "jobs", "failing")
	for _, task := range readJSON[[]events.Task](t, dir, "held.json") {
		write := map[string]any{"ticket": task.Ticket, "update": map[string]any{"log": []any{"old ticket"}}}
		must(engine.Backend().Store.JetStream().Publish(t.Context(), task.PublishTo, []byte(text(t, write))))(t)
	}
	for _, ending := range endings {
		t.Run(ending.thread, func(t *testing.T) {
			for _, move := range ending.moves {
				move(t, engine, ending.thread)
			}
			waitUntil(t, engine, ending.thread, "ends with "+ending.log, func(r *events.Result) bool {
				return r.Status == events.Done && len(r.Queued) == 0 && text(t, r.Values["log"]) == ending.log
			})
		})
	}

	// An ID that is used again no longer has its tombstone as its head.
	heads = slices.DeleteFunc(heads, func(head views.Summary) bool { return head.Thread == "deleted" })
	verifiesAgainst(t, engine, heads)
}
