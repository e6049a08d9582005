package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// leafDecisions is how many decisions a leaf takes before the next record begins another.
const leafDecisions = 256

// sealed is what the ledger has under one key.
type sealed struct {
	thread      string
	first, head events.Digest // empty if there is no thread, or it is deleted
	records     int           // up to the head
	tombstone   string        // the ID of the last one
}

func (s sealed) after(leaf *Leaf) sealed {
	if leaf.Kind == KindDeletion {
		return sealed{tombstone: leaf.Deletion.ID}
	}
	return sealed{thread: leaf.Thread, first: leaf.First, head: leaf.Head, records: leaf.To + 1, tombstone: s.tombstone}
}

// draft turns the records of one thread into the leaves that the ledger lacks.
type draft struct {
	base    sealed
	at      sealed // with the leaves
	leaves  []*Leaf
	answers []answerRecord
	seen    int   // the records up to the last one that it took, or 0
	refusal error // why it takes no more
}

// answerRecord is a record whose decisions only a fold can give.
type answerRecord struct {
	leaf     *Leaf
	header   events.Header
	seq      uint64
	unfolded []Decision // for a thread that is too damaged to fold
}

func newDraft(base sealed) *draft { return &draft{base: base, at: base} }

// take passes over a record that is sealed already, and wants any other to extend the head.
func (d *draft) take(e *history.Decoded) {
	if d.refusal != nil {
		return
	}
	if e.Err != nil {
		d.refusal = fmt.Errorf("the record at sequence %d cannot be read: %w", e.Seq, e.Err)
		return
	}
	index := e.Record.Index
	d.seen = index + 1
	switch {
	case d.seen < d.base.records, d.seen == d.base.records && e.Digest == d.base.head:
	case index == d.at.records && e.Record.Parent == d.at.head:
		d.extend(e)
	case d.at.records == 0:
		d.refusal = errors.New("its first records are missing")
	default:
		d.refusal = fmt.Errorf("its record %d does not extend the head %.12s: it was rewritten or replaced",
			index, d.at.head)
	}
}

func (d *draft) extend(e *history.Decoded) {
	record := e.Record
	if len(d.leaves) == 0 || len(d.leaves[len(d.leaves)-1].Decisions) >= leafDecisions {
		d.leaves = append(d.leaves, &Leaf{Kind: KindThread, First: cmp.Or(d.at.first, e.Digest), From: record.Index})
	}
	leaf := d.leaves[len(d.leaves)-1]
	leaf.Thread, leaf.Graph, leaf.Time = record.Thread, record.Graph, record.Time
	leaf.Head, leaf.To = e.Digest, record.Index
	d.at = d.at.after(leaf)

	effects := fold.Effects{Record: record, Decision: fold.DecisionOf(record)}
	if len(record.Answers) > 0 {
		d.answers = append(d.answers, answerRecord{leaf, record.Header, e.Seq, DecisionsOf(effects)})
	} else {
		leaf.Decisions = append(leaf.Decisions, DecisionsOf(effects)...)
	}
}

// check says why the records that were taken, which end with the thread's head, cannot be sealed.
func (d *draft) check(key events.Key) error {
	switch {
	case d.refusal != nil:
		return d.refusal
	case d.seen == 0 && d.base.records > 0:
		return fmt.Errorf("it is gone without a deletion; its sealed head was %.12s", d.base.head)
	case d.seen < d.at.records:
		return fmt.Errorf("it ends before the head %.12s: it was cut short or replaced", d.at.head)
	case len(d.leaves) > 0 && events.KeyOf(d.at.thread) != key:
		return fmt.Errorf("its last record belongs to the thread %q", d.at.thread)
	}
	return nil
}

// finish adds the answers, and returns the leaves.
func (d *draft) finish(ctx context.Context, reader *history.Reader) ([]*Leaf, error) {
	var folded *history.Thread
	foldable := true
	for _, answer := range d.answers {
		decisions := answer.unfolded
		if foldable {
			answer.header.Thread = d.at.thread // a fork's copy names the original
			event, err := reader.EventAt(ctx, folded, &answer.header, answer.seq)
			if streams.IsTransient(err) {
				return nil, err
			}
			foldable = err == nil
			if foldable {
				folded, decisions = event.Thread, DecisionsOf(event.Effects)
			}
		}
		answer.leaf.Decisions = append(answer.leaf.Decisions, decisions...)
	}
	for _, leaf := range d.leaves {
		leaf.Thread = d.at.thread
		slices.SortStableFunc(leaf.Decisions, func(a, b Decision) int { return cmp.Compare(a.Index, b.Index) })
	}
	return d.leaves, nil
}

// end returns the thread's last leaves, and that of its deletion. No thread is too damaged to delete.
func (d *draft) end(ctx context.Context, reader *history.Reader, tombstone *events.Record) ([]*Leaf, error) {
	d.at.thread = tombstone.Thread
	leaves, err := d.finish(ctx, reader)
	deletion := &Deletion{
		ID: tombstone.ID, Actor: tombstone.Actor, Grade: tombstone.Known(), Reason: tombstone.Reason,
		Erased: tombstone.Erased, Incomplete: d.at.records > 0 && d.at.head != tombstone.Parent,
	}
	return append(leaves, &Leaf{
		Kind: KindDeletion, Time: tombstone.Time, Thread: tombstone.Thread, Graph: tombstone.Graph,
		First: d.at.first, Head: d.at.head, Deletion: deletion,
	}), err
}

// readThread reads all the records under a key. It returns the leaves that the ledger lacks of
// the threads there that are deleted, and the draft of the one that follows them.
func readThread(
	ctx context.Context, reader *history.Reader, key events.Key, base sealed,
) (deleted []*Leaf, live *draft, _ error) {
	live = newDraft(base)
	for e, err := range reader.Decoded(ctx, key, streams.Records) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return nil, nil, err
		}
		switch {
		case e.Record == nil || !e.Record.IsTombstone() || events.KeyOf(e.Record.Thread) != key:
			live.take(e)
		case e.Record.ID == base.tombstone: // all before it was sealed with it
			deleted, live = nil, newDraft(base)
		case e.Record.ID != live.base.tombstone: // a repeated deletion stores its tombstone again
			leaves, err := live.end(ctx, reader, e.Record)
			if err != nil {
				return nil, nil, err
			}
			deleted, live = append(deleted, leaves...), newDraft(sealed{tombstone: e.Record.ID})
		}
	}
	return deleted, live, nil
}
