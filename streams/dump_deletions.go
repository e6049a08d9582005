package streams

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// deletionPatience is how long a dump waits for one deletion to remove its thread's events.
const deletionPatience = 2 * time.Minute

// deletions are those that overlap a dump, which may thus have any part of their threads.
type deletions struct {
	seed       maphash.Seed
	emitted    map[uint64]struct{} // hashes of the keys that have an event in the dump
	tombstones map[events.Key]tombstoneItem
}

type tombstoneItem struct {
	Item
	id, thread string
}

func newDeletions() deletions {
	return deletions{
		seed: maphash.MakeSeed(), emitted: map[uint64]struct{}{}, tombstones: map[events.Key]tombstoneItem{},
	}
}

func asTombstone(item Item) (_ tombstoneItem, ok bool) {
	if item.Type != ItemRecord || item.Staged || !bytes.Contains(item.Data, []byte(`"delete"`)) {
		return tombstoneItem{}, false
	}
	header, err := events.ParseHeader(item.Data)
	if err != nil || !header.IsTombstone() {
		return tombstoneItem{}, false
	}
	return tombstoneItem{item, header.ID, header.Thread}, true
}

// noteEvent takes the events up to the cut. A deletion that had finished has left none before its tombstone.
func (all deletions) noteEvent(item Item) {
	hash := maphash.String(all.seed, item.Name)
	if _, follows := all.emitted[hash]; !follows {
		all.emitted[hash] = struct{}{}
	} else if tombstone, ok := asTombstone(item); ok {
		all.tombstones[events.Key(item.Name)] = tombstone
	}
}

// hasOwnerOf reports whether a thread is a subgraph, at any depth, of one that is deleted.
func (all deletions) hasOwnerOf(thread string) bool {
	for end := strings.LastIndexByte(thread, '/'); end >= 0; end = strings.LastIndexByte(thread[:end], '/') {
		if _, deleted := all.tombstones[events.KeyOf(thread[:end])]; deleted {
			return true
		}
	}
	return false
}

// emitDeletions makes each deletion that overlaps the dump a whole one: the thread and its
// subgraphs have only their tombstones, and the ledger has their last leaves.
func (d *dumping) emitDeletions(ctx context.Context) error {
	// A leaf follows its tombstone, so the deletions that the ledger has by now are all found below.
	allFound, err := d.LedgerEnd(ctx, AllTopics)
	if err != nil {
		return err
	}
	reached := slices.Clone(d.cut.events)
	if err := d.findTombstones(ctx, reached, func(string) bool { return true }); err != nil {
		return err
	}
	if len(d.deletions.tombstones) > 0 {
		for key, tombstone := range d.deletions.tombstones {
			if err := d.awaitPurge(ctx, key, tombstone); err != nil {
				return err
			}
		}
		if err := d.findTombstones(ctx, reached, d.deletions.hasOwnerOf); err != nil {
			return err
		}
	}
	for key, tombstone := range d.deletions.tombstones {
		if err := d.Each(Item{Type: ItemOmit, Name: tombstone.Name, Below: tombstone.Seq}); err != nil {
			return err
		}
		if tombstone.Seq <= d.cut.events[d.StreamIndex(key)] {
			continue
		}
		if err := d.Each(tombstone.Item); err != nil {
			return err
		}
	}
	return d.emitLastLeaves(ctx, allFound)
}

func (d *dumping) findTombstones(ctx context.Context, reached Offsets, wanted func(thread string) bool) error {
	return d.catchUp(ctx, d.streams, reached, func(m *link.Message) error {
		if d.names.IsWrite(m.Subject) || !d.names.OfAThread(m.Subject) {
			return nil
		}
		item, err := d.eventItem(ctx, m)
		if tombstone, ok := asTombstone(item); ok && wanted(tombstone.thread) {
			d.deletions.tombstones[events.Key(item.Name)] = tombstone
		}
		return err
	})
}

// awaitPurge waits for the last step of a deletion, which follows its leaves and the deletion of its subgraphs.
func (d *dumping) awaitPurge(ctx context.Context, key events.Key, tombstone tombstoneItem) error {
	for began := time.Now(); time.Since(began) < deletionPatience; clock.Sleep(ctx, tailPoll) {
		first, err := d.link.Next(ctx, d.streamFor(key), d.names.Barrier(key), 0)
		if err != nil || first.Seq >= tombstone.Seq {
			return err
		}
	}
	return fmt.Errorf("the deletion of the thread %q has not finished after %v; delete it again, and then try again",
		tombstone.thread, deletionPatience)
}

// emitLastLeaves adds to the ledger each deleted thread's leaves, up to that of its deletion.
func (d *dumping) emitLastLeaves(ctx context.Context, allFound uint64) error {
	end, err := d.LedgerEnd(ctx, AllTopics)
	if err != nil || d.ledgerEnd == 0 {
		return err
	}
	upTo := map[string]uint64{} // by topic
	err = d.eachLeaf(ctx, d.ledgerEnd, end, func(entry LedgerEntry) error {
		id := d.TombstoneOf(entry)
		if id != "" && (entry.Seq <= allFound || id == d.deletions.tombstones[events.Key(entry.Topic)].id) {
			upTo[entry.Topic] = entry.Seq
		}
		return nil
	})
	if err != nil || len(upTo) == 0 {
		return err
	}
	return d.eachLeaf(ctx, d.ledgerEnd, end, func(entry LedgerEntry) error {
		if entry.Seq > upTo[entry.Topic] {
			return nil
		}
		return d.emitLeaf(entry)
	})
}
