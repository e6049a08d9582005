package events

import (
	"maps"
	"slices"
)

// State is a read-only view of a thread's fields. A field costs nothing until
// it is read. A State is safe for concurrent use.
type State interface {
	// Names lists the fields that are present, sorted.
	Names() []string
	// Get returns a field's value.
	Get(name string) (value any, present bool)
}

// Object is a [State] over a plain JSON object.
type Object map[string]any

// Names lists the keys, sorted.
func (o Object) Names() []string { return slices.Sorted(maps.Keys(o)) }

// Get returns a key's value.
func (o Object) Get(name string) (any, bool) {
	v, ok := o[name]
	return v, ok
}

// Values reads every field of a state.
func Values(s State) map[string]any {
	names := s.Names()
	values := make(map[string]any, len(names))
	for _, name := range names {
		values[name], _ = s.Get(name)
	}
	return values
}
