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
	Ran      []Tally       `json:"ran,omitempty"`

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

// ThreadsOf returns the IDs of a graph's threads, sorted, with those in which it ran as a subgraph.
func (l *Log) ThreadsOf(ctx context.Context, graphName string) (threads []string, err error) {
	for summary, err := range l.Threads(ctx, Filter{Graph: graphName}) {
		if err != nil {
			return nil, err
		}
		threads = append(threads, summary.Thread)
	}
	slices.Sort(threads)
	return threads, nil
}

// Try folds a thread's recorded writes under g, and its subgraphs' under those of g,
// up to the first difference. It runs reducers and routers, and no node.
func (l *Log) Try(ctx context.Context, g *graph.Graph, thread string) (*Trial, error) {
	if part := missingCode(g); part != "" {
		return nil, refusal.Refused("%s is Go code, which this process lacks; try the graph %q from a program that has it", part, g.Name)
	}
	result, trial := &Trial{Thread: thread}, fold.NewTrial(g)
	compared := map[string]bool{} // the thread's versions
	for t, err := range l.reader.Walk(ctx, thread) {
		if err != nil {
			return nil, err
		}
		kind := t.Record().Type
		if kind == events.TypeBarrier {
			if recorded := t.Checkpoint().Graph(); !compared[recorded.Version] {
				compared[recorded.Version] = true
				result.Untested = append(result.Untested, g.ChangedNodes(recorded)...)
				slices.Sort(result.Untested)
				result.Untested = slices.Compact(result.Untested)
			}
			if found := trial.Try(t.Checkpoint()); found != nil {
				result.Difference = describeDifference(t.Checkpoint(), found)
				return result, nil
			}
			result.Steps++
		}
		if t.Record().OpensSuperstep() {
			if result.Difference, err = l.trySubgraphs(ctx, g, thread, t); result.Difference != nil || err != nil {
				return result, err
			}
		}
	}
	result.Same = true
	return result, nil
}

// trySubgraphs tries those of the superstep that t has just opened, where g has changed them.
func (l *Log) trySubgraphs(ctx context.Context, g *graph.Graph, owner string, t *history.Thread) (*Difference, error) {
	recorded := t.Checkpoint().Graph()
	for _, task := range fold.SubgraphsOf(recorded, t.Checkpoint().Record.Next, t.Head()) {
		node := g.Nodes[task.Node]
		if node == nil || node.Subgraph == nil || node.Subgraph.Version == recorded.Nodes[task.Node].Subgraph.Version {
			continue
		}
		switch child, err := l.Try(ctx, node.Subgraph, task.Thread(owner)); {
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
