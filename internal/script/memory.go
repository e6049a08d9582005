package script

import (
	"context"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/foldgraph/foldgraph/events"
)

// Memory is the store of items that all threads share, as one task reaches it. A
// namespace is the JSON value that the script gave.
type Memory interface {
	// Put stores a value. Searches look at text, or if it is empty at the value's strings.
	Put(ctx context.Context, namespace any, key string, value any, text string) error
	// Get returns a value, or nil if there is none.
	Get(ctx context.Context, namespace any, key string) (any, error)
	// Search returns items as JSON values, best first.
	Search(ctx context.Context, namespace any, query string, filter map[string]any, limit int) ([]any, error)
	// Delete removes an item, if there is one.
	Delete(ctx context.Context, namespace any, key string) error
}

const (
	defaultSearchLimit = 5
	memorySteps        = 5_000 // a round trip to the store
)

var memoryModule = &starlarkstruct.Module{Name: "memory", Members: starlark.StringDict{
	"put":    memoryCall("memory.put", memoryPut),
	"get":    memoryCall("memory.get", memoryGet),
	"search": memoryCall("memory.search", memorySearch),
	"delete": memoryCall("memory.delete", memoryDelete),
}}

// recallModule is memory for a script that may only read it.
var recallModule = &starlarkstruct.Module{Name: "memory", Members: starlark.StringDict{
	"get": memoryModule.Members["get"], "search": memoryModule.Members["search"],
}}

// unpacker reads a call's arguments as [starlark.UnpackArgs] does.
type unpacker func(pairs ...any) error

func memoryCall(name string, call func(*run, unpacker) (any, error)) *starlark.Builtin {
	return newBuiltin(name, func(in invocation) (starlark.Value, error) {
		r := in.run
		if r.env.Memory == nil {
			return nil, fmt.Errorf("%s: this process has no memory store", name)
		}
		var badArguments error
		result, err := call(r, func(pairs ...any) error {
			badArguments = in.unpack(pairs...)
			return badArguments
		})
		if badArguments != nil {
			return nil, badArguments
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		value := toStarlark(result)
		if err := r.print(value); err != nil {
			return nil, err
		}
		return value, r.work(memorySteps)
	})
}

func memoryPut(r *run, unpack unpacker) (any, error) {
	var (
		ns        namespace
		key, text string
		value     starlark.Value
	)
	if err := unpack("ns", &ns, "key", &key, "value", &value, "text??", &text); err != nil {
		return nil, err
	}
	stored, err := r.exportArgument(value)
	if err != nil {
		return nil, err
	}
	return nil, r.env.Memory.Put(r.ctx, ns.value, key, stored, text)
}

func memoryGet(r *run, unpack unpacker) (any, error) {
	var (
		ns  namespace
		key string
	)
	if err := unpack("ns", &ns, "key", &key); err != nil {
		return nil, err
	}
	return r.env.Memory.Get(r.ctx, ns.value, key)
}

func memorySearch(r *run, unpack unpacker) (any, error) {
	var (
		ns     namespace
		query  string
		filter = new(starlark.Dict)
		limit  = defaultSearchLimit
	)
	if err := unpack("ns", &ns, "query??", &query, "filter??", &filter, "limit??", &limit); err != nil {
		return nil, err
	}
	conditions, err := r.exportArgument(filter)
	if err != nil {
		return nil, err
	}
	return r.env.Memory.Search(r.ctx, ns.value, query, conditions.(map[string]any), limit)
}

func memoryDelete(r *run, unpack unpacker) (any, error) {
	var (
		ns  namespace
		key string
	)
	if err := unpack("ns", &ns, "key", &key); err != nil {
		return nil, err
	}
	return nil, r.env.Memory.Delete(r.ctx, ns.value, key)
}

// namespace is an argument that is left for the store to read.
type namespace struct{ value any }

// Unpack implements [starlark.Unpacker].
func (ns *namespace) Unpack(v starlark.Value) error {
	out := exporter{limit: events.MaxValueBytes}
	value, failure := out.export(v)
	if failure != nil {
		return failure
	}
	ns.value = value
	return nil
}
