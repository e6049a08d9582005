package memory

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// maxIndexes bounds how many prefixes a process keeps loaded.
const maxIndexes = 1024

// index holds the items under one prefix, as of a sequence of the stream.
type index struct {
	prefix Namespace
	lock   chan struct{} // unlike a mutex, one that a cancelled call can stop waiting for
	seq    uint64
	spaces map[string]*space
}

// indexes are the prefixes that were searched last.
type indexes struct {
	mu     sync.Mutex
	recent *simplelru.LRU[string, *index]
}

// covering returns the narrowest index that holds a prefix, or starts one.
func (x *indexes) covering(prefix Namespace) *index {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.recent == nil {
		x.recent, _ = simplelru.NewLRU[string, *index](maxIndexes, nil) // only a size below 1 fails
	}
	for depth := len(prefix); depth >= 0; depth-- {
		if found, ok := x.recent.Get(prefix[:depth].id()); ok {
			return found
		}
	}
	for _, narrower := range x.recent.Values() {
		if narrower.prefix.hasPrefix(prefix) {
			x.recent.Remove(narrower.prefix.id())
		}
	}
	fresh := &index{prefix: slices.Clone(prefix), lock: make(chan struct{}, 1), spaces: map[string]*space{}}
	x.recent.Add(prefix.id(), fresh)
	return fresh
}

func (x *indexes) clear() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.recent = nil
}

// items returns the live items under a prefix, with every write that was
// acknowledged before the call. Those of one namespace are adjacent.
func (m *Memory) items(ctx context.Context, prefix Namespace) (hits, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	prefix, err := m.scope.narrow(prefix)
	if err != nil {
		return nil, err
	}
	end, err := m.log.end(ctx)
	if err != nil {
		return nil, err
	}
	x := m.indexes.covering(prefix)
	select {
	case x.lock <- struct{}{}:
		defer func() { <-x.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := x.catchUp(ctx, m.log, end); err != nil {
		return nil, err
	}
	return m.scope.keep(x.live(prefix, m.now())), nil
}

func (x *index) catchUp(ctx context.Context, l *log, end uint64) (err error) {
	if end < x.seq {
		// Either another search has just read further, or the stream was replaced.
		end, err = l.end(ctx)
		if err != nil {
			return err
		}
		if end < x.seq {
			x.seq, x.spaces = 0, map[string]*space{}
		}
	}
	if err := l.scan(ctx, l.subjects.under(x.prefix), x.seq, end, x.apply); err != nil {
		return err
	}
	x.seq = max(x.seq, end)
	return nil
}

func (x *index) apply(msg streams.Revision) error {
	r, err := decodeRecord(msg)
	if err != nil {
		return err
	}
	x.seq = msg.Seq
	if !r.Namespace.hasPrefix(x.prefix) {
		return nil
	}
	id := r.Namespace.id()
	s := x.spaces[id]
	if s == nil {
		s = &space{namespace: r.Namespace, position: map[string]int{}}
		x.spaces[id] = s
	}
	if !r.hasContent() {
		s.remove(r.Key)
	} else {
		s.put(r)
	}
	if len(s.entries) == 0 {
		delete(x.spaces, id)
	}
	return nil
}

// live also forgets the items that have expired.
func (x *index) live(prefix Namespace, now events.Time) hits {
	found := newHits()
	for id, s := range x.spaces {
		if !s.namespace.hasPrefix(prefix) {
			continue
		}
		s.expire(now)
		if len(s.entries) == 0 {
			delete(x.spaces, id)
		}
		found = slices.Grow(found, len(s.entries))
		for _, e := range s.entries {
			found = append(found, hit{entry: e})
		}
	}
	return found
}
