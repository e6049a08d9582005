package script

import (
	"context"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/foldgraph/foldgraph/events"
)

// Reduce runs a reducer, on copies that it may change. Its error is an [*events.Error].
//
// A fan-out calls it again and again on its own last result. So it first runs on
// a shallow copy of old, whose frozen items are converted once and come back as
// they were. Only a script that changes one of them runs again, on a deep copy;
// a reducer is pure, so nothing can tell.
func (s *Script) Reduce(old, next any) (any, error) {
	switch old.(type) {
	case []any, map[string]any:
		kept := reductions.Get().(*conversion)
		defer reductions.Put(kept)
		value, err := s.reduce(shallowCopy(kept.convert(old)), next, kept)
		if err == nil || !strings.Contains(err.Error(), "frozen") {
			return value, err
		}
	}
	return s.reduce(toStarlark(old), next, nil)
}

// reductions holds the latest values of old, until the collector wants the memory.
var reductions = sync.Pool{New: func() any { return new(conversion) }}

func (s *Script) reduce(old starlark.Value, next any, kept *conversion) (any, error) {
	r := s.begin(context.Background(), Env{})
	defer r.end()
	return r.value(exporter{limit: events.MaxStateBytes, kept: kept}, old, toStarlark(next))
}

func shallowCopy(v starlark.Value) starlark.Value {
	if list, ok := v.(*starlark.List); ok {
		return starlark.NewList(slices.AppendSeq(make([]starlark.Value, 0, list.Len()), list.Elements()))
	}
	return v.(*starlark.Dict).Union(new(starlark.Dict))
}

// itemAt returns the JSON form of item, if it is what the list held at that index.
func (c *conversion) itemAt(i int, item starlark.Value) (any, bool) {
	if i < len(c.items) && same(c.items[i], item) {
		return c.source.([]any)[i], true
	}
	return nil, false
}

// entryAt returns the JSON form of item, if it is what the object held at that key.
func (c *conversion) entryAt(key starlark.String, item starlark.Value) (any, bool) {
	if dict, ok := c.value.(*starlark.Dict); ok {
		if before, found, _ := dict.Get(key); found && same(before, item) {
			return c.source.(map[string]any)[string(key)], true
		}
	}
	return nil, false
}

func same(converted, v starlark.Value) bool {
	_, isFloat := converted.(starlark.Float) // 0.0 == -0.0
	return !isFloat && converted == v
}
