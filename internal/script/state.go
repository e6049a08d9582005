package script

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/foldgraph/foldgraph/events"
)

var errReadOnly = errors.New(`state is read-only; return the change, as in return {"field": value}`)

// stateView is the state as a script indexes, searches or loops over it. It
// converts a field when the script first reads it. Any other use gets [stateView.whole].
type stateView struct {
	opaque
	fields events.State
	read   map[string]starlark.Value // the lists and dicts converted so far
	dict   *starlark.Dict
	copier *meter // set for a Send's input, whose conversions no other call shares
}

func (*stateView) Type() string { return "dict" }

// Get implements [starlark.Mapping].
func (s *stateView) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, ok := key.(starlark.String)
	if !ok {
		return nil, false, nil
	}
	return s.field(string(name))
}

// Has implements [starlark.Container], without converting the field.
func (s *stateView) Has(key starlark.Value) (found bool, _ error) {
	if name, ok := key.(starlark.String); ok {
		_, found = s.fields.Get(string(name))
	}
	return found, nil
}

// SetKey implements [starlark.HasSetKey], to refuse with advice.
func (*stateView) SetKey(_, _ starlark.Value) error { return errReadOnly }

// Iterate implements [starlark.Iterable].
func (s *stateView) Iterate() starlark.Iterator { return s.keys().Iterate() }

// Len implements [starlark.Sequence].
func (s *stateView) Len() int { return len(s.fields.Names()) }

// AttrNames implements [starlark.HasAttrs].
func (*stateView) AttrNames() []string { return []string{"get", "keys"} }

// Attr implements [starlark.HasAttrs].
func (s *stateView) Attr(name string) (starlark.Value, error) {
	switch name {
	case "get":
		return stateGet.BindReceiver(s), nil
	case "keys":
		return stateKeys.BindReceiver(s), nil
	}
	return nil, nil
}

var stateGet = newBuiltin("get", func(in invocation) (starlark.Value, error) {
	var key, fallback starlark.Value = nil, starlark.None
	if err := in.unpackPositional(1, &key, &fallback); err != nil {
		return nil, err
	}
	if value, found, err := in.builtin.Receiver().(*stateView).Get(key); found || err != nil {
		return value, err
	}
	return fallback, nil
})

var stateKeys = newBuiltin("keys", func(in invocation) (starlark.Value, error) {
	if err := in.unpackPositional(0); err != nil {
		return nil, err
	}
	return in.builtin.Receiver().(*stateView).keys(), nil
})

func (s *stateView) keys() *starlark.List {
	names := s.fields.Names()
	keys := make([]starlark.Value, len(names))
	for i, name := range names {
		keys[i] = starlark.String(name)
	}
	return starlark.NewList(keys)
}

func (s *stateView) field(name string) (starlark.Value, bool, error) {
	if converted, ok := s.read[name]; ok {
		return converted, true, nil
	}
	value, present := s.fields.Get(name)
	if !present {
		return nil, false, nil
	}
	switch value.(type) {
	case []any, map[string]any:
		if s.copier != nil {
			if err := s.copier.acquireSlotToCopy(value); err != nil {
				return nil, false, err
			}
		}
		if s.read == nil {
			s.read = map[string]starlark.Value{}
		}
		converted := remembered(s.fields, name, value)
		s.read[name] = converted
		return converted, true, nil
	}
	return toStarlark(value), true, nil
}

// whole returns every field, as a frozen dict.
func (s *stateView) whole() (*starlark.Dict, error) {
	if s.dict != nil {
		return s.dict, nil
	}
	names := s.fields.Names()
	dict := starlark.NewDict(len(names))
	for _, name := range names {
		value, _, err := s.field(name)
		if err != nil {
			return nil, err
		}
		put(dict, name, value)
	}
	dict.Freeze()
	s.dict = dict
	return dict, nil
}

// put sets a key of a dict that is still being built, which cannot fail.
func put(dict *starlark.Dict, key string, value starlark.Value) {
	if err := dict.SetKey(starlark.String(key), value); err != nil {
		panic(fmt.Sprintf("script: set %q: %v", key, err))
	}
}
