package graph

import "slices"

// NeedsCode reports whether the graph or a subgraph names a Go function, bound
// in this process or not.
func (g *Graph) NeedsCode() bool {
	for _, n := range g.Nodes {
		hasGoCondition := n.OnError != nil && n.OnError.funcName != ""
		if n.Kind == FuncNode || hasGoCondition || n.Subgraph != nil && n.Subgraph.NeedsCode() {
			return true
		}
	}
	return g.foldsWithCode()
}

// foldsWithCode reports whether a reducer or a router of its own is a Go function.
func (g *Graph) foldsWithCode() bool {
	for _, f := range g.Fields {
		if f.Reducer == GoReducer {
			return true
		}
	}
	return slices.ContainsFunc(g.Edges, func(e *Edge) bool { return e.funcName != "" })
}

// Queues lists the queues that the graph and its subgraphs use, sorted.
func (g *Graph) Queues() []string {
	var queues []string
	for _, n := range g.Nodes {
		if n.Kind == QueueNode {
			queues = append(queues, n.Wait.Name)
		} else if n.Subgraph != nil {
			queues = append(queues, n.Subgraph.Queues()...)
		}
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

// Signals lists the signals that the graph and its subgraphs wait for, sorted.
func (g *Graph) Signals() []string {
	var names []string
	for _, node := range g.Nodes {
		if node.Wait.Signal {
			names = append(names, node.Wait.Name)
		}
		if node.Subgraph != nil {
			names = append(names, node.Subgraph.Signals()...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
