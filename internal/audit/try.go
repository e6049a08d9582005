package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/views"
)

// Trial is how one thread fares under another definition.
type Trial struct {
	Thread string `json:"thread"`
	Same   bool   `json:"same"`
	Steps  int    `json:"steps"` // how many came out the same
	// Difference is the first one, unless Same.
	Difference *Difference `json:"difference,omitzero"`
	// Untested are the nodes that are new or have changed since those steps, in ways that only running them shows.
	Untested []string `json:"untested,omitempty"`
}

// Difference is how a step would differ: it would fail, or give other values
// or other tasks.
type Difference struct {
	// Subgraph is the child thread whose step it is, if not the tried thread's own.
	Subgraph string        `json:"subgraph,omitzero"`
	Step     int           `json:"step"`
	Source   events.Source `json:"source"`
	Ran      []views.Tally `json:"ran,omitempty"`
	// Decision is zero for a step that only folded its tasks' writes.
	Decision fold.Decision `json:"-"`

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
	Changes  []views.Change  `json:"-"`
}

// TriedRouting is the tasks that a step scheduled, and those that it would.
type TriedRouting struct {
	Recorded events.Targets `json:"recorded"`
	Tried    events.Targets `json:"tried"`
}

// Try folds a thread's recorded writes under g, and its subgraphs' under those of g,
// up to the first difference. It runs reducers and routers, and no node.
func Try(ctx context.Context, reader *history.Reader, g *graph.Graph, thread string) (*Trial, error) {
	if part := missingCode(g); part != "" {
		const text = "%s is Go code, which this process lacks; try the graph %q from a program that has it"
		return nil, refusal.Refused(text, part, g.Name)
	}
	result, trial := &Trial{Thread: thread}, fold.NewTrial(g)
	var recorded *graph.Graph // the definition of the last step
	for event, err := range reader.Records(ctx, thread) {
		if err != nil {
			return nil, err
		}
		if c := event.Checkpoint; c != nil {
			if recorded == nil || recorded.Version != c.Graph().Version {
				recorded = c.Graph()
				result.Untested = append(result.Untested, g.ChangedNodes(recorded)...)
				slices.Sort(result.Untested)
				result.Untested = slices.Compact(result.Untested)
			}
			if found := trial.Try(c); found != nil {
				result.Difference = describeDifference(event.Effects, found)
				return result, nil
			}
			result.Steps++
		}
		result.Difference, err = trySubgraphs(ctx, reader, g, thread, event)
		if result.Difference != nil || err != nil {
			return result, err
		}
	}
	result.Same = true
	return result, nil
}

// trySubgraphs tries those that a record has scheduled, where g has changed them.
func trySubgraphs(
	ctx context.Context, reader *history.Reader, g *graph.Graph, owner string, event *history.Event,
) (*Difference, error) {
	for _, task := range event.Children {
		recorded := event.Thread.Checkpoint().Graph()
		node := g.Nodes[task.Node]
		if node == nil || node.Subgraph == nil || node.Subgraph.Version == recorded.Nodes[task.Node].Subgraph.Version {
			continue
		}
		child, err := Try(ctx, reader, node.Subgraph, task.Thread(owner))
		switch {
		case errors.Is(err, history.ErrNoThread): // it never started
		case err != nil:
			return nil, err
		case !child.Same:
			child.Difference.Subgraph = cmp.Or(child.Difference.Subgraph, child.Thread)
			return child.Difference, nil
		}
	}
	return nil, nil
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

func describeDifference(step fold.Effects, found *fold.Difference) *Difference {
	d := &Difference{Step: found.Step, Source: step.Record.Source, Decision: step.Decision, Error: found.Error}
	if d.Source == events.SourceLoop {
		d.Ran = views.Ran(step.Checkpoint)
	}
	for _, f := range found.Fields {
		changes := views.CompareField(f.Field, f.Recorded, f.Tried)
		d.Fields = append(d.Fields, TriedField{Field: f.Field, Recorded: f.Recorded, Tried: f.Tried, Changes: changes})
	}
	if found.Routing != "" {
		d.Routing = &TriedRouting{Recorded: step.Record.Next, Tried: found.Next}
	}
	return d
}
