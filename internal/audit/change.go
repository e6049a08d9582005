package audit

import (
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

// Changes says what a barrier did to the state, field by field, and is nil for
// any other record. It costs what the step wrote, not what the state holds.
func (m *Moment) Changes() (changes []Change) {
	if m.Step == nil {
		return nil
	}
	var before events.State = events.Object(nil)
	if m.before != nil {
		before = m.before.State()
	}
	after := m.Checkpoint.State()
	if m.Step.Source == events.SourceRewind || m.Step.Source == events.SourceMigrate {
		return Compare(before, after)
	}
	for _, name := range writtenFields(m.Checkpoint) {
		reducer := m.Checkpoint.Graph().Fields[name].Reducer
		writes, overwritten := writesTo(m.Checkpoint, name)
		if !overwritten && (reducer == graph.Merge || reducer == graph.Messages) {
			changes = append(changes, merged(name, writes)...)
			continue
		}
		from, to := valueOf(before, name), valueOf(after, name)
		old, _ := from.Value.([]any)
		items, _ := to.Value.([]any)
		switch grows := !overwritten && (reducer == graph.Append || reducer == graph.Union) && from.Present; {
		case grows && len(items) > len(old):
			changes = append(changes, Change{Field: name, Path: name, Op: Appended, To: events.Some(items[len(old):])})
		case !grows:
			changes = append(changes, summarizeChange(name, from, to)...)
		}
	}
	return changes
}

// summarizeChange gives a field's change in detail if that is short, and else as a whole.
func summarizeChange(name string, from, to events.Optional) []Change {
	changes := compareField(name, from, to)
	if len(changes) > 2 {
		return []Change{{Field: name, Path: name, Op: Changed, From: from, To: to}}
	}
	return changes
}

// merged joins writes that are objects, or lists of messages, into one.
func merged(name string, writes []fieldWrite) []Change {
	keys, messages := map[string]any{}, []any{}
	for _, w := range writes {
		switch v := w.value.(type) {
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

func writtenFields(c *fold.Checkpoint) []string {
	written := map[string]bool{}
	for _, contribution := range c.Contributions {
		for _, update := range contribution.Updates {
			for name := range update {
				written[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(written))
}

type fieldWrite struct {
	by    *fold.Contribution
	value any
}

// writesTo returns a checkpoint's writes to a field, without those that an
// Overwrite wins over. If there is one, it comes first, unwrapped.
func writesTo(c *fold.Checkpoint, name string) (writes []fieldWrite, overwritten bool) {
	for _, by := range c.Contributions {
		for _, update := range by.Updates {
			write, written := update[name]
			switch value, overwrites := events.AsOverwrite(write); {
			case overwrites:
				writes, overwritten = []fieldWrite{{by, value}}, true
			case written && (!overwritten || by == writes[0].by):
				writes = append(writes, fieldWrite{by, value})
			}
		}
	}
	return writes, overwritten
}

func valueOf(state events.State, name string) events.Optional {
	value, present := state.Get(name)
	return events.Optional{Value: value, Present: present}
}
