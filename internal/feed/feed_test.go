package feed_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// projection is a line for each record of each thread that exists.
type projection struct {
	t       *testing.T
	threads map[string][]string
	deleted []string
	damaged []string
}

func newProjection(t *testing.T) *projection {
	return &projection{t: t, threads: map[string][]string{}}
}

func describe(t *testing.T, e fold.Effects) string {
	line := fmt.Sprintf("%d %.8s runs=%d ended=%d", e.Record.Index, e.Digest, len(e.Runs), len(e.Ended))
	for _, attempt := range e.Ended {
		line += fmt.Sprint(" ", attempt.Outcome, " ", attempt.Ended)
	}
	if e.Checkpoint != nil {
		line += logtest.Encoded(t, e.Checkpoint.Whole().Values)
	}
	return line
}

func (p *projection) take(e *feed.Entry) {
	switch {
	case e.Err != nil:
		p.damaged = append(p.damaged, e.ID)
	case e.Deleted():
		delete(p.threads, e.ID)
		p.deleted = append(p.deleted, e.ID)
	default:
		p.threads[e.ID] = append(p.threads[e.ID], describe(p.t, e.Effects))
	}
}

func (p *projection) catchUp(f *feed.Feed) {
	p.t.Helper()
	for e, err := range f.CatchUp(p.t.Context()) {
		logtest.Check(p.t, err)
		p.take(e)
	}
}

// catchUpWithRestarts opens a new feed after each entry.
func (p *projection) catchUpWithRestarts(w *logtest.World, cursor feed.Cursor) {
	p.t.Helper()
	for more := true; more; {
		f := open(p.t, w, cursor)
		more = false
		for e, err := range f.CatchUp(p.t.Context()) {
			logtest.Check(p.t, err)
			p.take(e)
			cursor, more = f.Cursor(), true
			break
		}
	}
}

func (p *projection) wantFreshFold(w *logtest.World) {
	p.t.Helper()
	want := map[string][]string{}
	for head, err := range w.Store.Heads(p.t.Context()) {
		logtest.Check(p.t, err)
		header := logtest.Must(events.ParseHeader(head.Data))(p.t)
		if header.IsTombstone() {
			continue
		}
		for e, err := range w.Reader().Records(p.t.Context(), header.Thread) {
			logtest.Check(p.t, err)
			want[header.Thread] = append(want[header.Thread], describe(p.t, e.Effects))
		}
	}
	if diff := cmp.Diff(want, p.threads); diff != "" || len(p.damaged) > 0 {
		p.t.Fatalf("damaged: %q; the feed differs from a fresh fold:\n%s", p.damaged, diff)
	}
}

func open(t *testing.T, w *logtest.World, cursor feed.Cursor) *feed.Feed {
	t.Helper()
	return logtest.Must(feed.Open(w.Store, cursor))(t)
}

func mix(t *testing.T, w *logtest.World) {
	w.Report("plain")
	w.Run(logtest.Nested, "nested", `{"verdict": "none yet"}`)
	w.Run(logtest.Approval, "asks", `{}`)
	w.Run(logtest.Counting(40), "long", `{}`)
	w.Rewind("plain", 1)
	w.Resume("nested", true)
	w.Resume("plain")
	w.Resume("asks", false)
	logtest.Must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: "nested", Step: 1, To: "fork"}))(t)
	w.Report("reused")
	w.Delete("reused")
	w.Report("reused")
	w.Publish("plain", "\xff not JSON")
}

func TestFeedEqualsAFreshFoldFromAnyCursor(t *testing.T) {
	for name, config := range map[string]func(*testing.T) streams.Config{
		"one stream": func(t *testing.T) streams.Config { return streams.Config{Dir: t.TempDir(), LazySync: true} },
		"three servers": func(t *testing.T) streams.Config {
			return streams.Config{URL: natstest.NewCluster(t).URL(), Replicas: 3, Streams: 2}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := logtest.Open(t, config(t))
			mix(t, w)

			whole := newProjection(t)
			whole.catchUp(open(t, w, ""))
			whole.wantFreshFold(w)

			forgetful, f := newProjection(t), open(t, w, "")
			f.KeepOneFold()
			forgetful.catchUp(f)
			forgetful.wantFreshFold(w)

			restarted := newProjection(t)
			restarted.catchUpWithRestarts(w, "")
			restarted.wantFreshFold(w)
		})
	}
}

