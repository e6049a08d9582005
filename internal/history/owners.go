package history

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// keptOwners and keptOwnersMemory bound the folds that a reader keeps, apart from the latest.
	keptOwners       = 64
	keptOwnersMemory = 64 << 20
	// stepsAhead and aheadMemory bound the checkpoints that one read of an owner gathers.
	stepsAhead  = 128
	aheadMemory = 64 << 20
)

// owners has the checkpoints that subgraphs start from, so that reading an
// owner's subgraphs in order folds the owner once, and not once for each.
type owners struct {
	mutex  sync.Mutex
	pins   map[events.Digest]pin
	folds  *simplelru.LRU[events.Key, *ownerFold]
	memory int // of the folds
}

type pin struct {
	checkpoint *fold.Checkpoint
	count      int
}

// ownerFold is an owner that is folded up to some barrier.
type ownerFold struct {
	thread *Thread                            // nil if it could not be folded further
	recent map[events.Digest]*fold.Checkpoint // those of its last read
	memory int
}

func newOwners() *owners {
	o := &owners{pins: map[events.Digest]pin{}}
	onEvict := func(_ events.Key, gone *ownerFold) { o.memory -= gone.memory }
	o.folds, _ = simplelru.NewLRU(keptOwners, onEvict) // only a size below 1 fails
	return o
}

// Pin lets subgraphs start from a checkpoint that the caller holds, without a
// read of their owner, until unpin is called.
func (r *Reader) Pin(checkpoint *fold.Checkpoint) (unpin func()) {
	r.owners.addPins(checkpoint, 1)
	return func() { r.owners.addPins(checkpoint, -1) }
}

func (o *owners) addPins(checkpoint *fold.Checkpoint, more int) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	count := o.pins[checkpoint.Digest].count + more
	if count == 0 {
		delete(o.pins, checkpoint.Digest)
	} else {
		o.pins[checkpoint.Digest] = pin{checkpoint, count}
	}
}

func (o *owners) pinned(barrier events.Digest) *fold.Checkpoint {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.pins[barrier].checkpoint
}

// find returns an owner's checkpoint if that is kept. Otherwise it hands over the
// owner's thread, if it has one, for the caller to fold further.
func (o *owners) find(key events.Key, barrier events.Digest) (*fold.Checkpoint, *Thread) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	kept, found := o.folds.Get(key)
	if !found {
		return nil, nil
	}
	if checkpoint := kept.recent[barrier]; checkpoint != nil {
		return checkpoint, nil
	}
	o.folds.Remove(key)
	return nil, kept.thread
}

func (o *owners) keep(key events.Key, f *ownerFold) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.folds.Remove(key)
	o.folds.Add(key, f)
	o.memory += f.memory
	for o.memory > keptOwnersMemory && o.folds.Len() > 1 {
		o.folds.RemoveOldest()
	}
}

// ownerAt returns the checkpoint that a subgraph names. It also reads an owner
// that has a tombstone, since its subgraphs are deleted before its events.
func (r *Reader) ownerAt(
	ctx context.Context, key events.Key, from *events.Inheritance, depth int,
) (*fold.Checkpoint, error) {
	checkpoint, t := r.owners.find(key, from.Checkpoint)
	if checkpoint != nil {
		return checkpoint, nil
	}
	if t != nil && t.Header().Step < from.Step {
		if checkpoint, err := r.foldOwner(ctx, t, from); err == nil {
			return checkpoint, nil
		}
		// Its ID may have been used again since.
	}
	head, err := r.Head(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case head.Seq == 0:
		return nil, ErrNoOwner
	}
	t = r.Blank(key)
	if from.Step >= snapshotFromIndex {
		t = r.restore(ctx, t, from.Step-1)
	}
	t.Inherited = r.inherited(key, depth)
	checkpoint, err = r.foldOwner(ctx, t, from)
	err = r.explain(ctx, key, head.Seq, err)
	if errors.Is(err, ErrNoThread) || err != nil && !streams.IsTransient(err) && events.IsTombstone(head.Data) {
		return nil, ErrNoOwner // and not ErrNoThread, which would say that the subgraph is gone
	}
	return checkpoint, err
}

// foldOwner folds t up to the checkpoint, and some steps further for the subgraphs that follow.
func (r *Reader) foldOwner(ctx context.Context, t *Thread, from *events.Inheritance) (*fold.Checkpoint, error) {
	f := &ownerFold{thread: t, recent: map[events.Digest]*fold.Checkpoint{}}
	gathered := 0
	gather := func(event events.Event) {
		if !event.Write && t.Record().IsCheckpoint() && t.Header().Step >= from.Step {
			f.recent[t.Head()] = t.Checkpoint()
			memory, _ := t.Memory()
			f.memory, gathered = max(f.memory, memory), gathered+memory
		}
	}
	full := func(events.Event) bool { return len(f.recent) >= stepsAhead || gathered >= aheadMemory }
	err := r.read(ctx, t, pass{want: streams.Named, stopBefore: full, after: gather})
	checkpoint := f.recent[from.Checkpoint]
	switch {
	case checkpoint != nil:
	case err != nil:
		return nil, err
	case len(f.recent) == 0:
		return nil, errors.New("its log ends before that step")
	default:
		return nil, fmt.Errorf("that step is not the checkpoint %.12s: one of the two threads was rewritten",
			from.Checkpoint)
	}
	if err != nil {
		f.thread = nil // what is wrong with its later steps is no fault of this subgraph
	}
	r.owners.keep(t.Key, f)
	return checkpoint, nil
}
