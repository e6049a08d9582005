package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

// A subgraph goes on only while its owner, and each owner above that, waits for it. It finds that
// out for itself, so it stops in time however long a cancel takes to reach it, or if none does.
const (
	// ownersFreshFor is how long one read of an owner serves all its subgraphs. It is well within the lease.
	ownersFreshFor = leaseTime / 4
	// rememberedOwners spares a subgraph that wakes from loading an owner that has not changed.
	rememberedOwners = 1024
	// maxOwners is more than graphs can nest. It ends the walk through a log that is forged.
	maxOwners = 64
)

// ownerView is what an owner waited for at one of its records. It never changes.
type ownerView struct {
	header  *events.Header
	seq     uint64
	awaited map[string]events.Time // see [fold.Thread.AwaitedSubgraphs]
}

// owner is the latest that this process knows of a thread that has subgraphs.
type owner struct {
	reading chan struct{} // held during a read, which then serves all who wait

	mutex  sync.Mutex
	view   *ownerView // nil until it is known
	readAt time.Time  // when the view was last known to be current
}

func (o *owner) latest() (*ownerView, time.Time) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.view, o.readAt
}

func (o *owner) keep(view *ownerView, readAt time.Time) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.view == nil || view.seq >= o.view.seq {
		o.view = view
	}
	if readAt.After(o.readAt) {
		o.readAt = readAt
	}
}

// note takes the view from a thread that is folded already.
func (o *owner) note(t *history.Thread, readAt time.Time) {
	view, _ := o.latest()
	if view == nil || view.seq != t.RecordSeq {
		header := *t.Header() // a copy, which does not keep the record alive
		if t.Record() != nil {
			header = t.Record().Header
		}
		view = &ownerView{header: &header, seq: t.RecordSeq, awaited: t.AwaitedSubgraphs()}
	}
	o.keep(view, readAt)
}

// owners knows the threads whose subgraphs have lately run in this process.
type owners struct {
	s      *Service
	recent *lru.Cache[events.Key, *owner]
}

func newOwners(s *Service) *owners {
	recent, _ := lru.New[events.Key, *owner](rememberedOwners) // only a size below 1 fails
	return &owners{s: s, recent: recent}
}

func (all *owners) of(key events.Key) *owner {
	if known, found := all.recent.Get(key); found {
		return known
	}
	fresh := &owner{reading: make(chan struct{}, 1)}
	if known, found, _ := all.recent.PeekOrAdd(key, fresh); found {
		return known
	}
	return fresh
}

// changed tells the subgraphs in this process of their owner's new record at once.
func (all *owners) changed(t *history.Thread, readAt time.Time) {
	if known, found := all.recent.Peek(t.Key); found {
		known.note(t, readAt)
	}
}

// view returns what a thread waited for at some time after since, and that time.
func (all *owners) view(ctx context.Context, thread string, since time.Time) (*ownerView, time.Time, error) {
	o := all.of(events.KeyOf(thread))
	view, readAt := o.latest()
	if view != nil && !readAt.Before(since) {
		return view, readAt, nil
	}
	select {
	case o.reading <- struct{}{}:
		defer func() { <-o.reading }()
	case <-ctx.Done():
		return nil, readAt, ctx.Err()
	}
	view, readAt = o.latest()
	if view != nil && !readAt.Before(since) {
		return view, readAt, nil
	}
	if err := all.read(ctx, o, thread); err != nil {
		return nil, readAt, fmt.Errorf("reading its owner %q: %w", thread, err)
	}
	view, readAt = o.latest()
	return view, readAt, nil
}

// read loads an owner only if it has a new record.
func (all *owners) read(ctx context.Context, o *owner, thread string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	key, began := events.KeyOf(thread), time.Now()
	if view, _ := o.latest(); view != nil {
		changed, err := all.hasRecordAfter(ctx, key, view.seq)
		if err != nil {
			return err
		}
		if !changed {
			o.keep(view, began)
			return nil
		}
	}
	loaded, err := all.s.reader.Load(ctx, key)
	if err == nil {
		o.note(loaded, began)
	}
	return err
}

func (all *owners) hasRecordAfter(ctx context.Context, key events.Key, seq uint64) (bool, error) {
	for _, err := range all.s.Log.Read(ctx, key, streams.Query{AfterRecord: seq, Want: streams.Records}) {
		return true, err
	}
	return false, nil
}

// ancestry is where a subgraph stands among its owners.
type ancestry struct {
	root   string    // the thread at the top
	depth  int       // 1 for a subgraph of the root
	readAt time.Time // of the oldest of the reads
	// gaveUp is the last record of the owner that no longer waits, if one does not. The rest is then unset.
	gaveUp *events.Header
}

// trace goes up from a subgraph to its root.
func (all *owners) trace(ctx context.Context, child, owner string) (ancestry, error) {
	began := time.Now()
	found := ancestry{readAt: began}
	for ; owner != ""; found.depth++ {
		if found.depth == maxOwners {
			return ancestry{}, errors.New("its owners form a cycle")
		}
		view, readAt, err := all.view(ctx, owner, began.Add(-ownersFreshFor))
		if err == nil && !view.awaits(child) { // it may have been resumed since
			view, readAt, err = all.view(ctx, owner, began)
		}
		if err != nil {
			return ancestry{}, err
		}
		if !view.awaits(child) {
			return ancestry{gaveUp: view.header}, nil
		}
		if readAt.Before(found.readAt) {
			found.readAt = readAt
		}
		found.root = owner
		child, owner = owner, view.header.Owner
	}
	return found, nil
}

func (v *ownerView) awaits(child string) bool {
	from, awaited := v.awaited[child]
	return awaited && from <= now()
}

// awaitWanted returns once a subgraph's owners are known to wait for its task. If they do not, its actor soon ends ctx.
func (all *owners) awaitWanted(ctx context.Context, task *fold.Task, owner string) error {
	for {
		found, err := all.trace(ctx, task.Message.Thread, owner)
		switch {
		case err != nil:
		case found.gaveUp == nil, isBeingUndone(found.gaveUp) && task.Undoes != nil:
			return nil
		case isBeingUndone(found.gaveUp): // its actor would wait for the task, and not end it
			return errOwnerUndoes
		}
		if !clock.Sleep(ctx, ownersFreshFor) {
			return ctx.Err()
		}
	}
}