func TestAReaderThatWasAwayLearnsOfDeletions(t *testing.T) {
	w := logtest.New(t)
	w.Report("reused")
	w.Report("gone")
	p, f := newProjection(t), open(t, w, "")
	p.catchUp(f)

	w.Delete("gone") // with the event that the cursor names
	for range 2 {
		w.Delete("reused")
		w.Run(logtest.Approval, "reused", `{}`)
	}
	p.catchUp(open(t, w, f.Cursor()))
	p.wantFreshFold(w)
	logtest.WantJSON(t, p.deleted, `["gone", "reused"]`)
}

func TestFollowingWhileThreadsAreMadeForkedAndDeleted(t *testing.T) {
	w := logtest.New(t)
	report := logtest.Parse(t, logtest.Report)
	input := logtest.Object(t, `{"topics": ["a", "b", "c"]}`)
	churn := func(ctx context.Context, id string) error {
		run := ops.RunRequest{Caller: logtest.Alice, Graph: report, Thread: id, Input: input, Wait: ops.UntilStopped}
		for round := range 6 {
			_, runErr := w.Engine.Run(ctx, run)
			_, forkErr := w.Engine.Fork(ctx, ops.ForkRequest{Thread: id, Step: 1, To: fmt.Sprint(id, "-", round)})
			_, deleteErr := w.Engine.Delete(ctx, ops.DeleteRequest{Caller: logtest.Alice, Thread: id, Erase: id == "a"})
			if err := errors.Join(runErr, forkErr, deleteErr); err != nil {
				return err
			}
		}
		return nil
	}
	group, busy := errgroup.WithContext(t.Context())
	for _, id := range []string{"a", "b", "c"} {
		group.Go(func() error { return churn(t.Context(), id) })
	}
	go func() { _ = group.Wait() }() // which ends busy

	p, f := newProjection(t), open(t, w, "")
	f.KeepOneFold()
	for busy.Err() == nil {
		p.catchUp(f)
	}
	logtest.Check(t, group.Wait())
	p.catchUp(f)
	p.wantFreshFold(w)
}

func TestADamagedThreadDoesNotStopTheOthers(t *testing.T) {
	w := logtest.New(t)
	w.Report("damaged")
	w.Rebuild("damaged", slices.Delete(w.Stored("damaged"), 1, 2))
	w.Report("sound")
	p, f := newProjection(t), open(t, w, "")
	p.catchUp(f)
	logtest.WantJSON(t, p.damaged, `["damaged", "damaged"]`)

	w.Delete("damaged")
	w.Report("damaged")
	p.damaged = nil
	p.catchUp(f)
	p.wantFreshFold(w)
}

func replay(log []events.Event) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for _, event := range log {
			if !yield(event, nil) {
				return
			}
		}
	}
}

func TestACopyIsHeldBackUntilItIsWhole(t *testing.T) {
	source := logtest.New(t)
	source.Report("first")
	source.Report("root")
	for _, finishes := range []bool{true, false} {
		w := logtest.New(t)
		w.Report("stores the definition")
		p, f := newProjection(t), open(t, w, "")
		reads := 0
		root := func(yield func(events.Event, error) bool) {
			if reads++; reads == 2 { // the first only measures
				p.catchUp(f)
				if !finishes {
					yield(events.Event{}, errors.New("cut short"))
					return
				}
			}
			replay(source.Stored("root"))(yield)
		}
		err := w.Store.CopyFamily(t.Context(), events.KeyOf("root"), func() ([]streams.ThreadCopy, error) {
			first := streams.ThreadCopy{Thread: "first", Events: replay(source.Stored("first"))}
			return []streams.ThreadCopy{first, {Thread: "root", Events: root}}, nil
		})
		if (err == nil) != finishes || len(p.threads) > 1 {
			t.Fatalf("the copy ended with %v, and meanwhile the feed gave %v", err, p.threads)
		}
		p.catchUpWithRestarts(w, f.Cursor())
		p.wantFreshFold(w)
	}
}

