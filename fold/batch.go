package fold

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// reduceAll gives a Go reducer a superstep's writes at once, so that the field
// is converted once and not once for each. It returns nil if the writes must be
// folded one by one, which also finds the one that a failure is due to.
func reduceAll(field *graph.Field, old content, writes []fieldWrite) content {
	overwrites := func(w fieldWrite) bool { _, ok := events.AsOverwrite(w.value); return ok }
	if field.ReduceAll == nil || len(writes) < 2 || slices.ContainsFunc(writes, overwrites) {
		return nil
	}
	values := written(writes)
	if old != nil {
		values = slices.Insert(values, 0, old.value())
	}
	now, err := field.ReduceAll(values[0], values[1:])
	if err != nil || fitsField(field, now) != nil {
		return nil
	}
	return hold(field, now)
}
