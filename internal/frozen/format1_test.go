package frozen

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// The archive has a store, an export of each of its threads, and threads.json
// with the head and the history that each had.
const (
	archive       = "testdata/format-1.zip"
	archiveDigest = "86bd70aa7157f6660227a16ebc8a506c924c59388b891682e12de3cec9009d32"
)

func thaw(t *testing.T) (dir string, threads map[string]frozenThread) {
	dir = extract(t, archive, archiveDigest)
	return dir, readJSON[map[string]frozenThread](t, dir, "threads.json")
}

func TestTheStoreOfFormat1(t *testing.T) {
	t.Parallel()
	dir, threads := thaw(t)
	engine := open(t, filepath.Join(dir, "store"))
	log := views.New(engine.Backend().Store)
	holdsEveryKindOfEvent(t, log)
	for _, thread := range threads {
		readsAsItDid(t, log, thread)
	}
	if g := must(engine.Deployed(t.Context(), ops.GraphRequest{Name: "story"}))(t); len(g.Nodes) != 9 {
		t.Errorf("the deployed graph has the nodes %v", g.Nodes)
	}
	position := must(engine.Backend().Store.Position(t.Context(), streams.Trigger{Graph: "story", Name: "created"}))(t)
	if position.Sequence != 7 {
		t.Errorf("the trigger is at %+v", position)
	}
	remembers(t, engine.Backend().Memory)
	goesOn(t, engine)
}

func TestTheExportsOfFormat1(t *testing.T) {
	t.Parallel()
	dir, threads := thaw(t)
	engine := open(t, t.TempDir())
	for name, thread := range threads {
		export := must(os.ReadFile(filepath.Join(dir, "exports", name)))(t)
		file := must(audit.ReadFile(name, bytes.NewReader(export)))(t)
		readsAsItDid(t, views.New(file), thread)
		must(engine.Import(t.Context(), ops.ImportRequest{File: file}))(t)
	}
	goesOn(t, engine)
}

func holdsEveryKindOfEvent(t *testing.T, log *views.Log) {
	missing := []string{
		"write", "retry", "interrupt", "pause", "resume", "cancel", "enqueue", "dequeue", "signal", "claim", "create", "fork", "delete",
		"barrier input", "barrier loop", "barrier update", "barrier rewind", "barrier migrate",
	}
	for event, err := range log.Events(t.Context(), views.EventQuery{}) {
		kind := must(event, err)(t).Type()
		if kind == "barrier" {
			kind += " " + string(event.Record.Source)
		}
		missing = slices.DeleteFunc(missing, func(wanted string) bool { return wanted == kind })
	}
	if len(missing) > 0 {
		t.Errorf("no event was read as %q", missing)
	}
}

func remembers(t *testing.T, items *memory.Memory) {
	ns := memory.Namespace{"users", "用户 1"}
	if item := must(items.Get(t.Context(), ns, "tone"))(t); text(t, item.Value) != `{"tone":"brief"}` || item.Revision != 2 {
		t.Errorf("got %+v", item)
	}
	if large := must(items.Get(t.Context(), ns, "large"))(t); events.JSONSize(large.Value) != 1_200_002 {
		t.Errorf("the large item has %d bytes", events.JSONSize(large.Value))
	}
	for _, gone := range []string{"deleted", "expired"} {
		if item, err := items.Get(t.Context(), ns, gone); err == nil {
			t.Errorf("got %+v", item)
		}
	}
	found := must(items.Search(t.Context(), ns, memory.Query{Vector: []float32{0, 1}, Model: "toy", Limit: 1}))(t)
	if len(found.Items) != 1 || found.Items[0].Key != "north" {
		t.Errorf("the search found %+v", found)
	}
}

// goesOn finishes each thread that was frozen unfinished.
func goesOn(t *testing.T, engine *ops.Engine) {
	var worker sync.WaitGroup
	defer worker.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	worker.Go(func() {
		_ = nodes.Work(ctx, engine.Backend().Store, "jobs", func(context.Context, *nodes.Job) (*events.Write, error) {
			return &events.Write{Update: map[string]any{"log": []any{"worked"}}}, nil
		}, nodes.WorkOptions{})
	})
	for _, c := range []struct {
		thread  string
		answers []events.Answer
		log     string
	}{
		{"asking", []events.Answer{{Value: "yes"}}, `["yes","kept"]`},
		{"asking in a subgraph", []events.Answer{{Value: "yes"}}, `["inner","yes"]`},
		{"expiring", nil, `["default"]`},
		{"sleeping", nil, `["woke","signalled"]`},
		{"queued", nil, `["worked","kept"]`},
		{"failed", nil, `["second try"]`},
	} {
		outcome := must(engine.Resume(ctx, ops.ResumeRequest{Thread: c.thread, Answers: c.answers, Wait: ops.UntilStopped}))(t)
		if got := text(t, outcome.Values["log"]); outcome.Status != events.Done || got != c.log {
			t.Errorf("%s ended %s with %s, want %s", c.thread, outcome.Status, got, c.log)
		}
	}
	if report := must(audit.Verify(ctx, engine.Backend().Store, audit.VerifyRequest{}))(t); !report.OK {
		t.Errorf("after going on: %v", report.Faults)
	}
}
