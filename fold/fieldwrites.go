package fold

import (
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// FieldWrite is one value that a checkpoint folded into a field.
type FieldWrite struct {
	By    *Contribution
	Value any
	// Overwrite means that the value replaced the field's, and did not go through its reducer.
	Overwrite bool
}

// Written returns the sorted names of the fields that the checkpoint's contributions write.
// A rewind and a migration have none: they replace the state.
func (c *Checkpoint) Written() []string {
	written := map[string]bool{}
	for _, by := range c.Contributions {
		for _, update := range by.Updates {
			for name := range update {
				written[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(written))
}

// WritesTo returns the writes to a field that the checkpoint folded, in fold order. It
// leaves out those that an Overwrite won over, so only the first can be one.
func (c *Checkpoint) WritesTo(name string) (folded []FieldWrite) {
	var writes []fieldWrite
	for _, by := range c.Contributions {
		for _, update := range by.Updates {
			if value, written := update[name]; written {
				writes = append(writes, fieldWrite{by, value})
			}
		}
	}
	if len(writes) == 0 {
		return nil
	}
	writes, _ = surviving(c.state.field(name), writes) // with a conflict there would be no checkpoint
	for _, w := range writes {
		value, overwrites := events.AsOverwrite(w.value)
		folded = append(folded, FieldWrite{w.by, value, overwrites})
	}
	return folded
}
