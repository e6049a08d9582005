package fold

import (
	"fmt"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/memo"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

// layout is what all states under one definition share.
type layout struct {
	graph *graph.Graph
	names []string // of the declared fields, sorted
	index map[string]int
	memos []memo.Slot
	wiring
}

// state is the fields at one checkpoint. It never changes.
type state struct {
	*layout
	contents []content // nil where a field is absent
	format1  bool      // it folds the next barrier by the rules of format 1
}

// newState gives each field its value, or else its starting value. It fails if
// the values do not fit the definition.
func newState(g *graph.Graph, values map[string]any) (*state, error) {
	names := slices.Sorted(maps.Keys(g.Fields))
	s := &state{
		layout: &layout{
			graph: g, names: names, wiring: wire(g),
			index: make(map[string]int, len(names)), memos: make([]memo.Slot, len(names)),
		},
		contents: make([]content, len(names)),
	}
	for _, name := range events.Object(values).Names() {
		if g.Fields[name] == nil {
			return nil, fmt.Errorf("the field %q holds a value, and is not declared%s",
				name, phrase.Suggest(name, names))
		}
	}
	for at, name := range names {
		s.index[name] = at
		field := g.Fields[name]
		v, present := values[name]
		if !present {
			v, present = field.Start.Value, field.Start.Present
		}
		if !present {
			continue
		}
		if err := fitsField(field, v); err != nil {
			return nil, fmt.Errorf("the field %q: %w", name, err)
		}
		s.contents[at] = hold(field, v)
	}
	return s, nil
}

// under returns s under the definition g. A nil s is a new thread's state.
func (s *state) under(g *graph.Graph) (*state, error) {
	switch {
	case s == nil:
		return newState(g, nil)
	case s.graph.Version == g.Version:
		return s, nil
	}
	return newState(g, events.Values(s))
}

func (s *state) Names() []string {
	names := make([]string, 0, len(s.names))
	for at, name := range s.names {
		if s.contents[at] != nil {
			names = append(names, name)
		}
	}
	return names
}

func (s *state) Get(name string) (any, bool) {
	at, declared := s.index[name]
	if !declared || s.contents[at] == nil {
		return nil, false
	}
	return s.contents[at].value(), true
}

var _ memo.Keeper = (*state)(nil)

func (s *state) Memo(name string) *memo.Slot {
	if at, declared := s.index[name]; declared {
		return &s.memos[at]
	}
	return nil
}

func (s *state) size() (total events.Size) {
	for _, c := range s.contents {
		if c != nil {
			total = total.Plus(c.size())
		}
	}
	return total
}

// only limits a state to the fields that a node reads.
type only struct {
	*state
	reads []string
}

func (o only) Names() []string {
	return slices.DeleteFunc(o.state.Names(), func(name string) bool { return !slices.Contains(o.reads, name) })
}

func (o only) Get(name string) (any, bool) {
	if !slices.Contains(o.reads, name) {
		return nil, false
	}
	return o.state.Get(name)
}

func (s *state) seenBy(node *graph.Node) events.State {
	if node.Reads == nil {
		return s
	}
	return only{s, node.Reads}
}
