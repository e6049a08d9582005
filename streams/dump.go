package streams

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// ItemType says what an [Item] holds, and so what its Name is.
type ItemType string

// The types of items. A subject is given without its namespace.
const (
	ItemWrite      ItemType = "write"      // under its thread's key
	ItemRecord     ItemType = "record"     // likewise
	ItemOmit       ItemType = "omit"       // the events of that key between After and Below are not to be restored
	ItemNoticeDue  ItemType = "notice_due" // the record of that key at Seq has had no notice yet
	ItemDefinition ItemType = "definition" // under its version
	ItemDeployment ItemType = "deployment" // under its subject
	ItemTrigger    ItemType = "trigger"    // a position, or a message that waits for its thread; under its subject
	ItemMemory     ItemType = "memory"     // under its subject
	ItemUser       ItemType = "user"       // under its subject
	ItemRejected   ItemType = "rejected"   // under its subject
	ItemLedger     ItemType = "ledger"     // under its topic
	ItemBlob       ItemType = "blob"       // under the name that a write's update_ref gives
)

// Item is one thing that a store holds, in a form that fits any namespace, partitions and message size.
type Item struct {
	Type ItemType  `json:"type"`
	Name string    `json:"name"`
	Seq  uint64    `json:"seq,omitzero"`  // of an event, in the store that was dumped
	Time time.Time `json:"time,omitzero"` // when an event or a deployment was stored

	After uint64 `json:"after,omitzero"`
	Below uint64 `json:"below,omitzero"`

	Staged   bool   `json:"staged,omitzero"`
	Imported string `json:"imported,omitzero"`
	Lost     bool   `json:"lost,omitzero"` // Data only points to a large record, which is missing

	Data []byte `json:"data,omitzero"`
}

// Dump is what [Store.Dump] needs of the packages that understand the stored bytes. All of it is needed.
type Dump struct {
	// Each takes the items in order.
	Each func(Item) error
	// TombstoneOf returns the ID of the tombstone if a leaf of the ledger is of a deletion, or else "".
	TombstoneOf func(LedgerEntry) string
	// MayHaveNotice reports whether the outside may have to be told of a record.
	MayHaveNotice func(record []byte) bool
}

// dumping is one [Store.Dump].
type dumping struct {
	*Store
	Dump
	ledgerEnd uint64
	cut       logCut
	copies    unfinishedCopies
	deletions deletions
	blobs     map[string]bool // that the writes name
}

