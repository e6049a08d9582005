package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// errRolledBack means that the store no longer has what a [Log] has read.
var errRolledBack = errors.New("the ledger was rolled back while it was being read")

func damaged(format string, args ...any) error {
	return refusal.Mark(streams.ErrDamaged, fmt.Errorf("the ledger: "+format, args...))
}

// Log reads the ledger in order, and computes its trees. Its memory does not grow with the leaves.
type Log struct {
	// Earlier, if it is set before the first read, is the checkpoint that [Log.Relation] is about.
	Earlier *Checkpoint
	// Each, if set, is given every leaf.
	Each func(Entry) error

	store   *streams.Store
	proves  bool // its trees keep all their hashes
	origins []*origin
	damage  error // the first

	end       uint64 // of the stream, at the last read
	last      streams.LedgerEntry
	before    uint64 // the sequence of the entry before last
	signedSeq uint64 // of the last checkpoint
}

// origin is one tree. There is another after each restore.
type origin struct {
	tree
	name       string      // the first has none until its first checkpoint
	checkpoint *Checkpoint // its last
	known      *Checkpoint // that its first leaf names
	earlier    tlog.Hash   // its root at the size of the earlier checkpoint
	seqs       []uint64    // of its leaves, if it keeps all hashes
}

// Entry is a leaf in its place.
type Entry struct {
	streams.LedgerEntry
	Origin string // empty before the ledger's first checkpoint
	Index  int64
}

// NewLog returns a log that has read nothing.
func NewLog(store *streams.Store) *Log { return &Log{store: store, origins: []*origin{{}}} }

func (l *Log) current() *origin { return l.origins[len(l.origins)-1] }

// Read reads on to the ledger's present end. What is wrong with the entries is for [Log.Check] to say.
func (l *Log) Read(ctx context.Context) error {
	end, err := l.store.LedgerEnd(ctx, streams.AllTopics)
	if err != nil {
		return err
	}
	rereading := l.last.Seq != 0 // the last entry is read again, to see that it is still there
	for entry, err := range l.store.ReadLedger(ctx, streams.AllTopics, l.before, end) {
		switch {
		case err != nil:
			return err
		case rereading && (entry.Seq != l.last.Seq || !bytes.Equal(entry.Data, l.last.Data)):
			return errRolledBack
		case rereading:
			rereading = false
			continue
		}
		l.before, l.last = l.last.Seq, entry
		if err := l.take(entry); err != nil {
			return err
		}
	}
	if rereading {
		return errRolledBack
	}
	l.end = end
	return nil
}

func (l *Log) take(entry streams.LedgerEntry) error {
	switch entry.Topic {
	case topicCheckpoint:
		l.damage = cmp.Or(l.damage, l.takeCheckpoint(entry))
		return nil
	case topicOrigin:
		l.damage = cmp.Or(l.damage, l.beginOrigin(entry))
	}
	o := l.current()
	o.keepsAll = l.proves
	o.add(entry.Data)
	if l.proves {
		o.seqs = append(o.seqs, entry.Seq)
	}
	if l.Earlier != nil && l.Earlier.Size == o.size {
		o.earlier = o.root()
	}
	if l.Each == nil {
		return nil
	}
	err := l.Each(Entry{LedgerEntry: entry, Origin: o.name, Index: o.size - 1})
	if errors.Is(err, streams.ErrDamaged) {
		l.damage, err = cmp.Or(l.damage, err), nil
	}
	return err
}

func (l *Log) takeCheckpoint(entry streams.LedgerEntry) error {
	c, err := ParseCheckpoint(string(entry.Data))
	if err != nil {
		return damaged("the entry at sequence %d is not a checkpoint: %w", entry.Seq, err)
	}
	o := l.current()
	o.name, o.checkpoint, l.signedSeq = cmp.Or(o.name, c.Origin), c, entry.Seq
	if c.Origin != o.name || c.Size != o.size || c.Root != o.root() {
		return damaged("its leaves do not give the checkpoint %v: one was edited, removed or inserted", c)
	}
	return nil
}

func (l *Log) beginOrigin(entry streams.LedgerEntry) error {
	leaf, err := ParseLeaf(entry)
	if err != nil {
		return err
	}
	name, kept := leaf.Restore.Origin, l.current().root()
	known, err := ParseCheckpoint(leaf.Restore.Known)
	if err != nil {
		return damaged("the origin %s names no checkpoint: %w", name, err)
	}
	isTaken := l.named(name) != nil || name == known.Origin
	l.origins = append(l.origins, &origin{name: name, known: known})
	switch {
	case isTaken:
		return damaged("the origin %s begins a second time", name)
	case leaf.Restore.Kept != kept.String():
		return damaged("a leaf before the origin %s was edited, removed or inserted", name)
	}
	return nil
}

func (l *Log) named(name string) *origin {
	at := slices.IndexFunc(l.origins, func(o *origin) bool { return o.name == name })
	if at < 0 {
		return nil
	}
	return l.origins[at]
}

// Checkpoint is the last one of the present origin, or nil.
func (l *Log) Checkpoint() *Checkpoint { return l.current().checkpoint }

// IsSigned reports whether a checkpoint follows the entry at a sequence.
func (l *Log) IsSigned(seq uint64) bool { return seq < l.signedSeq }

// Check fails unless the leaves give every checkpoint, and the key has signed the last one of each origin.
func (l *Log) Check(key *PublicKey) error {
	if l.damage != nil {
		return l.damage
	}
	for _, o := range l.origins {
		for _, checkpoint := range []*Checkpoint{o.known, o.checkpoint} {
			if checkpoint == nil {
				continue
			}
			if err := key.Verify(checkpoint); err != nil {
				return refusal.Refused("the ledger: %w", err)
			}
		}
	}
	return nil
}

// Relation says how a ledger stands to an earlier checkpoint.
type Relation int

// The relations.
const (
	Extends   Relation = iota
	Restored           // a new origin has begun since, and the store has all the checkpoint's leaves
	Lost               // a new origin has begun since, and the store lacks some
	Behind             // it lacks some, and no new origin says so
	Rewritten          // a checkpoint of the same origin contradicts it
	Unrelated          // it knows nothing of that origin
)

// Relation says how the ledger stands to [Log.Earlier].
func (l *Log) Relation() Relation {
	o := l.named(l.Earlier.Origin)
	switch {
	case o == nil && l.namesUpTo(l.Earlier.Origin) > 0:
		return Lost
	case o == nil:
		return Unrelated
	case o.earlier == l.Earlier.Root && o == l.current():
		return Extends
	case o.earlier == l.Earlier.Root:
		return Restored
	case o.checkpoint != nil && o.checkpoint.Size >= l.Earlier.Size:
		return Rewritten
	case o == l.current():
		return Behind
	}
	return Lost
}

// namesUpTo is the largest size at which a restore names an origin, or 0.
func (l *Log) namesUpTo(name string) (size int64) {
	for _, o := range l.origins {
		if o.known != nil && o.known.Origin == name {
			size = max(size, o.known.Size)
		}
	}
	return size
}
