package sim

import (
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// checkAtRest looks at the store once everything has ended.
func (m *monitor) checkAtRest() {
	reader := history.NewReader(atRest{connection{&process{w: m.w}}})
	for _, g := range m.w.program.graphs {
		reader.Know(g)
	}
	for _, t := range m.threads {
		switch {
		case t.exists():
			t.checkLoad(reader)
			t.checkOwner()
		case t.last != nil:
			t.checkPurged()
		}
	}
}

// checkLoad loads the thread as a new process would, by its snapshot and hints.
func (t *thread) checkLoad(reader *history.Reader) {
	loaded, err := reader.Load(context.Background(), t.key)
	if err != nil {
		t.violate(checkKept, "it cannot be loaded: %v", err)
	} else if got, want := describe(loaded.Result(0)), describe(t.told[t.head]); got != want {
		t.violate(checkReplay, "it loads as\n%s\nand the replay gives\n%s", got, want)
	}
}

// checkOwner finds a subgraph that has outlived the thread that started it.
func (t *thread) checkOwner() {
	if t.last.Owner == "" || t.forked {
		return
	}
	if owner := t.m.thread(events.KeyOf(t.last.Owner)); !owner.exists() || !owner.opened[t.ownerEpoch] {
		t.violate(checkDeleted, "the subgraph %q is left of a deleted thread", t.last.Thread)
	}
}

func (t *thread) checkPurged() {
	s := t.m.w.store
	if s.head(t.key).staged {
		return // a fork onto its ID was given up, and waits for the next use of that ID
	}
	if left := len(s.threads[t.key]) - 1; left > 0 {
		t.violate(checkDeleted, "%d events are left beside its tombstone", left)
	}
	if s.snapshots[t.key] != nil {
		t.violate(checkDeleted, "its snapshot is left")
	}
}

// atRest reads the store on the scheduler's own goroutine.
type atRest struct{ connection }

func (r atRest) Head(_ context.Context, key events.Key) (streams.Entry, error) {
	m := r.w.store.head(key)
	return streams.Entry{Event: m.Event, Key: key, Staged: m.staged}, nil
}

func (r atRest) Read(_ context.Context, key events.Key, q streams.Query) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for _, event := range r.w.store.read(key, q) {
			if !yield(event, nil) {
				return
			}
		}
	}
}

func (r atRest) Snapshot(_ context.Context, key events.Key) ([]byte, error) {
	return r.w.store.snapshot(key), nil
}
