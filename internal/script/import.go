package script

import (
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"unsafe"

	"go.starlark.net/starlark"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/memo"
)

// toStarlark copies a JSON value. Objects iterate in sorted key order.
func toStarlark(v any) starlark.Value {
	switch v := v.(type) {
	case nil:
		return starlark.None
	case bool:
		return starlark.Bool(v)
	case string:
		return starlark.String(v)
	case int64:
		return starlark.MakeInt64(v)
	case *big.Int:
		return starlark.MakeBigInt(v)
	case float64:
		return starlark.Float(v)
	case events.Decimal:
		return decimal{v}
	case []any:
		items := make([]starlark.Value, len(v))
		for i, item := range v {
			items[i] = toStarlark(item)
		}
		return starlark.NewList(items)
	case map[string]any:
		dict := starlark.NewDict(len(v))
		for _, key := range sortedKeys(make([]string, 0, 8), v) {
			put(dict, key, toStarlark(v[key]))
		}
		return dict
	}
	panic(fmt.Sprintf("script: %T is not a JSON value", v))
}

func sortedKeys(keys []string, object map[string]any) []string {
	keys = slices.AppendSeq(keys, maps.Keys(object))
	slices.Sort(keys)
	return keys
}

// toFrozen returns a copy that calls may share.
func toFrozen(v any) starlark.Value {
	value := toStarlark(v)
	value.Freeze()
	return value
}

// conversion is what a field's [memo.Slot] keeps: the last value read, in both forms.
type conversion struct {
	source any
	value  starlark.Value
	items  []starlark.Value // behind value, if it is a list, with room to grow
}

// remembered converts a list or an object, and reuses the parts that it shares
// with the field's last value.
func remembered(state events.State, field string, v any) starlark.Value {
	var slot *memo.Slot
	if keeper, ok := state.(memo.Keeper); ok {
		slot = keeper.Memo(field)
	}
	if slot == nil {
		return toFrozen(v)
	}
	slot.Lock()
	defer slot.Unlock()
	last, ok := slot.Kept.(*conversion)
	if !ok {
		last = new(conversion)
		slot.Kept = last
	}
	return last.convert(v)
}

func (c *conversion) convert(v any) starlark.Value {
	if !identical(c.source, v) {
		if list, ok := v.([]any); ok {
			return c.list(list)
		}
		c.object(v.(map[string]any))
	}
	return c.value
}

func (c *conversion) list(list []any) starlark.Value {
	old, _ := c.source.([]any)
	items := c.items
	if len(old) == 0 || len(list) == 0 || &old[0] != &list[0] {
		items = make([]starlark.Value, 0, len(list))
	} else if len(list) < len(old) {
		items = slices.Clone(items[:len(list)]) // another call may still read the rest
	}
	for i := len(items); i < len(list); i++ {
		if i < len(old) && identical(old[i], list[i]) {
			items = append(items, c.items[i])
		} else {
			items = append(items, toFrozen(list[i]))
		}
	}
	*c = conversion{source: list, value: frozenList(items), items: items}
	return c.value
}

func (c *conversion) object(object map[string]any) {
	old, _ := c.source.(map[string]any)
	dict := starlark.NewDict(len(object))
	for _, key := range sortedKeys(nil, object) {
		if before, ok := old[key]; ok && identical(before, object[key]) {
			kept, _, _ := c.value.(*starlark.Dict).Get(starlark.String(key))
			put(dict, key, kept)
		} else {
			put(dict, key, toStarlark(object[key]))
		}
	}
	dict.Freeze()
	*c = conversion{source: object, value: dict}
}

// identical reports whether two JSON values are the very same, without looking
// inside them. That implies equal, since values are never modified.
func identical(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, ok := b.([]any)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
	}
	return events.Equal(a, b)
}

var frozenFlag, hasFrozenFlag = reflect.TypeFor[starlark.List]().FieldByName("frozen")

// frozenList makes a list of items that are frozen already. List.Freeze would
// visit each again, and so every step would cost the length of a growing list.
func frozenList(items []starlark.Value) *starlark.List {
	list := starlark.NewList(slices.Clip(items))
	if hasFrozenFlag && frozenFlag.Type.Kind() == reflect.Bool {
		*(*bool)(unsafe.Add(unsafe.Pointer(list), frozenFlag.Offset)) = true
	}
	list.Freeze()
	return list
}
