package frozen

import (
	"archive/zip"
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/nodes"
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

// A move is something that a user does to a thread.
type move func(t *testing.T, engine *ops.Engine, thread string)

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
	heads := must(audit.ReadHeads("heads.json", bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "heads.json")))(t))))(t)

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
	heads := must(audit.ReadHeads("heads.json", bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "heads.json")))(t))))(t)
	reading := streams.Config{Dir: filepath.Join(dir, "store"), Mode: streams.ReadOnly}
	old := must(ops.Open(t.Context(), ops.Config{Store: reading}))(t)
	defer old.Close()
	request := ops.BackupRequest{Dir: t.TempDir()}
	must(old.Backup(t.Context(), request))(t)
	restored := streams.Config{Dir: t.TempDir(), LazySync: true, Streams: 3}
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
	serve(t, engine)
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

func printsAsItDid(t *testing.T, engine *ops.Engine, dir string) {
	type printed struct {
		State   map[string]any      `json:"state"`
		History []events.Checkpoint `json:"history"`
	}
	log := views.New(engine.Backend().Store)
	for id, want := range readJSON[map[string]printed](t, dir, "threads.json") {
		readsAsItDid(t, log, frozenThread{ID: id, Head: events.Digest(want.State["head"].(string)), History: want.History})
		var state any
		if err := events.Unmarshal([]byte(text(t, logtest.Result(t, log.Source(), id))), &state); err != nil {
			t.Fatal(err)
		}
		if !covers(state, want.State) {
			t.Errorf("%s: got %s\nwant %s", id, text(t, state), text(t, want.State))
		}
	}
}

// covers reports whether got is want, but for keys that a later release has added.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, isObject := got.(map[string]any)
		for key, value := range want {
			if !covers(object[key], value) {
				return false
			}
		}
		return isObject
	case []any:
		list, isList := got.([]any)
		return isList && slices.EqualFunc(list, want, covers)
	}
	return events.Equal(got, want)
}

func verifiesAgainst(t *testing.T, engine *ops.Engine, heads []views.Summary) {
	t.Helper()
	report := must(audit.Verify(t.Context(), engine.Backend().Store, audit.VerifyRequest{Against: heads}))(t)
	if !report.OK || report.Anchored != len(heads) {
		t.Errorf("%d of %d earlier heads were found, with the faults %v", report.Anchored, len(heads), report.Faults)
	}
}

// serve runs a fold service, and a worker for the queues whose tasks no worker holds.
func serve(t *testing.T, engine *ops.Engine) {
	server := must(mesh.Start(t.Context(), engine, mesh.Config{}))(t)
	var workers sync.WaitGroup
	t.Cleanup(func() {
		workers.Wait()
		_ = server.Stop(context.WithoutCancel(t.Context()))
	})
	for _, queue := range []string{"jobs", "failing"} {
		workers.Go(func() {
			_ = nodes.Work(t.Context(), engine.Backend().Store, queue, func(context.Context, *nodes.Job) (*events.Write, error) {
				return &events.Write{Update: map[string]any{"log": []any{"worked"}}}, nil
			}, nodes.WorkOptions{})
		})
	}
}

func waitUntil(t *testing.T, engine *ops.Engine, thread, what string, holds func(*events.Result) bool) *events.Result {
	t.Helper()
	log := views.New(engine.Backend().Store)
	var result *events.Result
	var held bool
	defer func() {
		if !held {
			t.Logf("the thread stands at %s", text(t, result))
		}
	}()
	natstest.Eventually(t, "the thread "+what, func() bool {
		result = logtest.Result(t, log.Source(), thread)
		held = holds(result)
		return held
	})
	return result
}

func answer(node, value string) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		ofNode := func(question events.Interrupt) bool { return question.Node == node }
		asking := waitUntil(t, engine, thread, "asks in "+node, func(r *events.Result) bool {
			return r.Status == events.Interrupted && slices.ContainsFunc(r.Interrupts, ofNode)
		})
		question := asking.Interrupts[slices.IndexFunc(asking.Interrupts, ofNode)]
		answers := []events.Answer{{Interrupt: question.ID, Value: value}}
		must(engine.Resume(t.Context(), ops.ResumeRequest{Thread: thread, Answers: answers, Wait: ops.Detach}))(t)
	}
}

func resume(t *testing.T, engine *ops.Engine, thread string) {
	must(engine.Resume(t.Context(), ops.ResumeRequest{Thread: thread, Wait: ops.Detach}))(t)
}

func signal(value string) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		must(engine.Signal(t.Context(), ops.SignalRequest{Thread: thread, Signal: events.Signal{Name: "go", Value: value}}))(t)
	}
}

func await(entry string) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		waitUntil(t, engine, thread, "logs "+entry, func(r *events.Result) bool {
			entries, _ := r.Values["log"].([]any)
			return slices.Contains(entries, any(entry))
		})
	}
}

func publish(subject, message string) move {
	return func(t *testing.T, engine *ops.Engine, _ string) {
		must(engine.Backend().Store.JetStream().Publish(t.Context(), subject, []byte(message)))(t)
	}
}

func run(graph string) move {
	return func(t *testing.T, engine *ops.Engine, thread string) {
		g := must(engine.Deployed(t.Context(), ops.GraphRequest{Name: graph}))(t)
		must(engine.Run(t.Context(), ops.RunRequest{Graph: g, Thread: thread, Input: map[string]any{}, Wait: ops.Detach}))(t)
	}
}

func extract(t *testing.T, path string, digest events.Digest) (dir string) {
	if got := events.DigestOf(must(os.ReadFile(path))(t)); got != digest {
		t.Fatalf("%s has changed (%s). It stands for users' data: restore it, and mend the code", path, got)
	}
	files, dir := must(zip.OpenReader(path))(t), t.TempDir()
	defer files.Close()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func readJSON[T any](t *testing.T, dir, name string) (value T) {
	if err := events.Unmarshal(must(os.ReadFile(filepath.Join(dir, name)))(t), &value); err != nil {
		t.Fatal(err)
	}
	return value
}
