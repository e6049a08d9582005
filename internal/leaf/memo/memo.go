// Package memo lets a reader of the state keep its own converted form of a
// field from step to step.
package memo

import "sync"

// Slot holds what a reader has kept. The field may have changed since, so the
// reader checks what it finds.
type Slot struct {
	sync.Mutex
	Kept any
}

// Keeper is a state that has slots.
type Keeper interface {
	// Memo returns the slot of a field, or nil.
	Memo(field string) *Slot
}