// Dump emits the truth of a store that may be in use, and what has been set aside. It changes nothing.
//
// The log is as it was at one instant. What must not be ahead of it is taken before that instant: the
// ledger, and the triggers' positions. What it may refer to is taken after. A deletion cannot be left
// out, since it removes events that are still to be read; so one that overlaps the dump is in it whole.
func (s *Store) Dump(ctx context.Context, to Dump) (err error) {
	if err := s.knowsLayout(); err != nil {
		return err
	}
	d := &dumping{Store: s, Dump: to, deletions: newDeletions(), blobs: map[string]bool{}}
	d.ledgerEnd, err = s.LedgerEnd(ctx, AllTopics)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{
		d.emitTriggers, d.takeCut,
		d.emitMemory, d.emitUsers, d.emitGraphs, d.emitLedger, d.emitLog, d.emitBlobs,
		d.emitUnfinishedCopies, d.emitDeletions, d.emitRejections, d.emitNoticesDue,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *dumping) emitMessage(kind ItemType, m *link.Message) error {
	return d.Each(Item{Type: kind, Name: d.names.Within(m.Subject), Data: m.Data})
}

// eachMessage passes on messages until an error. A stream that does not exist has none.
func eachMessage(messages iter.Seq2[link.Message, error], take func(*link.Message) error) error {
	for m, err := range messages {
		if err != nil {
			return link.UnlessNoStream(err)
		}
		if err := take(&m); err != nil {
			return err
		}
	}
	return nil
}

// emitTriggers takes the positions first, since a message is stored to wait before the position passes it.
func (d *dumping) emitTriggers(ctx context.Context) error {
	stream, all := d.names.PositionStream(), d.names.Position("*", "*")
	err := eachMessage(d.lastOfEach(ctx, stream, all), func(m *link.Message) error {
		if d.names.WaitsFor(m.Subject) != "" {
			return nil
		}
		return d.emitMessage(ItemTrigger, m)
	})
	if err != nil {
		return err
	}
	return eachMessage(d.messages(ctx, stream, all, 0), func(m *link.Message) error {
		if d.names.WaitsFor(m.Subject) == "" {
			return nil
		}
		return d.emitMessage(ItemTrigger, m)
	})
}

// emitMemory catches up, so that an item whose revisions are erased meanwhile has the one that ended it.
func (d *dumping) emitMemory(ctx context.Context) error {
	return d.catchUp(ctx, []string{d.names.MemoryStream()}, make(Offsets, 1), func(m *link.Message) error {
		return d.emitMessage(ItemMemory, m)
	})
}

func (d *dumping) emitUsers(ctx context.Context) error {
	changes := d.messages(ctx, d.names.UserConfig(d.shape()).Name, d.names.User("*"), 0)
	return eachMessage(changes, func(m *link.Message) error { return d.emitMessage(ItemUser, m) })
}

// emitGraphs keeps the order of definitions and deployments, on which [Store.Predates] relies.
func (d *dumping) emitGraphs(ctx context.Context) error {
	stream, emitted := d.names.DataStream(), map[string]bool{}
	definitions := d.scan(stream, d.names.Definition("*"), 0, d.cut.data)
	deployments := d.scan(stream, d.names.Deployment("*"), 0, d.cut.data)
	return eachMessage(merge(ctx, bySequence, definitions, deployments), func(m *link.Message) error {
		name := layout.LastToken(m.Subject)
		if m.Subject == d.names.Deployment(name) {
			stored := layout.FirstStored(m.Header, m.Time)
			return d.Each(Item{Type: ItemDeployment, Name: d.names.Within(m.Subject), Time: stored, Data: m.Data})
		}
		if emitted[name] {
			return nil
		}
		emitted[name] = true
		data, _, err := d.getParts(ctx, stream, m.Subject, maxDefinitionBytes)
		if errors.Is(err, ErrNotFound) { // it was never stored whole
			return nil
		}
		if err != nil {
			return err
		}
		return d.Each(Item{Type: ItemDefinition, Name: name, Data: data})
	})
}

func (d *dumping) emitLedger(ctx context.Context) error {
	return d.eachLeaf(ctx, 0, d.ledgerEnd, d.emitLeaf)
}

func (d *dumping) emitLeaf(entry LedgerEntry) error {
	return d.Each(Item{Type: ItemLedger, Name: entry.Topic, Data: entry.Data})
}

func (d *dumping) eachLeaf(ctx context.Context, after, upTo uint64, take func(LedgerEntry) error) error {
	for entry, err := range d.ReadLedger(ctx, AllTopics, after, upTo) {
		if err == nil {
			err = take(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *dumping) emitLog(ctx context.Context) error {
	all := d.between(ctx, d.streams, make(Offsets, len(d.streams)), d.cut.events)
	return eachMessage(all, func(m *link.Message) error {
		if !d.names.OfAThread(m.Subject) {
			return nil
		}
		item, err := d.eventItem(ctx, m)
		if err != nil {
			return err
		}
		if item.Type == ItemRecord {
			d.copies.noteRecord(m)
		} else if name := updateRef(item.Data); name != "" {
			d.blobs[name] = true
		}
		d.deletions.noteEvent(item)
		return d.Each(item)
	})
}

// eventItem keeps a damaged event as it is, so that one thread does not stop the dump of all others.
func (s *Store) eventItem(ctx context.Context, m *link.Message) (Item, error) {
	entry, err := s.entry(ctx, m)
	if !canContinue(err) {
		return Item{}, err
	}
	item := Item{
		Type: ItemRecord, Name: string(entry.Key), Seq: m.Seq, Time: s.firstStored(entry.Key, m),
		Staged: entry.Staged, Imported: entry.Imported, Lost: err != nil, Data: entry.Data,
	}
	if entry.Write {
		item.Type = ItemWrite
	}
	return item, nil
}

// emitBlobs leaves out those that cannot be read, whose writes are as unreadable in the store.
func (d *dumping) emitBlobs(ctx context.Context) error {
	for name := range d.blobs {
		data, err := d.Blob(ctx, name)
		if errors.Is(err, ErrNotFound) || errors.Is(err, ErrTooLarge) || errors.Is(err, ErrDamaged) {
			continue
		}
		if err == nil {
			err = d.Each(Item{Type: ItemBlob, Name: name, Data: data})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *dumping) emitRejections(ctx context.Context) error {
	all := d.messages(ctx, d.names.RejectedStream(), d.names.Rejected("*"), 0)
	return eachMessage(all, func(m *link.Message) error { return d.emitMessage(ItemRejected, m) })
}

// keyOf returns the key that the item of a thread is under.
func (i Item) keyOf() (events.Key, error) {
	if key := events.Key(i.Name); layout.IsKey(key) {
		return key, nil
	}
	return "", fmt.Errorf("%w: %.40q is not a thread's key", ErrDamaged, i.Name)
}