func TestACursorOfAnotherLogIsRefused(t *testing.T) {
	dir, backup := t.TempDir(), t.TempDir()
	w := logtest.Open(t, streams.Config{Dir: dir, LazySync: true})
	w.Report("kept")
	f := open(t, w, "")
	newProjection(t).catchUp(f)
	before := f.Cursor()
	logtest.Check(t, w.Engine.Close())
	logtest.Check(t, os.CopyFS(backup, os.DirFS(dir)))

	w = logtest.Open(t, streams.Config{Dir: dir, LazySync: true})
	w.Report("lost")
	f = open(t, w, before)
	newProjection(t).catchUp(f)
	lost := f.Cursor()
	restored := logtest.Open(t, streams.Config{Dir: backup, LazySync: true})
	wantForeign(t, restored, lost, "beyond the end")
	restored.Report("other")
	wantForeign(t, restored, lost, "at another event")
	restored.Report("later")
	newProjection(t).catchUp(open(t, restored, before))

	other := logtest.New(t)
	other.Report("a")
	other.Report("b")
	other.Delete("b")
	wantForeign(t, other, lost, "at a deleted event")
	other.Delete("a")
	wantForeign(t, other, lost, "when all events up to it are deleted")
	wider := logtest.Open(t, streams.Config{Dir: t.TempDir(), LazySync: true, Streams: 2})
	wantForeign(t, wider, lost, "by more streams")
}

func TestTextThatIsNoCursor(t *testing.T) {
	for _, text := range []feed.Cursor{"7", "x-1", "1-2_", " 1-2", "1-2_zz.3", "1--"} {
		if _, err := feed.Open(nil, text); !errors.Is(err, refusal.ErrWrongCall) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestARepairMakesEarlierCursorsForeign(t *testing.T) {
	config := streams.Config{Dir: t.TempDir(), LazySync: true}
	w := logtest.Open(t, config)
	w.Run(logtest.Report, "damaged", `{"topics": ["needle"]}`)
	w.Report("sound")
	before := open(t, w, "")
	newProjection(t).catchUp(before)
	logtest.Check(t, w.Engine.Close())
	for _, path := range natstest.FilesHolding(t, config.Dir, "ok:needle") {
		damaged := bytes.ReplaceAll(logtest.Must(os.ReadFile(path))(t), []byte("ok:needle"), []byte("OK:NEEDLE"))
		logtest.Check(t, os.WriteFile(path, damaged, 0o600))
	}
	logtest.Must(streams.Repair(config))(t)

	w = logtest.Open(t, config)
	wantForeign(t, w, before.Cursor(), "after a repair")
	after := open(t, w, "")
	newProjection(t).catchUp(after)
	newProjection(t).catchUp(open(t, w, after.Cursor()))
}

func TestARestoredStoreHasTheSameEntriesAndOtherCursors(t *testing.T) {
	w := logtest.NewBusy(t)
	original, f := newProjection(t), open(t, w, "")
	original.catchUp(f)
	backup := ops.BackupRequest{Dir: filepath.Join(t.TempDir(), "backup")}
	logtest.Must(w.Engine.Backup(t.Context(), backup))(t)
	config := streams.Config{Dir: t.TempDir(), LazySync: true}
	logtest.Must(ops.Restore(t.Context(), config, backup))(t)

	restored := logtest.Open(t, config)
	original.wantFreshFold(restored)
	again := newProjection(t)
	again.catchUp(open(t, restored, ""))
	again.wantFreshFold(restored)
	wantForeign(t, restored, f.Cursor(), "after a restore")
}

func wantForeign(t *testing.T, w *logtest.World, cursor feed.Cursor, when string) {
	t.Helper()
	for _, err := range open(t, w, cursor).CatchUp(t.Context()) {
		if errors.Is(err, feed.ErrForeignCursor) {
			return
		}
	}
	t.Fatalf("the cursor was taken %s", when)
}
