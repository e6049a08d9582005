package views_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

func TestThreadsFilter(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	done := w.Report("done")
	w.Run(logtest.Nested, "owner", `{}`)
	w.Report("gone")
	w.Delete("gone")
	for filter, want := range map[*views.Filter]string{
		{}:                                   "approval of owner, nested, report",
		{TopLevel: true}:                     "nested, report",
		{Graph: "report"}:                    "report",
		{Status: events.Interrupted}:         "approval of owner, nested",
		{Status: events.Deleted}:             "report",
		{Idle: time.Hour}:                    "",
		{Status: events.Done, Graph: "none"}: "",
		{Threads: []string{"done", "gone", "never", "done"}}: "report",
	} {
		var got []string
		for _, s := range all(t, w.Threads(t.Context(), *filter)) {
			got = append(got, strings.TrimSuffix(s.Graph+" of "+s.Owner, " of "))
			if s.Thread == "done" && (s.Head != done.Head || s.Step != 2) || s.Thread == "owner" &&
				len(s.Waiting) != 1 {
				t.Errorf("got %+v", s)
			}
		}
		if slices.Sort(got); strings.Join(got, ", ") != want {
			t.Errorf("%+v: got %q, want %q", filter, got, want)
		}
	}
	natstest.Eventually(t, "the threads to be idle",
		func() bool { return len(all(t, w.Threads(t.Context(), views.Filter{Idle: time.Millisecond}))) == 3 })
	wantError(t, views.Filter{Status: "asleep"}.Check(), "asleep", "interrupted")
}

func TestThreadsGoOnPastADamagedHead(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Report("sound")
	w.Rebuild("copy", w.Stored("sound"))
	w.Rebuild("junk", []events.Event{{Data: []byte("junk")}})
	listed, damaged := 0, 0
	for _, err := range w.Threads(t.Context(), views.Filter{}) {
		if errors.Is(err, streams.ErrDamaged) {
			damaged++
			continue
		}
		check(t, err)
		listed++
	}
	if listed != 1 || damaged != 2 {
		t.Fatalf("%d listed, %d damaged", listed, damaged)
	}
}

func TestHistorySaysWhoAnsweredWhat(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	asked := w.Run(logtest.Approval, "t", `{}`).Interrupts[0]
	w.Resume("t", "yes")
	last := all(t, w.History(t.Context(), "t"))[1]
	last.Answers[0].Time = 0
	wantJSON(t, last.Answers, `[{"interrupt": "`+asked.ID+`", "node": "approve", "question": {"question": "Pay?"}, "value": "yes",
		"actor": "bob","grade":"claimed", "reason": "checked", "time": "1970-01-01T00:00:00.000Z"}]`)
	wantJSON(t, last.Values, `{"notes": ["fine"], "verdict": "yes"}`)

	var told []string
	for _, m := range all(t, w.Records(t.Context(), "t")) {
		for _, attempt := range m.Ended {
			if attempt.Failure != nil {
				told = append(told, attempt.Node.Name+" fails")
			}
		}
		for _, ask := range m.Asked {
			told = append(told, ask.Node+" asks")
		}
	}
	slices.Sort(told)
	wantJSON(t, told, `["approve asks", "flaky fails"]`)
}

func TestStepsAreHistoryWithoutValues(t *testing.T) {
	t.Parallel()
	w := logtest.NewBusy(t)
	w.Run(logtest.Nested, "open", `{}`)
	children := 0
	for _, s := range w.Heads() {
		var want []views.StepInfo
		for _, c := range all(t, w.History(t.Context(), s.Thread)) {
			want = append(want, c.StepInfo)
			alone := must(w.Engine.Checkpoint(t.Context(), ops.StepRequest{Thread: s.Thread, Step: c.Step}))(t)
			wantJSON(t, views.CheckpointOf(alone).Values, encoded(t, c.Values))
			for _, child := range c.Children {
				if children++; must(w.Reader().Header(t.Context(), child))(t).Owner != s.Thread {
					t.Errorf("%q is not of %q", child, s.Thread)
				}
			}
		}
		wantJSON(t, all(t, w.Steps(t.Context(), s.Thread)), encoded(t, want))
	}
	if children != 3 {
		t.Fatalf("want the children of nested, fork and open, got %d", children)
	}
}

