package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Trial is how one thread fares under another definition.
type Trial struct {
	Thread string `json:"thread"`
	Same   bool   `json:"same"`
	Steps  int    `json:"steps"` // how many came out the same
	// Difference is the first one, unless Same.
	Difference *Difference `json:"difference,omitzero"`
}

// Difference is how a step would differ: it would fail, or give other values
// or other tasks.
type Difference struct {
	Step   int           `json:"step"`
	Source events.Source `json:"source"`
	Ran    []Tally       `json:"ran,omitempty"`

	Error   *events.Error `json:"error,omitzero"`
	Fields  []TriedField  `json:"fields,omitempty"`
	Routing *TriedRouting `json:"routing,omitzero"`
}

// TriedField is a field's recorded value, the one that it would have, and the
// changes from the first to the second.
type TriedField struct {
	Field    string          `json:"field"`
	Recorded events.Optional `json:"recorded,omitzero"`
	Tried    events.Optional `json:"tried,omitzero"`
	Changes  []Change        `json:"-"`
}

// TriedRouting is the tasks that a step scheduled, and those that it would.
type TriedRouting struct {
	Recorded events.Targets `json:"recorded"`
	Tried    events.Targets `json:"tried"`
}

// ThreadsOf returns the IDs of a graph's threads, sorted, without subgraphs.
func (l *Log) ThreadsOf(ctx context.Context, graphName string) (threads []string, err error) {
	for summary, err := range l.Threads(ctx, Filter{Graph: graphName, TopLevel: true}) {
		if err != nil {
			return nil, err
		}
		threads = append(threads, summary.Thread)
	}
	slices.Sort(threads)
	return threads, nil
}

// Try folds a thread's recorded writes under g, up to the first difference. It
// runs reducers and routers, and no node.
func (l *Log) Try(ctx context.Context, g *graph.Graph, thread string) (*Trial, error) {
	if part := missingCode(g); part != "" {
		return nil, refusal.Refused("%s is Go code, which this process lacks; try the graph %q from a program that has it", part, g.Name)
	}
	result, trial := &Trial{Thread: thread}, fold.NewTrial(g)
	for c, err := range l.reader.Checkpoints(ctx, thread) {
		if err != nil {
			return nil, err
		}
		if found := trial.Try(c); found != nil {
			result.Difference = describeDifference(c, found)
			return result, nil
		}
		result.Steps++
	}
	result.Same = true
	return result, nil
}

func missingCode(g *graph.Graph) string {
	for name, field := range g.Fields {
		if field.Reducer == graph.GoReducer && field.Reduce == nil {
			return fmt.Sprintf("the reducer of %q", name)
		}
	}
	for _, edge := range g.Edges {
		if edge.Routed && edge.Route == nil {
			return fmt.Sprintf("the router after %q", edge.From[0])
		}
	}
	return ""
}

func describeDifference(c *fold.Checkpoint, found *fold.Difference) *Difference {
	d := &Difference{Step: found.Step, Source: c.Record.Source, Error: found.Error}
	if d.Source == events.SourceLoop {
		nodes := make([]string, len(c.Contributions))
		for i, contribution := range c.Contributions {
			nodes[i] = contribution.Node
		}
		d.Ran = Count(nodes)
	}
	for _, f := range found.Fields {
		d.Fields = append(d.Fields, TriedField{f.Field, f.Recorded, f.Tried, compareField(f.Field, f.Recorded, f.Tried)})
	}
	if found.Routing != "" {
		d.Routing = &TriedRouting{Recorded: c.Record.Next, Tried: found.Next}
	}
	return d
}
