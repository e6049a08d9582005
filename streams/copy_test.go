package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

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

// pausedCopy calls midway after all of history has been offered, and before the last record.
func pausedCopy(t *testing.T, s *streams.Store, key events.Key, midway func()) (uint64, error) {
	return s.Copy(t.Context(), key, 0, func(yield func(events.Event, error) bool) {
		source(history(), nil)(yield)
		midway()
		source([]string{"r fork", "w trailing"}, nil)(yield)
	})
}

func testCopy(t *testing.T, s *streams.Store, key events.Key) {
	seq, err := pausedCopy(t, s, key, func() {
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
	torn, blobs := errors.New("torn file"), held(t, s, "FG_DATA")
	_, err := s.Copy(t.Context(), key, 0, source(history(), torn))
	wantError(t, err, torn)
	if slices.Contains(keysOf(t, s), key) {
		t.Error("a failed copy left events")
	}

	tombstone := commit(t, s, key, 0, "r tombstone")
	_, err = s.Copy(t.Context(), key, tombstone, source(slices.Concat(numbered(large("r")[:900_000], 12), []string{large("w")}), torn))
	wantError(t, err, torn)
	same(t, read(t, s, key, streams.Query{}), "r tombstone")
	same(t, []int{held(t, s, "FG_DATA")}, blobs)
}

func testDiscardedCopy(t *testing.T, s *streams.Store, key events.Key) {
	_, err := pausedCopy(t, s, key, func() {
		staged := must(s.Head(t.Context(), key))
		must(s.Copy(t.Context(), key, staged.Seq, source([]string{"r rival"}, nil)))
		wantError(t, s.Discard(t.Context(), key, staged.Seq), streams.ErrConflict)
	})
	wantError(t, err, streams.ErrConflict)
	same(t, read(t, s, key, streams.Query{}), "r rival")
}
