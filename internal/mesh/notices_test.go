package mesh

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/service"
)

func TestNoticesTellOfEachStopWithItsResult(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.ok(ensureNotices(t.Context(), w.client.StoreLog))
		g := w.deploy(chain("g", "", ask))
		// Another process drives these before any service is up.
		must(w.client.Run(t.Context(), service.RunRequest{Graph: g, Thread: "t", Wait: service.Attend}))
		must(w.client.Resume(t.Context(), service.ResumeRequest{Thread: "t", Answers: []events.Answer{{Value: "yes"}}, Wait: service.Attend}))
		must(w.client.Update(t.Context(), service.UpdateRequest{Thread: "t", Values: map[string]any{"log": []any{"edit"}}}))
		must(w.client.Run(t.Context(), service.RunRequest{Graph: g, Thread: "t", Input: map[string]any{}, Wait: service.Attend}))
		must(w.client.Cancel(t.Context(), service.Caller{}, "t", ""))
		w.settle(w.serve())

		var got []string
		w.eventually("every replica", func() bool { subjects, _ := w.notices(); return len(subjects) >= 4 })
		subjects, notices := w.notices()
		for i, n := range notices {
			got = append(got, fmt.Sprint(subjects[i], " ", n.Step, " ", n.Values["n"], " ", n.Values["log"], " ", len(n.Interrupts)))
		}
		w.equal(got[:3], `["fg.run.g.interrupted 1 1 [] 1","fg.run.g.done 2 1 [yes] 0","fg.run.g.interrupted 5 2 [yes edit] 1"]`)
		w.equal(subjects[3:], `["fg.run.g.cancelled"]`)
	})
}

func TestNoticesLeaveOutSubgraphsAndKeepNamesOutOfSubjects(t *testing.T) {
	w := newWorld(t)
	child := filepath.Join(t.TempDir(), "child.yaml")
	w.ok(os.WriteFile(child, []byte(chain("child", goSignal, `script: 'fail("no")'`)), 0o600))
	g := w.deploy(chain(`"a.b > c"`, fmt.Sprintf("graph: %q", child)))
	s := w.serve()
	w.detach(g, "t")
	w.until("t", func(r *events.Result) bool { return len(r.Waiting) > 0 })
	w.settle(s)
	w.signal("t")
	w.await("t", events.Failed)
	w.settle(s)
	subjects, notices := w.notices()
	if len(subjects) != 1 || strings.Count(subjects[0], ".") != 3 || notices[0].Graph != "a.b > c" || notices[0].Error == nil {
		t.Fatalf("%v %+v", subjects, notices)
	}
}

func TestErasingAThreadErasesItsNotices(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", ""))
	s := w.serve()
	run := func(thread, text string) {
		must(w.client.Run(t.Context(), service.RunRequest{Graph: g, Thread: thread, Input: map[string]any{"log": []any{text}}, Wait: service.Attend}))
		w.settle(s)
	}
	run("kept", "public")
	run("deleted", "private")
	must(w.client.Delete(t.Context(), service.DeleteRequest{Thread: "deleted"}))
	run("erased", "top-secret")
	run("erased", "top-secret")
	must(w.client.Delete(t.Context(), service.DeleteRequest{Thread: "erased", Erase: true}))
	if _, notices := w.notices(); len(notices) != 1 || notices[0].Thread != "kept" {
		t.Fatalf("%+v", notices)
	}
	w.stop(s)
	w.server.Stop()
	w.ok(filepath.WalkDir(w.server.Dir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && bytes.Contains(must(os.ReadFile(path)), []byte("top-secret")) {
			t.Errorf("%s still holds the erased state", path)
		}
		return err
	}))
}

func TestANoticeThatComesAfterItsThreadsDeletionIsRemoved(t *testing.T) {
	w := newWorld(t)
	must(w.client.Run(t.Context(), service.RunRequest{Graph: w.load(chain("g", "")), Thread: "t", Wait: service.Attend}))
	head := must(w.client.Store.Head(t.Context(), events.KeyOf("t")))
	must(w.client.Delete(t.Context(), service.DeleteRequest{Thread: "t"}))
	w.ok(putNotice(t.Context(), w.client, must(events.ParseHeader(head.Data)), head.Seq, []byte("{}")))
	if subjects, _ := w.notices(); slices.Contains(subjects, "fg.run.g.done") {
		t.Fatal("the notice is still there")
	}
}

func TestARecordThatIsTooLargeForAMessageHasItsNotice(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", "") + "interrupt_before: [n0]\n")
	input := map[string]any{"log": []any{strings.Repeat("x", 2*w.client.Store.MaxMessage())}}
	must(w.client.Run(t.Context(), service.RunRequest{Graph: g, Thread: "t", Input: input, Wait: service.Attend}))
	if head := must(w.client.Store.Head(t.Context(), events.KeyOf("t"))); len(head.Data) <= w.client.Store.MaxMessage() {
		t.Fatalf("the record that stops the run has only %d bytes", len(head.Data))
	}
	w.settle(w.serve())
	subjects, _ := w.notices()
	w.equal(subjects, `["fg.run.g.interrupted"]`)
}
