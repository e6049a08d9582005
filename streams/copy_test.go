package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// history spans several batches, one of them of writes alone.
func history() []string {
	texts := append([]string{"r start", large("w")}, numbered("w fan ", 2100)...)
	for step := range 300 {
		texts = append(texts, fmt.Sprint("w", step), fmt.Sprint("r", step))
	}
	return texts
}

// heavyHistory has few events, each of which is slow to erase, and more bytes than one batch.
func heavyHistory() []string {
	return append([]string{large("w")}, numbered(large("r")[:900_000], 12)...)
}

// pausedCopy calls midway after all of texts have been offered, and before the last record.
func pausedCopy(t *testing.T, s *streams.Store, key events.Key, texts []string, midway func()) (uint64, error) {
	return s.Copy(t.Context(), key, 0, func(yield func(events.Event, error) bool) {
		source(texts, nil)(yield)
		midway()
		source([]string{"r fork", "w trailing"}, nil)(yield)
	})
}

func testCopy(t *testing.T, s *streams.Store, key events.Key) {
	seq, err := pausedCopy(t, s, key, history(), func() {
		listed := slices.ContainsFunc(collect(t, s.Heads(t.Context())), func(e streams.Entry) bool { return e.Key == key })
		if !must(s.Head(t.Context(), key)).Staged || listed {
			t.Error("an unfinished copy is visible")
		}
		same(t, read(t, s, key, streams.Query{}))
		same(t, read(t, s, key, streams.Query{Want: streams.Writes}))
	})
	check(t, err)
	same(t, read(t, s, key, streams.Query{}), append(history(), "r fork", "w trailing")...)
	commit(t, s, key, seq, "r next", "w next")
	same(t, read(t, s, key, streams.Query{Want: streams.Named}), append(history(), "r fork", "w trailing", "w next", "r next")...)

	_, err = s.Copy(t.Context(), key, seq, source([]string{"r"}, nil))
	wantError(t, err, streams.ErrConflict)
}

func testFailedCopy(t *testing.T, s *streams.Store, key events.Key) {
	ctx, torn := t.Context(), errors.New("torn file")
	root, child := string(key)+" root", string(key)+" child"
	tombstone := commit(t, s, events.KeyOf(root), 0, "r tombstone")
	var end error // the second reading, which is the copy, fails
	failing := func(yield func(events.Event, error) bool) {
		source(heavyHistory(), end)(yield)
		end = torn
	}
	journal := must(s.BeginCopy(ctx, events.KeyOf(root), "runner"))
	_, err := s.BeginCopy(ctx, events.KeyOf(root), "rival")
	wantError(t, err, streams.ErrConflict)
	wantError(t, journal.Copy(ctx, []streams.ThreadCopy{
		{Thread: child, Events: source([]string{"r first", large("w"), "r last"}, nil)},
		{Thread: root, Expect: tombstone, Events: failing},
	}), torn)
	if !must(s.Head(ctx, events.KeyOf(root))).Staged || !slices.Contains(keysOf(t, s), events.KeyOf(child)) {
		t.Fatal("the copy has left nothing to remove")
	}

	// Another process ends it, from what is stored.
	for _, found := range must(s.Journals(ctx)) {
		if found.Root == events.KeyOf(root) && (found.Runner != "runner" || must(found.End(ctx))) {
			t.Errorf("the copy by %q counts as whole", found.Runner)
		}
	}
	same(t, read(t, s, events.KeyOf(root), streams.Query{}), "r tombstone")
	if slices.Contains(keysOf(t, s), events.KeyOf(child)) {
		t.Error("a failed copy left its subgraph")
	}
	data := must(s.JetStream().Stream(ctx, "FG_DATA"))
	for subject := range must(data.Info(ctx, jetstream.WithSubjectFilter("fg.large.>"))).State.Subjects {
		if strings.Contains(subject, string(events.KeyOf(root))) || strings.Contains(subject, string(events.KeyOf(child))) {
			t.Errorf("%s is left", subject)
		}
	}
}

func testDiscardedCopy(t *testing.T, s *streams.Store, key events.Key) {
	_, err := pausedCopy(t, s, key, heavyHistory(), func() {
		staged := must(s.Head(t.Context(), key))
		must(s.Copy(t.Context(), key, staged.Seq, source([]string{"r rival"}, nil)))
		wantError(t, s.Discard(t.Context(), key, staged.Seq), streams.ErrConflict)
	})
	wantError(t, err, streams.ErrConflict)
	same(t, read(t, s, key, streams.Query{}), "r rival")
}
