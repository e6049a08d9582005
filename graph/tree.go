package graph

import (
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// item is a JSON value that knows where it was written. YAML, JSON, Go values
// and stored definitions all become items, so one reader serves them all.
type item struct {
	shape   shape
	at      position
	scalar  any    // a JSON scalar, or the *Graph that Go code gave as a subgraph
	text    string // a scalar as it was spelt, so that a node may be called 1 or true
	items   []*item
	entries []entry
}

type shape int

const (
	scalarShape shape = iota
	listShape
	objectShape
)

type entry struct {
	key   string
	at    position
	value *item
}

// absent reports whether a key was left out, or left empty.
func (it *item) absent() bool { return it == nil || it.shape == scalarShape && it.scalar == nil }

// entry returns an object's entry for a key, or one whose value is nil.
func (it *item) entry(key string) entry {
	if it != nil {
		for _, e := range it.entries {
			if e.key == key {
				return e
			}
		}
	}
	return entry{}
}

func (it *item) get(key string) *item { return it.entry(key).value }

func (it *item) has(key string) bool { return !it.get(key).absent() }

// each returns the items of a list; anything else stands for a list of one.
func (it *item) each() []*item {
	switch {
	case it.absent():
		return nil
	case it.shape == listShape:
		return it.items
	}
	return []*item{it}
}

// value returns the plain JSON value.
func (it *item) value() any {
	switch it.shape {
	case listShape:
		list := make([]any, len(it.items))
		for i, element := range it.items {
			list[i] = element.value()
		}
		return list
	case objectShape:
		object := make(map[string]any, len(it.entries))
		for _, e := range it.entries {
			object[e.key] = e.value.value()
		}
		return object
	}
	return it.scalar
}

// String describes the item for a message.
func (it *item) String() string {
	switch {
	case it.shape == listShape:
		return "a list"
	case it.shape == objectShape:
		return "an object"
	case it.scalar == nil:
		return "null"
	}
	if _, isText := it.scalar.(string); isText {
		return fmt.Sprintf("%.60q", it.text)
	}
	return fmt.Sprintf("%.60s", it.text)
}

// itemOf copies a Go value. The path leads to it, for errors.
func itemOf(v any, path []string) (*item, error) {
	if len(path) > events.MaxDepth {
		return nil, fmt.Errorf("%s: "+tooDeep, path[0], events.MaxDepth)
	}
	switch v := v.(type) {
	case *Graph:
		if v == nil {
			return &item{}, nil
		}
		return &item{scalar: v, text: "a graph"}, nil
	case int:
		return itemOf(int64(v), path)
	case *big.Int:
		return &item{scalar: events.Integer(new(big.Int).Set(v)), text: v.String()}, nil
	case []string:
		return itemOf(valuesOf(v), path)
	case []any:
		list := &item{shape: listShape}
		for i, element := range v {
			it, err := itemOf(element, append(path, fmt.Sprint(i)))
			if err != nil {
				return nil, err
			}
			list.items = append(list.items, it)
		}
		return list, nil
	case map[string]any:
		return objectItemOf(v, path)
	}
	if err := events.CheckValue(v); err != nil {
		return nil, fmt.Errorf("at %q: %w", path, err)
	}
	return &item{scalar: v, text: fmt.Sprint(v)}, nil
}

func objectItemOf(v map[string]any, path []string) (*item, error) {
	object := &item{shape: objectShape}
	for _, key := range sortedKeys(v) {
		if err := events.CheckValue(key); err != nil {
			return nil, fmt.Errorf("at %q: %w", path, err)
		}
		it, err := itemOf(v[key], append(path, key))
		if err != nil {
			return nil, err
		}
		object.entries = append(object.entries, entry{key: key, value: it})
	}
	return object, nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func valuesOf(words []string) []any {
	list := make([]any, len(words))
	for i, word := range words {
		list[i] = word
	}
	return list
}
