package fold

import (
	"cmp"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// everyNode in a list of breakpoints stands for all of them.
const everyNode = "*"

// checkStops refuses a breakpoint that could never be reached.
func checkStops(g *graph.Graph, stops events.Stops) error {
	for _, name := range slices.Concat(stops.Before, stops.After) {
		if name != everyNode && g.Nodes[name] == nil {
			return refusal.WrongCall("the graph %q has no node %q to stop at%s",
				g.Name, name, phrase.Suggest(name, slices.Sorted(maps.Keys(g.Nodes))))
		}
	}
	return nil
}

func among(breakpoints []string, node *graph.Node) bool {
	return slices.Contains(breakpoints, node.Name) || slices.Contains(breakpoints, everyNode)
}

// statusAfter is where the thread stands after the barrier r, which it has applied.
func (t *Thread) statusAfter(r *events.Record) (events.Status, *events.Error) {
	if status, failure := t.statusOfUndo(r); status != "" {
		return status, failure
	}
	g, stops := t.state().graph, t.control.Stops
	switch status := t.Header().Status; {
	case r.Kept != nil && status == events.Running, r.Kept != nil && status == events.Cancelled:
		return status, nil
	case t.control.Unstarted != nil:
		return events.Interrupted, nil
	case len(r.Next) == 0:
		return events.Done, nil
	case r.Source != events.SourceInput && r.Source != events.SourceLoop:
		return events.Interrupted, nil
	}
	for _, c := range t.checkpoint.Contributions {
		if node := g.Nodes[c.Node]; node != nil && (node.InterruptAfter || among(stops.After, node)) {
			return events.Interrupted, nil
		}
	}
	if most := cmp.Or(stops.MaxSteps, g.MaxSteps); t.control.Steps >= most {
		return events.Failed, events.Errorf(events.MaxSteps,
			"the run has taken its max_steps of %d, and %q is still scheduled; "+
				"resume it, raise max_steps, or end the loop", most, r.Next[0].Node)
	}
	for i := range t.superstep.tasks {
		if node := t.superstep.tasks[i].node; node.InterruptBefore || among(stops.Before, node) {
			return events.Interrupted, nil
		}
	}
	return events.Running, nil
}

// Webhook is the URL that is told when the thread's latest call stops, or empty.
func (t *Thread) Webhook() string { return t.control.Stops.Webhook }
