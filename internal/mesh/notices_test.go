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

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func TestNoticesTellOfEachStopWithItsResult(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.ok(w.client.Backend().Store.EnsureNotices(t.Context()))
		g := w.deploy(chain("g", "", ask))
		// Another process drives these before any service is up.
		must(w.client.Run(t.Context(), ops.RunRequest{Graph: g, Thread: "t", Wait: ops.UntilStopped}))
		must(w.client.Resume(t.Context(), ops.ResumeRequest{Thread: "t", Answers: []events.Answer{{Value: "yes"}}, Wait: ops.UntilStopped}))
		must(w.client.Update(t.Context(), ops.UpdateRequest{Thread: "t", Values: map[string]any{"log": []any{"edit"}}}))
		must(w.client.Run(t.Context(), ops.RunRequest{Graph: g, Thread: "t", Input: map[string]any{}, Wait: ops.UntilStopped}))
		must(w.client.Cancel(t.Context(), ops.CancelRequest{Thread: "t"}))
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
		must(w.client.Run(t.Context(), ops.RunRequest{Graph: g, Thread: thread, Input: map[string]any{"log": []any{text}}, Wait: ops.UntilStopped}))
		w.settle(s)
	}
	run("kept", "public")
	run("deleted", "private")
	must(w.client.Delete(t.Context(), ops.DeleteRequest{Thread: "deleted"}))
	run("erased", "top-secret")
	run("erased", "top-secret")
	must(w.client.Delete(t.Context(), ops.DeleteRequest{Thread: "erased", Erase: true}))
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
	must(w.client.Run(t.Context(), ops.RunRequest{Graph: w.load(chain("g", "")), Thread: "t", Wait: ops.UntilStopped}))
	thread := must(w.client.Backend().Runner.Reader().Open(t.Context(), "t"))
	done := must(w.client.Backend().Runner.Reader().EventAt(t.Context(), nil, thread.Header(), thread.RecordSeq))
	must(w.client.Delete(t.Context(), ops.DeleteRequest{Thread: "t"}))
	w.ok(notice.Publisher{Store: w.client.Backend().Store, Reader: w.client.Backend().Runner.Reader()}.Publish(t.Context(), done))
	if subjects, _ := w.notices(); slices.Contains(subjects, "fg.run.g.done") {
		t.Fatal("the notice is still there")
	}
}

func TestARecordThatIsTooLargeForAMessageHasItsNotice(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", "") + "interrupt_before: [n0]\n")
	input := map[string]any{"log": []any{strings.Repeat("x", 2*w.client.Backend().Store.MaxMessage())}}
	must(w.client.Run(t.Context(), ops.RunRequest{Graph: g, Thread: "t", Input: input, Wait: ops.UntilStopped}))
	if head := must(w.client.Backend().Store.Head(t.Context(), events.KeyOf("t"))); len(head.Data) <= w.client.Backend().Store.MaxMessage() {
		t.Fatalf("the record that stops the run has only %d bytes", len(head.Data))
	}
	w.settle(w.serve())
	subjects, _ := w.notices()
	w.equal(subjects, `["fg.run.g.interrupted"]`)
}

func TestANoticeLeavesOutLargeValues(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", ""))
	input := map[string]any{"log": []any{strings.Repeat("x", 3<<10)}}
	for range 2 {
		must(w.client.Run(t.Context(), ops.RunRequest{Graph: g, Thread: "t", Input: input, Wait: ops.UntilStopped}))
	}
	w.settle(w.serve())
	_, notices := w.notices()
	w.equal([]any{len(notices), notices[0].Values["n"], notices[0].Omitted, notices[1].Values, notices[1].Omitted}, `[2,1,[],{},["values"]]`)
}

