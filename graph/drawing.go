package graph

import "slices"

// DrawnGoto returns the targets of a node's goto that a drawing shows. There are none if the node has an edge, and
// its goto lists every node of three or more. Most nodes of an exported LangGraph program are like that, because any
// function may return a Command, and their arrows would hide the edges.
func (g *Graph) DrawnGoto(name string) []string {
	targets := g.Nodes[name].Goto
	hasEdge := func(e *Edge) bool { return slices.Contains(e.From, name) }
	if len(g.Nodes) < 3 || len(targets) != len(g.Nodes) || !slices.ContainsFunc(g.Edges, hasEdge) {
		return targets
	}
	if !slices.Equal(slices.Sorted(slices.Values(targets)), sortedKeys(g.Nodes)) {
		return targets
	}
	return nil
}
