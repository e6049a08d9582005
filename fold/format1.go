package fold

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// A barrier of format 1 is folded again by the rules that made it:
//   - A long decimal in a worker's write is rounded. Its records hold none.
//   - Scripts print floats in Starlark's way, and round the decimals that they parse.
//   - A write to a messages field is a list of objects, taken as they are.

// inFormat returns s for folding a barrier of that format. The state that the
// fold gives follows today's rules again.
func (s *state) inFormat(format int) *state {
	if format > 1 {
		return s
	}
	return &state{layout: s.layout, contents: s.contents, format1: true}
}

// field returns a declared field, with the reducer that the state's rules call for.
func (s *state) field(name string) *graph.Field {
	if s.format1 {
		return s.graph.Fields[name].InFormat1()
	}
	return s.graph.Fields[name]
}

// format1Write is a write to a field as format 1 took it. seed is for the IDs of messages.
func format1Write(field *graph.Field, write any, seed string) any {
	write = events.Rounded(write)
	if items, isList := write.([]any); isList && field.Reducer == graph.Messages {
		return withIDs(items, seed, func(id any) bool { return id == nil })
	}
	return write
}

func format1Targets(targets events.Targets) events.Targets {
	targets = slices.Clone(targets)
	for i := range targets {
		targets[i].Input.Value = events.Rounded(targets[i].Input.Value)
	}
	return targets
}
