package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

// filesWith lists the store's files that hold a text.
func (s *site) filesWith(text string) (paths []string) {
	s.t.Helper()
	err := filepath.WalkDir(s.data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return paths
}

func TestEraseLeavesNoByteOfAThread(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	site.write("echo.yaml", echoGraph)
	graph := site.write("outer.yaml", "{name: outer, state: {文本: {}, echo: {}}, nodes: {sub: {graph: echo.yaml}}, edges: [{from: START, to: sub}]}")
	run := func(thread, text string) {
		site.withStdin(fmt.Sprintf(`{"文本": %q}`, text)).engine("run", graph, "--thread", thread, "--input", "-").is(events.Done)
	}
	run("gone", "small-secret")
	run("kept", "innocent")
	run("gone", strings.Repeat("large-secret", 100_000)) // too large for one message
	secrets := []string{"small-secret", "large-secret"}
	for _, secret := range secrets {
		if site.filesWith(secret) == nil {
			t.Fatalf("%s was never readable, so its absence would show nothing", secret)
		}
	}

	wantJSON(t, decode[any](site.engine("delete", "gone", "--erase").ok()), `{"thread": "gone", "status": "deleted", "erased": true}`)
	for _, secret := range secrets {
		if files := site.filesWith(secret); files != nil {
			t.Errorf("%s is still in %v", secret, files)
		}
	}
	wantJSON(t, decode[any](site.engine("delete", "gone").ok()), `{"thread": "gone", "status": "deleted", "erased": true}`)
	site.engine("delete", "never").exits(1, "unknown thread")
	wantJSON(t, site.state("kept").Values["文本"], `"innocent"`)
	site.replay("verify").ok()
}

func TestALateResultDoesNotBringAThreadBack(t *testing.T) {
	t.Parallel()
	site, endpoint := newSite(t), newNodeEndpoint(t)
	taggedGraph(site, endpoint)
	release := endpoint.hold("old-payload")
	engine := startTagged(site, "t", "old-payload")
	endpoint.awaitCall("t", "old-payload")
	site.engine("delete", "t").ok()
	release()
	engine.wait().exits(1, "unknown thread")

	site.replay("state", "t").exits(1, "unknown thread")
	if log := site.replay("events", "--json").ok(); strings.Contains(log.stdout, "old-payload") {
		t.Fatalf("its payload is readable: %s", log)
	}
	wantJSON(t, startTagged(site, "t", "new").wait().is(events.Done).Checkpoint, `{"step": 1, "next": [], "values": {"tag": "new", "log": ["new"]}}`)
	site.replay("verify").ok()
}

func TestAForkOutlivesItsParent(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	parent := site.engine("run", repoPath("examples/newsletter.yaml"), "--thread", "parent", "--input", `{"topic": "tides"}`).is(events.Interrupted)
	site.replay("fork", "parent", "--step", fmt.Sprint(parent.Step), "--to", "fork").ok()
	site.engine("delete", "parent", "--erase").ok()
	site.engine("resume", "fork").is(events.Interrupted)
	site.engine("resume", "fork", "--value", "true").is(events.Done)
	wantJSON(t, decode[[]events.Checkpoint](site.replay("history", "fork", "--json").ok())[0].Values, `{"topic": "tides"}`)
	site.replay("verify").ok()
}

func TestPruneArchivesWhatImportRestores(t *testing.T) {
	t.Parallel()
	type pruned struct {
		Thread  string `json:"thread"`
		Archive string `json:"archive"`
	}
	site := newSite(t)
	results := map[string]*events.Result{}
	for _, thread := range []string{"../a/b", "a-b"} {
		results[thread] = site.engine("run", repoPath("examples/report.yaml"), "--thread", thread).is(events.Done)
	}
	for _, thread := range []string{"nested", "waiting"} {
		site.engine("run", repoPath("examples/newsletter.yaml"), "--thread", thread, "--input", `{"topic": "tides"}`).is(events.Interrupted)
	}
	results["nested"] = site.engine("resume", "nested", "--value", "true").is(events.Done)

	wantJSON(t, decode[any](site.engine("prune", "--older-than", "1d").ok()), `[]`)
	wantJSON(t, decode[any](site.engine("prune", "--older-than", "0s", "--graph", "newsletter", "--dry-run").ok()), `[{"thread": "nested", "status": "done"}]`)
	site.engine("prune", "--older-than", "0s", "--archive", site.write("a file", "")).exits(1, "nothing was deleted")

	all := decode[[]pruned](site.engine("prune", "--older-than", "0s", "--archive", filepath.Join("old", "2030")).ok())
	files, _ := os.ReadDir(filepath.Join(site.dir, "old", "2030"))
	left := decode[[]pruned](site.replay("threads", "--json").ok())
	if len(all) != len(results) || len(files) != len(results) {
		t.Fatalf("pruned %v into %v", all, files)
	}
	for _, thread := range left {
		if !strings.HasPrefix(thread.Thread, "waiting") {
			t.Errorf("%q is left", thread.Thread)
		}
	}
	for _, thread := range all {
		wantJSON(t, site.engine("import", thread.Archive).is(events.Done), encode(t, results[thread.Thread]))
	}
	site.engine("import", all[0].Archive).exits(1, "exists")
	site.engine("resume", "waiting", "--value", "true").is(events.Done)
	site.replay("verify").ok()
}