func TestABusyGraphDoesNotPushOutAnothersNotice(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		const runs = 40
		// It is as format 1 made it, but small.
		w.createStream(jetstream.StreamConfig{Name: "FG_RUNS", Subjects: []string{"fg.run.*.*"}, MaxBytes: 8 << 10})
		s := w.serve()
		w.detach(w.deploy(chain("quiet", `script: 'fail("no")'`)), "quiet")
		w.await("quiet", events.Failed)
		w.settle(s)
		busy := w.deploy(chain("busy", ""))
		for range runs {
			must(w.client.Run(t.Context(), ops.RunRequest{Graph: busy, Thread: "busy", Input: map[string]any{}, Wait: ops.UntilStopped}))
		}
		w.settle(s)
		subjects, notices := w.notices()
		if len(notices) >= runs {
			t.Fatalf("the stream was never full: it has %d notices", len(notices))
		}
		w.equal(subjects[0], `"fg.run.quiet.failed"`)
		for i, notice := range notices[1:] { // the latest, with no gap
			w.equal(notice.Values["n"], fmt.Sprint(runs-len(notices[1:])+1+i))
		}
	})
}

func TestACancelledQueuedRunHasANotice(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", goSignal))
	s := w.serve()
	w.detach(g, "t")
	w.detach(g, "t")
	queued := must(w.client.State(t.Context(), ops.ThreadRequest{Thread: "t"})).Queued[0]
	w.call("cancel", fmt.Sprintf(`{"thread": "t", "run": %q}`, queued))
	w.settle(s)
	subjects, notices := w.notices()
	w.equal(subjects, `["fg.run.g.cancelled"]`)
	w.equal([]any{notices[0].Run, notices[0].Status, notices[0].Waiting}, fmt.Sprintf(`[%q,"cancelled",[]]`, queued))
}

func TestAnUnusedSignalIsToldOnce(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", goSignal))
	twoSignals := func(thread string) {
		w.detach(g, thread)
		for _, value := range []string{"used", "unused"} {
			must(w.client.Signal(t.Context(), ops.SignalRequest{Caller: ops.Caller{Actor: "ann"}, Thread: thread, Signal: events.Signal{Name: "go", Value: value}}))
		}
	}
	twoSignals("alone")
	must(w.client.Await(t.Context(), ops.AwaitRequest{Thread: "alone"}))
	first := w.rejected(1)[0] // with no fold service
	w.equal([]any{first.Kind, first.Thread, first.Signal.Name, first.Signal.Actor, first.Message}, `["signal","alone","go","ann","\"unused\""]`)

	// The service tells of the first one again, when the server no longer knows it for a repeat.
	stream := must(w.js.Stream(t.Context(), "FG_REJECTED"))
	must(w.js.Publish(t.Context(), "fg.rejected.signal", must(stream.GetMsg(t.Context(), 1)).Data))
	twoSignals("served")
	s := w.serve()
	w.await("served", events.Done)
	w.settle(s)
	w.equal(w.rejected(2)[1].Thread, `"served"`)
	_, notices := w.notices()
	w.equal(len(notices), "2")
	for _, notice := range notices {
		w.holds(strings.Join(notice.Warnings, " "), `"go"`)
	}
}

func TestASignalOfARunThatIsReplacedIsTold(t *testing.T) {
	w := newWorld(t)
	w.deploy(chain("g", ask, goSignal))
	w.serve()
	w.call("run", `{"graph": "g", "thread": "t", "input": {}, "wait": true}`)
	w.call("signal", `{"thread": "t", "name": "go", "value": 7}`)
	w.call("run", `{"graph": "g", "thread": "t", "input": {}}`)
	w.equal(w.rejected(1)[0].Message, `"7"`)
}

func TestAServiceTellsOfItsOwnRunsAsTheLogDoesWithoutReadingThem(t *testing.T) {
	w := newWorld(t)
	g := w.deploy(chain("g", "", ""))
	s := w.serve()
	w.settle(s)
	scans := must(w.conn.SubscribeSync("$JS.API.DIRECT.GET.>"))
	w.ok(w.conn.Flush())
	must(s.engine.Run(t.Context(), ops.RunRequest{Graph: g, Thread: "t", Input: map[string]any{}, Wait: ops.UntilStopped}))
	w.settle(s)
	if reads, _, _ := scans.Pending(); reads > 0 {
		t.Errorf("the log was scanned %d times", reads)
	}
	_, foreseen := w.notices()

	w.stop(s)
	w.ok(w.js.DeleteStream(t.Context(), "FG_RUNS"))
	for _, partition := range w.client.Backend().Store.Partitions() {
		w.ok(partition.Remove(t.Context()))
	}
	w.settle(w.serve())
	_, read := w.notices()
	w.equal(len(read), "1")
	w.equal(foreseen, asJSON(read))
}
