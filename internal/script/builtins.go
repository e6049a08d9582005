package script

import (
	"maps"
	"slices"

	"go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// invocation is one call of a built-in.
type invocation struct {
	run     *run
	builtin *starlark.Builtin
	args    starlark.Tuple
	kwargs  []starlark.Tuple
}

type builtinFunc func(in invocation) (starlark.Value, error)

func newBuiltin(name string, f builtinFunc) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(
		thread *starlark.Thread, builtin *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
	) (starlark.Value, error) {
		return f(invocation{runOf(thread), builtin, args, kwargs})
	})
}

func (in invocation) unpack(pairs ...any) error {
	return starlark.UnpackArgs(in.builtin.Name(), in.args, in.kwargs, pairs...)
}

func (in invocation) unpackPositional(least int, into ...any) error {
	return starlark.UnpackPositionalArgs(in.builtin.Name(), in.args, in.kwargs, least, into...)
}

// forward calls another built-in with the same arguments.
func (in invocation) forward(to *starlark.Builtin) (starlark.Value, error) {
	return to.CallInternal(&in.run.thread, in.args, in.kwargs)
}

// numberBuiltins replace those of Starlark's built-ins that compute with numbers,
// order them or print them.
func numberBuiltins() starlark.StringDict {
	replaced := starlark.StringDict{}
	replace := func(wrap func(*starlark.Builtin) *starlark.Builtin, names ...string) {
		for _, name := range names {
			replaced[name] = wrap(starlark.Universe[name].(*starlark.Builtin))
		}
	}
	replace(computing, "abs", "float", "int", "type")
	replace(ordering, "sorted", "min", "max")
	replace(printing, "str", "repr", "fail")
	return replaced
}

func mathModule() *starlarkstruct.Module {
	members := maps.Clone(math.Module.Members)
	for name, member := range members {
		if function, isFunction := member.(*starlark.Builtin); isFunction {
			members[name] = computing(function)
		}
	}
	return &starlarkstruct.Module{Name: "math", Members: members}
}

// wrapBuiltin returns a built-in of the same name that calls wrapper. Under
// format 1 it calls the original.
func wrapBuiltin(original *starlark.Builtin, wrapper builtinFunc) *starlark.Builtin {
	return newBuiltin(original.Name(), func(in invocation) (starlark.Value, error) {
		if in.run.script.format1 {
			return in.forward(original)
		}
		return wrapper(in)
	})
}

// converting passes each argument of a built-in through convert.
func converting(builtin *starlark.Builtin, convert func(starlark.Value) starlark.Value) *starlark.Builtin {
	return wrapBuiltin(builtin, func(in invocation) (starlark.Value, error) {
		named := make([]starlark.Tuple, len(in.kwargs))
		for i, pair := range in.kwargs {
			named[i] = starlark.Tuple{pair[0], convert(pair[1])}
		}
		return builtin.CallInternal(&in.run.thread, convertEach(in.args, convert), named)
	})
}

func convertEach(items starlark.Indexable, convert func(starlark.Value) starlark.Value) starlark.Tuple {
	converted := make(starlark.Tuple, items.Len())
	for i := range converted {
		converted[i] = convert(items.Index(i))
	}
	return converted
}

func computing(builtin *starlark.Builtin) *starlark.Builtin { return converting(builtin, asFloat) }

func printing(builtin *starlark.Builtin) *starlark.Builtin { return converting(builtin, printable) }

// ordering gives sorted, min or max a key that orders decimals among other
// numbers. The items themselves come back, with their digits.
func ordering(builtin *starlark.Builtin) *starlark.Builtin {
	return wrapBuiltin(builtin, func(in invocation) (_ starlark.Value, err error) {
		r, args, kwargs := in.run, slices.Clone(in.args), slices.Clone(in.kwargs)
		named := slices.IndexFunc(kwargs, func(pair starlark.Tuple) bool { return pair[0] == keyName })
		switch {
		case builtin.Name() == "sorted" && len(args) > 1:
			args[1], err = r.orderingKey(args[1])
		case named >= 0:
			var key starlark.Value
			key, err = r.orderingKey(kwargs[named][1])
			kwargs[named] = starlark.Tuple{keyName, key}
		default:
			kwargs = append(kwargs, starlark.Tuple{keyName, itemAsKey})
		}
		if err != nil {
			return nil, err
		}
		return builtin.CallInternal(&r.thread, args, kwargs)
	})
}

const keyName = starlark.String("key")

var itemAsKey = newBuiltin("key", func(in invocation) (starlark.Value, error) {
	return sortKeyOf(in.args[0]), nil
})

// orderingKey wraps a script's own key function. It leaves what is no function
// for the built-in to refuse.
func (r *run) orderingKey(key starlark.Value) (starlark.Value, error) {
	if _, isFunction := key.(starlark.Callable); !isFunction {
		return key, nil
	}
	key, err := r.callee(key)
	call := func(in invocation) (starlark.Value, error) {
		v, err := starlark.Call(&r.thread, key, in.args, nil)
		return sortKeyOf(v), err
	}
	return newBuiltin("key", call), err
}
