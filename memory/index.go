package memory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/foldgraph/foldgraph/events"
)

// maxIndexes bounds how many prefixes a process keeps loaded.
const maxIndexes = 1024

// entry is an item's last revision in an index. It never changes, but for its
// words, so searches use it without a lock.
type entry struct {
	vector direction
	record
	words atomic.Pointer[bag] // counted by the first keyword search
}

// index holds the items under one prefix, as of a sequence of the stream.
type index struct {
	prefix Namespace
	turn   chan struct{} // a lock that a cancelled call can stop waiting for
	seq    uint64
	spaces map[string]*space
}

// space holds the items of one namespace, side by side for scans.
type space struct {
	namespace Namespace
	entries   []*entry
	position  map[string]int // by key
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
	fresh := &index{prefix: slices.Clone(prefix), turn: make(chan struct{}, 1), spaces: map[string]*space{}}
	x.recent.Add(prefix.id(), fresh)
	return fresh
}

func (x *indexes) clear() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.recent = nil
}

// entries returns the live items under a prefix, in no order, with every write
// that was acknowledged before the call.
func (m *Memory) entries(ctx context.Context, prefix Namespace) ([]*entry, error) {
	if err := m.checkOpen(); err != nil {
		return nil, err
	}
	end, err := m.log.end(ctx)
	if err != nil {
		return nil, err
	}
	x := m.indexes.covering(prefix)
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := x.catchUp(ctx, m.log, end); err != nil {
		return nil, err
	}
	return x.live(prefix, m.now()), nil
}

func (x *index) catchUp(ctx context.Context, l *log, end uint64) (err error) {
	if end < x.seq {
		// Either another search has just read further, or the stream was replaced.
		if end, err = l.end(ctx); err != nil {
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

func (x *index) apply(msg *message) error {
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
	if r.Deleted {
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
func (x *index) live(prefix Namespace, now events.Time) (found []*entry) {
	for id, s := range x.spaces {
		if !s.namespace.hasPrefix(prefix) {
			continue
		}
		for _, e := range slices.Backward(s.entries) {
			if !e.live(now) {
				s.remove(e.Key)
			}
		}
		if len(s.entries) == 0 {
			delete(x.spaces, id)
		}
		found = append(found, s.entries...)
	}
	return found
}

func (s *space) put(r *record) {
	e := &entry{record: *r, vector: directionOf(decodeVector(r.Vector))}
	e.Namespace, e.Vector, e.Nonce = s.namespace, nil, ""
	if i, ok := s.position[e.Key]; ok {
		s.entries[i] = e
		return
	}
	s.position[e.Key] = len(s.entries)
	s.entries = append(s.entries, e)
}

// remove fills the gap with the last entry.
func (s *space) remove(key string) {
	i, ok := s.position[key]
	if !ok {
		return
	}
	last := len(s.entries) - 1
	s.entries[i] = s.entries[last]
	s.position[s.entries[i].Key] = i
	s.entries = slices.Delete(s.entries, last, last+1)
	delete(s.position, key)
}
