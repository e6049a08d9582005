package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// parallelThreads is how many threads are read or folded at once.
const parallelThreads = 8

// round is what one seal has to append. One pass over the new records drafts the threads that have
// simply gone on. Any other is read alone, which is also the only way that a thread is refused.
type round struct {
	*Sealer
	end     streams.Offsets
	moved   []*movedThread
	left    map[events.Key]bool // for the next seal
	refused map[events.Key]Refusal
}

type movedThread struct {
	key   events.Key
	base  sealed // that its leaves follow
	draft *draft // from the pass; nil if it must be read alone
	ready bool   // it has its leaves or its refusal

	leaves  []*Leaf
	refusal *Refusal
}

func (s *Sealer) readRecords(ctx context.Context) (*round, error) {
	records, end, err := s.store.RecordsSince(ctx, s.position)
	if err != nil {
		return nil, err
	}
	r := &round{Sealer: s, end: end, left: map[events.Key]bool{}}
	byKey := map[events.Key]*movedThread{}
	add := func(key events.Key, d *draft) {
		if byKey[key] == nil {
			byKey[key] = &movedThread{key: key, base: s.threads[key], draft: d}
			r.moved = append(r.moved, byKey[key])
		}
	}
	for key := range s.pending {
		add(key, nil)
	}
	for e, err := range history.DecodeAhead(records) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return nil, err
		}
		if byKey[e.Key] == nil {
			add(e.Key, newDraft(s.threads[e.Key]))
		}
		byKey[e.Key].take(e)
	}
	if s.position == nil { // the pass has met every thread that is still there
		for key, thread := range s.threads {
			if thread.records > 0 {
				add(key, nil)
			}
		}
	}
	return r, r.leaveCopies(ctx)
}

func (t *movedThread) take(e *history.Decoded) {
	isTombstone := e.Record != nil && e.Record.IsTombstone()
	switch {
	case isTombstone && e.Record.ID == t.base.tombstone: // all before it was sealed with it
		t.draft = newDraft(t.base)
	case isTombstone || e.Staged || e.Imported != "":
		t.draft = nil
	case t.draft != nil:
		t.draft.take(e)
	}
}

// leaveCopies puts off the threads of a fork or an import that has not ended, since
// one that fails is removed with no tombstone.
func (r *round) leaveCopies(ctx context.Context) error {
	journals, err := r.store.Journals(ctx)
	r.moved = slices.DeleteFunc(r.moved, func(t *movedThread) bool {
		if slices.ContainsFunc(journals, func(j *streams.Journal) bool { return j.Lists(t.key) }) {
			r.left[t.key] = true
		}
		return r.left[t.key]
	})
	return err
}

// entries returns the leaves that the ledger lacks, as it was last read, and a heartbeat.
func (r *round) entries(ctx context.Context, began events.Time) ([]streams.LedgerEntry, error) {
	if err := r.draftAll(ctx); err != nil {
		return nil, err
	}
	var leaves []*Leaf
	r.refused = map[events.Key]Refusal{}
	for _, t := range r.moved {
		leaves = append(leaves, t.leaves...)
		if t.refusal != nil {
			r.refused[t.key], r.left[t.key] = *t.refusal, true
		}
	}
	entries, err := encode(append(leaves, &Leaf{Kind: KindHeartbeat, Time: began})...)
	if err != nil {
		return nil, err
	}
	changes, err := Changes(ctx, r.store)
	if err != nil {
		return nil, err
	}
	unmet := maps.Clone(r.changes)
	changes = slices.DeleteFunc(changes, func(change streams.LedgerEntry) bool {
		unmet[string(change.Data)]--
		return unmet[string(change.Data)] >= 0
	})
	return append(changes, entries...), nil
}

func (r *round) draftAll(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelThreads)
	for _, t := range r.moved {
		t.rebase(r.threads[t.key])
		if t.draft != nil && t.draft.check(t.key) != nil {
			t.draft = nil
		}
		if !t.ready {
			group.Go(func() error { return t.prepare(ctx, r.reader) })
		}
	}
	return group.Wait()
}

// rebase allows for the leaves that a deletion, another sealer or an earlier try has appended.
func (t *movedThread) rebase(now sealed) {
	if now == t.base {
		return
	}
	goal := t.base
	for _, leaf := range t.leaves {
		goal = goal.after(leaf)
	}
	*t = movedThread{key: t.key, base: now, ready: t.ready && t.refusal == nil && goal == now}
}

func (t *movedThread) prepare(ctx context.Context, reader *history.Reader) (err error) {
	live := t.draft
	if live == nil {
		t.leaves, live, err = readThread(ctx, reader, t.key, t.base)
		if err != nil {
			return err
		}
	}
	t.draft, t.ready = nil, true
	if cause := live.check(t.key); cause != nil {
		t.refusal = &Refusal{Thread: cmp.Or(t.base.thread, live.at.thread), Key: t.key, Cause: cause.Error()}
		return nil //nolint:nilerr // one refused thread does not stop the round
	}
	leaves, err := live.finish(ctx, reader)
	t.leaves = append(t.leaves, leaves...)
	return err
}
