package script

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/foldgraph/foldgraph/events"
)

const (
	// shareBytes is the size from which a list or dict that is met twice is converted once.
	shareBytes = 256
	// maxExportBytes bounds a result's memory, which for tiny objects is 40 times their JSON.
	maxExportBytes = 512 << 20
	objectBytes    = 336
	maxPathBytes   = 120
)

// exporter turns Starlark values into JSON values. It counts as it goes, because a
// small heap of shared lists can stand for a huge document.
type exporter struct {
	limit   int
	ordered bool // dicts become [events.Members]
	size    int  // as JSON
	memory  int
	deepest int
	shared  map[starlark.Value]exported
	kept    *conversion // a reducer's old, whose items need no converting or counting
	path    string      // to the value that was refused
}

type exported struct {
	value        any
	size, height int
}

func (e *exporter) export(v starlark.Value) (any, *events.Error) {
	value, failure := e.value(v, 0)
	if failure != nil && e.path != "" {
		failure.Message += " (at " + e.path + ")"
	}
	return value, failure
}

func (e *exporter) value(v starlark.Value, depth int) (any, *events.Error) {
	switch v := v.(type) {
	case starlark.NoneType:
		return nil, e.count(4)
	case starlark.Bool:
		return bool(v), e.count(4)
	case starlark.String:
		return string(v), e.text(string(v))
	case starlark.Int:
		if n, small := v.Int64(); small {
			return e.number(n)
		}
		return e.number(v.BigInt())
	case starlark.Float:
		if f := float64(v); math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, events.Errorf(events.BadValue, "JSON cannot hold the number %v", v)
		}
		return e.number(float64(v))
	case decimal:
		return e.number(v.exact)
	case startime.Time:
		text := time.Time(v).Format(time.RFC3339Nano)
		return text, e.text(text)
	case starlark.Tuple:
		return e.list(v, depth+1)
	case *starlark.List, *starlark.Dict:
		return e.container(v, depth)
	}
	return nil, events.Errorf(events.BadValue, "JSON cannot hold a value of type %s%s", v.Type(), exportAdvice(v))
}

func exportAdvice(v starlark.Value) string {
	switch v.(type) {
	case *starlark.Set:
		return "; write sorted(x) to make a list"
	case startime.Duration:
		return "; write str(x) or x.seconds"
	case starlark.Bytes:
		return "; write str(x) to make text"
	case starlark.Iterable:
		return "; write list(x) to make a list"
	}
	return ""
}

func (e *exporter) number(n any) (any, *events.Error) { return n, e.count(events.JSONSize(n)) }

func (e *exporter) text(s string) *events.Error {
	if failure := e.count(len(s) + 2); failure != nil {
		return failure
	}
	if !utf8.ValidString(s) {
		return events.Errorf(events.BadValue,
			"the text %.40q is not valid UTF-8; strings are bytes, so cut them by list(s.codepoints())", s)
	}
	return nil
}

func (e *exporter) count(bytes int) *events.Error {
	e.size += bytes
	if e.size > e.limit {
		return events.Errorf(events.TooLarge,
			"the value is larger than the limit of %d MiB; store it elsewhere and write a reference", e.limit>>20)
	}
	return nil
}

// open accounts for a list or an object at that depth.
func (e *exporter) open(depth, items, memory int) *events.Error {
	e.deepest = max(e.deepest, depth)
	if depth > events.MaxDepth {
		return events.Errorf(events.BadValue, "%v", errNesting)
	}
	e.memory += memory
	if e.memory > maxExportBytes {
		return events.Errorf(events.TooLarge, "the value needs more than the limit of %d MiB of memory",
			maxExportBytes>>20)
	}
	return e.count(1 + max(items, 1))
}

func (e *exporter) container(v starlark.Value, depth int) (value any, failure *events.Error) {
	if known, ok := e.shared[v]; ok {
		return known.value, e.open(depth+known.height, known.size-1, 0)
	}
	size, deepest := e.size, e.deepest
	e.deepest = depth
	if dict, ok := v.(*starlark.Dict); ok {
		value, failure = e.object(dict, depth+1)
	} else {
		value, failure = e.list(v.(*starlark.List), depth+1)
	}
	if failure == nil && depth > 0 && e.size-size >= shareBytes {
		if e.shared == nil {
			e.shared = map[starlark.Value]exported{}
		}
		e.shared[v] = exported{value, e.size - size, e.deepest - depth}
	}
	e.deepest = max(e.deepest, deepest)
	return value, failure
}

func (e *exporter) list(list starlark.Indexable, depth int) (_ any, failure *events.Error) {
	failure = e.open(depth, list.Len(), boxBytes+itemBytes*list.Len())
	if failure != nil {
		return nil, failure
	}
	items := make([]any, list.Len())
	for i := range items {
		if depth == 1 && e.kept != nil {
			var unchanged bool
			items[i], unchanged = e.kept.itemAt(i, list.Index(i))
			if unchanged {
				continue
			}
		}
		items[i], failure = e.value(list.Index(i), depth)
		if failure != nil {
			return nil, e.inside(starlark.MakeInt(i), failure)
		}
	}
	return items, nil
}

func (e *exporter) object(dict *starlark.Dict, depth int) (_ any, failure *events.Error) {
	failure = e.open(depth, 2*dict.Len(), objectBytes+4*itemBytes*max(dict.Len()-8, 0))
	if failure != nil {
		return nil, failure
	}
	object := make(map[string]any, dict.Len())
	for _, entry := range dict.Items() { // which allocates less than Entries does
		key, item := entry[0], entry[1]
		name, ok := key.(starlark.String)
		if !ok {
			return nil, events.Errorf(events.BadValue,
				"a JSON key is a string, and this one has type %s; write str(key)", key.Type())
		}
		failure = e.text(string(name))
		if failure != nil {
			return nil, failure
		}
		if depth == 1 && e.kept != nil {
			if before, unchanged := e.kept.entryAt(name, item); unchanged {
				object[string(name)] = before
				continue
			}
		}
		object[string(name)], failure = e.value(item, depth)
		if failure != nil {
			return nil, e.inside(key, failure)
		}
	}
	if e.ordered {
		return inOrder(object, dict.Keys()), nil
	}
	return object, nil
}

func inOrder(object map[string]any, keys []starlark.Value) events.Members {
	members := make(events.Members, len(keys))
	for i, key := range keys {
		name := string(key.(starlark.String))
		members[i] = events.Member{Key: name, Value: object[name]}
	}
	return members
}

// inside notes, on the way out, where a failure arose.
func (e *exporter) inside(key starlark.Value, failure *events.Error) *events.Error {
	e.path = fmt.Sprintf("[%.60s]%s", key.String(), e.path)
	if len(e.path) > maxPathBytes {
		e.path = e.path[:maxPathBytes] + "…"
	}
	return failure
}
