package views

import (
	"maps"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

// Changes says what a step did to the state, field by field, and is nil for any
// other event. It costs what the step wrote, not what the state holds.
func Changes(e fold.Effects) (changes []Change) {
	if e.Checkpoint == nil {
		return nil
	}
	var before events.State = events.Object(nil)
	if e.Previous != nil {
		before = e.Previous.State()
	}
	if e.Decision.Kind == fold.DecidedRewind || e.Decision.Kind == fold.DecidedMigrate {
		return Compare(before, e.Checkpoint.State())
	}
	for _, name := range e.Checkpoint.Written() {
		changes = append(changes, fieldChanges(name, before, e.Checkpoint)...)
	}
	return changes
}

func fieldChanges(name string, before events.State, c *fold.Checkpoint) []Change {
	reducer, writes := c.Graph().Fields[name].Reducer, c.WritesTo(name)
	overwritten := len(writes) > 0 && writes[0].Overwrite
	if !overwritten && (reducer == graph.Merge || reducer == graph.Messages) {
		return merged(name, writes)
	}
	from, to := valueOf(before, name), valueOf(c.State(), name)
	if !overwritten && (reducer == graph.Append || reducer == graph.Union) && from.Present {
		return appended(name, from, to)
	}
	changes := CompareField(name, from, to)
	if len(changes) > 2 { // the whole value is easier to read than many details
		return []Change{{Field: name, Path: name, Op: Changed, From: from, To: to}}
	}
	return changes
}

// appended gives the new items of a list that can only grow.
func appended(name string, from, to events.Optional) []Change {
	old, _ := from.Value.([]any)
	items, _ := to.Value.([]any)
	if len(items) <= len(old) {
		return nil
	}
	return []Change{{Field: name, Path: name, Op: Appended, To: events.Some(items[len(old):])}}
}

// merged joins writes that are objects, or lists of messages, into one.
func merged(name string, writes []fold.FieldWrite) []Change {
	keys, messages := map[string]any{}, []any{}
	for _, w := range writes {
		switch v := w.Value.(type) {
		case map[string]any:
			maps.Copy(keys, v)
		case []any:
			messages = append(messages, v...)
		}
	}
	switch {
	case len(keys) > 0:
		return []Change{{Field: name, Path: name, Op: Merged, To: events.Some(keys)}}
	case len(messages) > 0:
		return []Change{{Field: name, Path: name, Op: Merged, To: events.Some(messages)}}
	}
	return nil
}

func valueOf(state events.State, name string) events.Optional {
	value, present := state.Get(name)
	return events.Optional{Value: value, Present: present}
}
