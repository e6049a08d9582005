package ledger

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// storedLeaf is a leaf with its entry.
type storedLeaf struct {
	*Leaf
	entry streams.LedgerEntry
}

// leavesOf returns the leaves under a key, and where its topic ends. It passes over those that are damaged.
func leavesOf(ctx context.Context, store *streams.Store, key events.Key) (leaves []storedLeaf, end uint64, _ error) {
	end, err := store.LedgerEnd(ctx, string(key))
	if err != nil {
		return nil, 0, err
	}
	for entry, err := range store.ReadLedger(ctx, string(key), 0, end) {
		if err != nil {
			return nil, 0, err
		}
		leaf, err := ParseLeaf(entry)
		if err == nil {
			leaves = append(leaves, storedLeaf{leaf, entry})
		} else if !errors.Is(err, streams.ErrDamaged) {
			return nil, 0, err
		}
	}
	return leaves, end, nil
}

// RecordDeletion appends the last leaves of a thread that has a tombstone, and must precede the
// removal of its events. It does nothing in a store that was never sealed, or when it is repeated.
func RecordDeletion(ctx context.Context, store *streams.Store, reader *history.Reader, key events.Key) error {
	end, err := store.LedgerEnd(ctx, streams.AllTopics)
	if err != nil || end == 0 {
		return err
	}
	for {
		err := tryRecordDeletion(ctx, store, reader, key)
		if !errors.Is(err, streams.ErrConflict) {
			return err
		}
	}
}

func tryRecordDeletion(ctx context.Context, store *streams.Store, reader *history.Reader, key events.Key) error {
	stored, end, err := leavesOf(ctx, store, key)
	if err != nil {
		return err
	}
	var base sealed
	for _, leaf := range stored {
		base = base.after(leaf.Leaf)
	}
	leaves, _, err := readThread(ctx, reader, key, base)
	if err != nil || len(leaves) == 0 {
		return err
	}
	entries, err := encode(leaves...)
	if err != nil {
		return err
	}
	return store.AppendLedger(ctx, string(key), end, entries)
}

// Trail is what the ledger keeps of a deleted thread. Its events are gone, so nothing can check it.
type Trail struct {
	Thread string `json:"thread"`
	Graph  string `json:"graph,omitzero"`
	// Source says whose word it is.
	Source string `json:"source"`
	// Signed is false until a checkpoint follows its last leaf.
	Signed bool `json:"signed"`
	// Decisions are those of every thread that has had the ID, each followed by its deletion.
	Decisions []TrailEntry `json:"decisions"`
}

// TrailEntry is a decision. One that deletes has more.
type TrailEntry struct {
	Decision
	Reason     string `json:"reason,omitzero"`
	Erased     bool   `json:"erased,omitzero"`
	Incomplete bool   `json:"incomplete,omitzero"` // see [Deletion]
}

// TrailOf returns nil unless the thread's last leaf is of its deletion.
func TrailOf(ctx context.Context, store *streams.Store, thread string) (*Trail, error) {
	leaves, end, err := leavesOf(ctx, store, events.KeyOf(thread))
	if err != nil || len(leaves) == 0 || leaves[len(leaves)-1].Kind != KindDeletion {
		return nil, err
	}
	signed, err := store.LedgerEnd(ctx, topicCheckpoint)
	if err != nil {
		return nil, err
	}
	trail := &Trail{Thread: thread, Source: "the sealer's word", Signed: end < signed}
	for _, leaf := range leaves {
		trail.Graph = leaf.Graph
		for _, decision := range leaf.Decisions {
			trail.Decisions = append(trail.Decisions, TrailEntry{Decision: decision})
		}
		if d := leaf.Deletion; d != nil {
			trail.Decisions = append(trail.Decisions, TrailEntry{
				Decision: Decision{
					Index: -1, Step: -1, Kind: fold.DecidedDelete, Actor: d.Actor, Grade: d.Grade, Time: leaf.Time,
				},
				Reason: d.Reason, Erased: d.Erased, Incomplete: d.Incomplete,
			})
		}
	}
	return trail, nil
}