func TestStepAt(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Report("t")
	steps := all(t, w.Steps(t.Context(), "t"))
	natstest.Eventually(t, "the clock to move", func() bool { return events.TimeOf(time.Now()) > steps[2].Time })
	w.Update(`{"summary": "later"}`)
	for at, want := range map[events.Time]int{steps[2].Time: 2, events.TimeOf(time.Now()): 3} {
		if got := must(w.StepAt(t.Context(), "t", at))(t); got != want {
			t.Errorf("at %v: step %d, want %d", at, got, want)
		}
	}
	_, err := w.StepAt(t.Context(), "t", steps[0].Time-1)
	wantError(t, err, "no checkpoint at", steps[0].Time.String())
}

func TestAStepsChangesAreWhatItWrote(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Ledger, "t", `{"plain": {"a": 1, "b": 1}, "list": [1], "set": [1], "best": 5, "keys": {"a": 1}}`)
	w.Update(`{"plain": {"a": 1, "b": 2}, "list": [2], "set": [1], "best": 3, "total": 4, "keys": {"b": 2}}`)
	w.Update(`{"list": {"__overwrite__": [2]}}`)
	w.Rewind("t", 2)
	var got []string
	for _, m := range all(t, w.Records(t.Context(), "t"))[1:] {
		for _, c := range views.Changes(m.Effects) {
			got = append(got,
				fmt.Sprint(m.Step.Step, " ", c.Path, " ", c.Op, " ", encoded(t, c.From), " ", encoded(t, c.To)))
		}
	}
	wantJSON(t, got, `["2 keys merged null {\"b\":2}", "2 list appended null [2]", "2 plain.b changed 1 2", "2 total changed 0 4",
		"3 list[0] dropped [1] null", "4 list[0] inserted null [1]"]`)
}

func TestCompareStates(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{`{"a": [1, {"b": 2}]}`, `{"a": [1, {"b": 2}]}`, ""},
		{`{"a": 1}`, `{"b": null}`, "a removed, b added"},
		{`{"a": 1}`, `{"a": 1.0}`, "a changed"},
		{`{"a": [1, 1]}`, `{"a": [1, 1, 1]}`, "a appended"},
		{`{"a": [1, 2, 3]}`, `{"a": [1, 9, 8, 3]}`, "a[1] dropped, a[1] inserted"},
		{`{"a": [{"x y": 1}, 2]}`, `{"a": [{"x y": 2}, 2]}`, `a[0]["x y"] changed`},
		{`{"a": []}`, `{"a": {}}`, "a changed"},
	} {
		var got []string
		for _, change := range views.Compare(events.Object(object(t, c[0])), events.Object(object(t, c[1]))) {
			got = append(got, change.Path+" "+string(change.Op))
		}
		if strings.Join(got, ", ") != c[2] {
			t.Errorf("%s to %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestSnapshotsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	ctx, key, store := t.Context(), events.KeyOf("t"), w.Store
	for _, thread := range []string{"t", "other"} {
		must(w.Engine.Run(ctx, ops.RunRequest{Graph: parse(t, logtest.Counting(1000)), Thread: thread,
			Input: object(t, `{"n": `+fmt.Sprint(len(thread))+`}`), Wait: ops.UntilStopped}))(t)
		natstest.Eventually(t, "a snapshot",
			func() bool { return must(store.Snapshot(ctx, events.KeyOf(thread)))(t) != nil })
	}
	answers := func() string {
		past := must(w.Engine.Checkpoint(ctx, ops.StepRequest{Thread: "t", Step: 998}))(t)
		return encoded(t, []any{logtest.Result(t, w.Store, "t"), views.CheckpointOf(past),
			must(w.Diff(ctx, views.Point{Thread: "t", Step: 40},
				views.Point{Thread: "t", Step: 999}))(t), w.Verify(audit.VerifyRequest{Thread: "t"})})
	}
	want, sound := answers(), must(store.Snapshot(ctx, key))(t)
	wantMentions(t, want, `"values":{"n":1000}`, `"ok":true`)
	spoiled := [][]byte{[]byte("junk"), sound[:len(sound)/2], must(store.Snapshot(ctx, events.KeyOf("other")))(t)}
	for at := range sound {
		if c := sound[at]; c >= '0' && c <= '8' && at > 0 && sound[at-1] == ':' {
			spoiled = append(spoiled, slices.Concat(sound[:at], []byte{c + 1}, sound[at+1:]))
		}
	}
	if testing.Short() {
		spoiled = spoiled[:5]
	}
	for _, snapshot := range spoiled {
		check(t, store.PutSnapshot(ctx, key, must(store.Head(ctx, key))(t).Seq, snapshot))
		if got := answers(); got != want {
			t.Fatalf("with the snapshot %s\ngot  %s\nwant %s", snapshot, got, want)
		}
	}
	w.Purge("FG_SNAPSHOTS", "")
	wantJSON(t, answers(), encoded(t, want))
}
