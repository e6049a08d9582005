package views_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

func result(ticket string, n int) string {
	return fmt.Sprintf(`{"ticket": %q, "update": {"n": %d}}`, ticket, n)
}

func TestEventsSayWhyAWriteIsIgnored(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Remote, "t", `{}`)
	ticket := w.Ticket("t")
	w.Publish("t", "\xff\xfe", `[1]`, `{"update": {}}`, result("nonsense", 9), result(ticket+"7", 9),
		fmt.Sprintf(`{"ticket": %q, "update_ref": "nowhere"}`, ticket), result(ticket, 1), result(ticket,
			1), result(ticket, 2))
	before := []string{"barrier", "malformed", "malformed", "malformed", "unknown ticket", "unknown ticket",
		"unreadable update_ref"}
	w.WantStatuses("t", slices.Concat(before, []string{"pending", "duplicate", "duplicate"})...)

	wantJSON(t, w.Resume("t").Values, `{"n": 1}`)
	w.Publish("t", result(ticket, 3))
	var writes []string
	for _, e := range all(t, w.Events(t.Context(), views.EventQuery{Thread: "t"})) {
		if e.Write {
			writes = append(writes, logtest.StatusOf(e))
		}
	}
	wantJSON(t, writes, encoded(t, slices.Concat(before[1:], []string{"write", "duplicate", "duplicate", "late"})))
}

func TestAWriteIsDroppedWithItsSuperstep(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(`
name: pair
state: {n: {}}
nodes:
  ask: {script: 'interrupt("?")'}
  fast: {script: '{"n": 1}'}
edges: [{from: START, to: [ask, fast]}]
`, "t", `{}`)
	statuses := func() map[string]string {
		byNode := map[string]string{}
		for _, e := range all(t, w.Events(t.Context(), views.EventQuery{Thread: "t"})) {
			if e.Write {
				byNode[e.Node] = logtest.StatusOf(e)
			}
		}
		return byNode
	}
	wantJSON(t, statuses(), `{"ask": "write", "fast": "pending"}`)
	w.Update(`{"n": 5}`)
	wantJSON(t, statuses(), `{"ask": "write", "fast": "dropped with its superstep"}`)
}

func TestNoWriteOfAnOrdinaryRunIsIgnored(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Nested, "t", `{}`)
	w.Resume("t", true)
	must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: "t", Step: 1, To: "fork"}))(t)
	writes := 0
	for _, e := range all(t, w.Events(t.Context(), views.EventQuery{})) {
		if e.WriteStatus != (views.WriteStatus{}) || events.KeyOf(e.Thread) != e.Key ||
			e.Object()["thread"] != e.Thread {
			t.Fatalf("%s", encoded(t, e))
		}
		if e.Write {
			writes++
		}
	}
	if writes != 12 { // the subgraph's four and its owner's two, twice
		t.Fatalf("got %d writes", writes)
	}
}

func TestAnEventAsJSONTakesNoClaimOfAWorker(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Remote, "t", `{}`)
	ticket := w.Ticket("t")
	w.Publish("t", fmt.Sprintf(`{"ticket": %q, "update": {"n": 18446744073709551616}, "type": "barrier", "ignored": "no", "thread": "u", "node": "other"}`, ticket),
		"plain", "\xff", "")
	list := all(t, w.Events(t.Context(), views.EventQuery{Thread: "t"}))
	for i, want := range []string{
		`{"type": "write", "thread": "t", "node": "work", "pending": true, "ticket": "` + ticket + `", "update": {"n": 18446744073709551616}}`,
		`{"type": "write", "thread": "t", "ignored": "malformed", "text": "plain"}`,
		`{"type": "write", "thread": "t", "ignored": "malformed", "base64": "/w=="}`,
		`{"type": "write", "thread": "t", "ignored": "malformed", "text": ""}`,
	} {
		got := object(t, encoded(t, list[i+1]))
		if got["digest"] != string(events.DigestOf(list[i+1].Data)) || got["seq"] == nil || got["time"] == nil {
			t.Fatalf("got %v", got)
		}
		for _, key := range []string{"digest", "seq", "time", "why"} {
			delete(got, key)
		}
		wantJSON(t, got, want)
	}
}

func TestEventsOfThreadsThatDoNotExist(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Publish("never", result("x", 1))
	w.WantStatuses("never", "unknown thread")

	w.Run(logtest.Remote, "gone", `{}`)
	ticket := w.Ticket("gone")
	w.Delete("gone")
	w.Publish("gone", result(ticket, 1), "a secret")
	w.WantStatuses("gone", "delete")
	w.Run(logtest.Remote, "gone", `{}`)
	w.WantStatuses("gone", "delete", "barrier")

	for _, err := range w.Events(t.Context(), views.EventQuery{Thread: "unheard of"}) {
		if !errors.Is(err, history.ErrNoThread) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestEventsOfADamagedThreadStillShow(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Report("t")
	log := w.Stored("t")
	log[5].Data[0] = '<'
	w.Rebuild("t", log)
	w.WantStatuses("t", "barrier", "write", "write", "barrier", "pending", "malformed")
}

func TestFollowingGivesEachEventOnce(t *testing.T) {
	t.Parallel()
	for _, thread := range []string{"t", ""} {
		w := logtest.New(t)
		w.Report("t")
		ctx, cancel := context.WithCancel(t.Context())
		var seqs []uint64
		var last error
		for e, err := range w.Events(ctx, views.EventQuery{Thread: thread, Follow: true}) {
			if last = err; err != nil {
				break
			}
			switch seqs = append(seqs, e.Seq); len(seqs) {
			case 6:
				w.Report("t")
			case len(w.Stored("t")):
				cancel()
			}
		}
		cancel()
		var want []uint64
		for _, e := range w.Stored("t") {
			want = append(want, e.Seq)
		}
		if len(want) != 12 || !slices.Equal(seqs, want) || !errors.Is(last, context.Canceled) {
			t.Fatalf("got %v and %v, want %v", seqs, last, want)
		}
	}
}

func TestAWorkerCannotWriteAsASubgraphDoes(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Remote, "t", `{}`)
	w.Publish("t", fmt.Sprintf(`{"ticket": %q, "interrupts": []}`, w.Ticket("t")), result(w.Ticket("t"), 1))
	w.WantStatuses("t", "barrier", "malformed", "pending")
}
