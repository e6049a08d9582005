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
	size() int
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
		return (&object{keys: immutable.NewMap[string, any](nil), bytes: 2}).merge(v.(map[string]any))
	case graph.Messages:
		return holdMessages(v.([]any))
	}
	return &plain{v, events.Size(v)}
}

type plain struct {
	v     any
	bytes int
}

func (p *plain) value() any { return p.v }
func (p *plain) size() int  { return p.bytes }

// list shares its array with the lists that it grew from. The first successor
// to claim the spare room takes it, and any other copies.
type list struct {
	items   []any
	claimed *atomic.Int64
	bytes   int
}

func emptyList() *list { return &list{items: []any{}, claimed: new(atomic.Int64), bytes: 2} }

func (l *list) value() any { return slices.Clip(l.items) }
func (l *list) size() int  { return l.bytes }

func (l *list) add(write any) (collection, error) { return l.extend(write.([]any)), nil }

func (l *list) extend(more []any) *list {
	next := &list{items: l.items, claimed: l.claimed, bytes: l.bytes + events.Size(more) - 2}
	length := int64(len(l.items) + len(more))
	if !l.claimed.CompareAndSwap(int64(len(l.items)), length) {
		next.items, next.claimed = slices.Clip(l.items), new(atomic.Int64)
		next.claimed.Store(length)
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
		members.Set(identity(item), struct{}{})
	}
	return &set{emptyList().extend(items), members.Map()}
}

func (s *set) add(write any) (collection, error) {
	members := s.members
	var fresh []any
	for _, item := range write.([]any) {
		key := identity(item)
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
	bytes int

	once  sync.Once
	built map[string]any
}

func (o *object) size() int { return o.bytes }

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
	next := &object{keys: o.keys, bytes: o.bytes + events.Size(write) - 2}
	for key, v := range write {
		if old, replaced := next.keys.Get(key); replaced {
			next.bytes -= len(key) + events.Size(old) + 4
		}
		next.keys = next.keys.Set(key, v)
	}
	return next
}
