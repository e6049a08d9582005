package fold

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// Inherited returns the state that a subgraph's run names: that of its owner's
// checkpoint, or a copy for which [IsInherited] holds.
type Inherited func(from *events.Inheritance) (events.State, error)

// IsInherited reports whether values are those that a run names.
func IsInherited(from *events.Inheritance, values map[string]any) bool {
	return digestValues(values) == from.Values
}

func digestValues(values map[string]any) string {
	d := newDigester()
	d.value(values)
	return d.finish()
}

// SubgraphRun returns the run that does a subgraph's task. It starts from a Send's
// input, or from the owner's values of the fields that both graphs declare.
func (task *Task) SubgraphRun(id string) *events.Run {
	g := task.Node.Subgraph
	run := &events.Run{ID: id, Version: g.Version, Context: task.Message.Context, Input: map[string]any{}}
	for _, name := range slices.Sorted(maps.Keys(g.Fields)) {
		if task.Graph.Fields[name] != nil || task.Message.Call != nil { // all that a called one writes is its result
			run.Shares = append(run.Shares, name)
		}
	}
	if task.State == nil {
		run.Input, _ = task.Input.(map[string]any)
		return run
	}
	owner, inherited, bytes := task.Checkpoint, map[string]any{}, 0
	for _, name := range run.Shares {
		value, present := task.State.Get(name)
		if !present || value == nil && g.Fields[name].Reducer != graph.NoReducer {
			continue
		}
		bytes += owner.state.contentOf(name).size().JSON
		if bytes <= events.MaxValueBytes && fitsField(g.Fields[name], value) == nil {
			inherited[name] = value
		} else {
			run.Input[name] = events.Overwrite(value) // to be converted or refused, as any input is
		}
	}
	if len(inherited) > 0 {
		run.Inherits = &events.Inheritance{
			Step: owner.Record.Step, Checkpoint: owner.Digest,
			Fields: slices.Sorted(maps.Keys(inherited)), Values: digestValues(inherited),
		}
	}
	return run
}

// contentOf is nil for a field that is absent or not declared.
func (s *state) contentOf(name string) content {
	if at, declared := s.index[name]; declared {
		return s.contents[at]
	}
	return nil
}

// inherit returns the state that a run's input is folded into: before, with the values that the run inherits.
func (t *Thread) inherit(before *state, run *events.Run) (*state, error) {
	if run == nil || run.Inherits == nil {
		return before, nil
	}
	if t.Inherited == nil {
		return nil, errors.New("it starts from its owner's state, which this reader cannot get")
	}
	owner, err := t.Inherited(run.Inherits)
	if err != nil {
		return nil, err
	}
	return before.take(owner, run.Inherits.Fields)
}

// take returns s with another state's values of some fields.
func (s *state) take(from events.State, fields []string) (*state, error) {
	taken := &state{layout: s.layout, contents: slices.Clone(s.contents)}
	for _, name := range fields {
		field := s.graph.Fields[name]
		if field == nil {
			return nil, fmt.Errorf("it inherits the field %q, which it does not declare", name)
		}
		held, err := holdLike(field, from)
		if err != nil {
			return nil, fmt.Errorf("it inherits the field %q: %w", name, err)
		}
		taken.contents[s.index[name]] = held
	}
	return taken, nil
}

// holdLike shares the content of a field that both states declare alike, so that
// taking it does not cost its size.
func holdLike(field *graph.Field, from events.State) (content, error) {
	if other, isFolded := from.(*state); isFolded && other.contentOf(field.Name) != nil {
		if theirs := other.graph.Fields[field.Name]; theirs.Reducer == field.Reducer && theirs.Type == field.Type {
			return other.contentOf(field.Name), nil
		}
	}
	value, present := from.Get(field.Name)
	if !present {
		return nil, errors.New("its owner had no value for it")
	}
	if err := fitsField(field, value); err != nil {
		return nil, err
	}
	return hold(field, value), nil
}

// Inherits is what the thread's present run has taken from its owner, or nil.
func (t *Thread) Inherits() *events.Inheritance { return t.control.Current.Inherits }

// inheritance is nil unless this is the checkpoint that took values from the thread's owner.
func (c *Checkpoint) inheritance() *events.Inheritance {
	if c.Record.Source != events.SourceInput || c.Record.Run == nil {
		return nil
	}
	return c.Record.Run.Inherits
}

// showInherited lists what the checkpoint has inherited as writes of its input, for
// those who ask where a value came from.
func (c *Checkpoint) showInherited() {
	from := c.inheritance()
	if from == nil {
		return
	}
	input, update := *c.Contributions[0], map[string]any{}
	for _, name := range from.Fields {
		value, _ := c.state.Get(name)
		update[name] = events.Overwrite(value)
	}
	for _, given := range input.Updates {
		maps.Copy(update, given)
	}
	input.Updates = []map[string]any{update}
	c.Contributions = []*Contribution{&input}
}
