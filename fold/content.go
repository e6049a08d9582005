package fold

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/benbjohnson/immutable"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// content is a field's value, held so that a write costs its own size and not
// the field's. It never changes: a write makes a new one that shares the old.
type content interface {
	value() any
	size() events.Size
}

// collection is content whose reducer adds to it.
type collection interface {
	content
	add(write any) (collection, error)
}

// hold wraps a value that fits the field.
func hold(field *graph.Field, v any) content {
	switch field.Reducer {
	case graph.Append:
		return emptyList().extend(v.([]any))
	case graph.Union:
		return holdSet(v.([]any))
	case graph.Merge:
		return (&object{keys: immutable.NewMap[string, any](nil), bytes: brackets}).merge(v.(map[string]any))
	case graph.Messages:
		return holdMessages(v.([]any))
	}
	return &plain{v, events.Measure(v)}
}

// brackets is the size of an empty collection, less the comma that its first item does not need.
var brackets = events.Size{JSON: 1}

// indexBytes is about the memory of one entry of a hash trie.
const indexBytes = 96

// itemSize is what an item adds to a list. Its slot counts three times, since a list grows by copying.
func itemSize(item any) events.Size {
	return events.Measure(item).Plus(events.Size{JSON: len(","), Memory: 3 * 16})
}

// entrySize is what an entry adds to an object.
func entrySize(key string, v any) events.Size {
	return events.Measure(v).Plus(events.Size{JSON: len(key) + len(`"":,`), Memory: len(key) + 2*indexBytes})
}

func minus(whole, part events.Size) events.Size {
	return events.Size{JSON: whole.JSON - part.JSON, Memory: whole.Memory - part.Memory}
}

type plain struct {
	v     any
	bytes events.Size
}

func (p *plain) value() any        { return p.v }
func (p *plain) size() events.Size { return p.bytes }

// list shares its array with the lists that it grew from. The first successor
// to claim the spare room takes it, and any other copies.
type list struct {
	items   []any
	claimed *atomic.Int64
	bytes   events.Size
}

func emptyList() *list { return &list{items: []any{}, claimed: new(atomic.Int64), bytes: brackets} }

func (l *list) value() any        { return slices.Clip(l.items) }
func (l *list) size() events.Size { return l.bytes }

func (l *list) add(write any) (collection, error) { return l.extend(write.([]any)), nil }

func (l *list) extend(more []any) *list {
	next := &list{items: l.items, claimed: l.claimed, bytes: l.bytes}
	for _, item := range more {
		next.bytes = next.bytes.Plus(itemSize(item))
	}
	length := int64(len(l.items) + len(more))
	if !l.claimed.CompareAndSwap(int64(len(l.items)), length) {
		next.items, next.claimed = slices.Clip(l.items), new(atomic.Int64)
		next.claimed.Store(length)
	} else if len(more) > cap(l.items)-len(l.items) {
		// The built-in append would add only a quarter, and so copy a long list five times over.
		next.items = append(make([]any, 0, max(2*len(l.items), int(length))), l.items...)
	}
	next.items = append(next.items, more...)
	return next
}

// set is a list that knows its members.
type set struct {
	*list
	members *immutable.Map[string, struct{}]
}

func holdSet(items []any) *set {
	members := immutable.NewMapBuilder[string, struct{}](nil)
	for _, item := range items {
		members.Set(member(item), struct{}{})
	}
	return &set{emptyList().extend(items), members.Map()}
}

// member is an item's identity, or the hash of a long one, so that a set does not hold its items twice.
func member(item any) string {
	id := identity(item)
	if len(id) <= 32 {
		return id
	}
	return "#" + shortHash(id) // as no JSON begins
}

func (s *set) size() events.Size {
	return s.bytes.Plus(events.Size{Memory: indexBytes * len(s.items)})
}

func (s *set) add(write any) (collection, error) {
	members := s.members
	var fresh []any
	for _, item := range write.([]any) {
		key := member(item)
		if _, known := members.Get(key); !known {
			members = members.Set(key, struct{}{})
			fresh = append(fresh, item)
		}
	}
	return &set{s.extend(fresh), members}, nil
}

// object builds its Go map only if it is read.
type object struct {
	keys  *immutable.Map[string, any]
	bytes events.Size

	once  sync.Once
	built map[string]any
}

func (o *object) size() events.Size { return o.bytes }

func (o *object) value() any {
	o.once.Do(func() {
		o.built = make(map[string]any, o.keys.Len())
		for it := o.keys.Iterator(); !it.Done(); {
			key, v, _ := it.Next()
			o.built[key] = v
		}
	})
	return o.built
}

func (o *object) add(write any) (collection, error) { return o.merge(write.(map[string]any)), nil }

func (o *object) merge(write map[string]any) *object {
	next := &object{keys: o.keys, bytes: o.bytes}
	for key, v := range write {
		if old, replaced := next.keys.Get(key); replaced {
			next.bytes = minus(next.bytes, entrySize(key, old))
		}
		next.keys, next.bytes = next.keys.Set(key, v), next.bytes.Plus(entrySize(key, v))
	}
	return next
}
