package events

import (
	"maps"
	"slices"
	"sync"
)

// State is a read-only view of a thread's fields. A field costs nothing until
// it is read. A State is safe for concurrent use.
type State interface {
	// Names lists the fields that are present, sorted.
	Names() []string
	// Get returns a field's value.
	Get(name string) (value any, present bool)
	// Memo returns a slot that follows the field from step to step, or nil.
	Memo(name string) *Memo
}

// Memo lets a reader keep its own converted form of a field between reads. The
// field may have changed since, so the reader checks what it finds.
type Memo struct {
	sync.Mutex
	Kept any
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

// Memo returns nil.
func (Object) Memo(string) *Memo { return nil }

// Values reads every field of a state.
func Values(s State) map[string]any {
	names := s.Names()
	values := make(map[string]any, len(names))
	for _, name := range names {
		values[name], _ = s.Get(name)
	}
	return values
}
