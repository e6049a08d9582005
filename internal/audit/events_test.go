package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
)

func fateOf(e *Event) string {
	if e.Pending {
		return "pending"
	}
	return cmp.Or(string(e.Ignored), e.Type())
}

// wantFates checks a thread's events, both when it is read alone and among all.
func wantFates(t *testing.T, w *world, thread string, want ...string) {
	t.Helper()
	for _, query := range []EventQuery{{Thread: thread}, {}} {
		var got []string
		for _, e := range all(t, w.Events(t.Context(), query)) {
			if e.Key == events.KeyOf(thread) {
				got = append(got, fateOf(e))
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v\ngot  %q\nwant %q", query, got, want)
		}
	}
}

func result(ticket string, n int) string {
	return fmt.Sprintf(`{"ticket": %q, "update": {"n": %d}}`, ticket, n)
}

func TestEventsSayWhyAWriteIsIgnored(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(remote, "t", `{}`)
	ticket := w.ticket("t")
	w.publish("t", "\xff\xfe", `[1]`, `{"update": {}}`, result("nonsense", 9), result(ticket+"7", 9),
		fmt.Sprintf(`{"ticket": %q, "update_ref": "nowhere"}`, ticket), result(ticket, 1), result(ticket, 1), result(ticket, 2))
	before := []string{"barrier", "malformed", "malformed", "malformed", "unknown ticket", "unknown ticket", "unreadable update_ref"}
	wantFates(t, w, "t", slices.Concat(before, []string{"pending", "duplicate", "duplicate"})...)

	wantJSON(t, w.resume("t").Values, `{"n": 1}`)
	w.publish("t", result(ticket, 3))
	var writes []string
	for _, e := range all(t, w.Events(t.Context(), EventQuery{Thread: "t"})) {
		if e.Write {
			writes = append(writes, fateOf(e))
		}
	}
	wantJSON(t, writes, encoded(t, slices.Concat(before[1:], []string{"write", "duplicate", "duplicate", "late"})))
}

func TestAWriteIsDroppedWithItsSuperstep(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(`
name: pair
state: {n: {}}
nodes:
  ask: {script: 'interrupt("?")'}
  fast: {script: '{"n": 1}'}
edges: [{from: START, to: [ask, fast]}]
`, "t", `{}`)
	fates := func() map[string]string {
		byNode := map[string]string{}
		for _, e := range all(t, w.Events(t.Context(), EventQuery{Thread: "t"})) {
			if e.Write {
				byNode[e.Node] = fateOf(e)
			}
		}
		return byNode
	}
	wantJSON(t, fates(), `{"ask": "write", "fast": "pending"}`)
	w.update(`{"n": 5}`)
	wantJSON(t, fates(), `{"ask": "write", "fast": "dropped with its superstep"}`)
}

func TestNoWriteOfAnOrdinaryRunIsIgnored(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(nested, "t", `{}`)
	w.resume("t", true)
	must(w.stack.Fork(t.Context(), alice, "t", 1, "fork"))(t)
	writes := 0
	for _, e := range all(t, w.Events(t.Context(), EventQuery{})) {
		if e.Fate != (Fate{}) || events.KeyOf(e.Thread) != e.Key || e.Object()["thread"] != e.Thread {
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
	w := newWorld(t)
	w.run(remote, "t", `{}`)
	ticket := w.ticket("t")
	w.publish("t", fmt.Sprintf(`{"ticket": %q, "update": {"n": 18446744073709551616}, "type": "barrier", "ignored": "no", "thread": "u", "node": "other"}`, ticket),
		"plain", "\xff", "")
	list := all(t, w.Events(t.Context(), EventQuery{Thread: "t"}))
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
	w := newWorld(t)
	w.publish("never", result("x", 1))
	wantFates(t, w, "never", "unknown thread")

	w.run(remote, "gone", `{}`)
	ticket := w.ticket("gone")
	w.delete("gone")
	w.publish("gone", result(ticket, 1), "a secret")
	wantFates(t, w, "gone", "delete")
	w.run(remote, "gone", `{}`)
	wantFates(t, w, "gone", "delete", "barrier")

	for _, err := range w.Events(t.Context(), EventQuery{Thread: "unheard of"}) {
		if !errors.Is(err, history.ErrNoThread) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestEventsOfADamagedThreadStillShow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.report("t")
	w.rebuild("t", edit(5, "{", "<")(w.stored("t")))
	wantFates(t, w, "t", "barrier", "write", "write", "barrier", "pending", "malformed")
}

func TestFollowingGivesEachEventOnce(t *testing.T) {
	t.Parallel()
	for _, thread := range []string{"t", ""} {
		w := newWorld(t)
		w.report("t")
		ctx, cancel := context.WithCancel(t.Context())
		var seqs []uint64
		var last error
		for e, err := range w.Events(ctx, EventQuery{Thread: thread, Follow: true}) {
			if last = err; err != nil {
				break
			}
			switch seqs = append(seqs, e.Seq); len(seqs) {
			case 6:
				w.report("t")
			case len(w.stored("t")):
				cancel()
			}
		}
		cancel()
		var want []uint64
		for _, e := range w.stored("t") {
			want = append(want, e.Seq)
		}
		if len(want) != 12 || !slices.Equal(seqs, want) || !errors.Is(last, context.Canceled) {
			t.Fatalf("got %v and %v, want %v", seqs, last, want)
		}
	}
}
