package graph

import (
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// foldedKeys are the keys of a node that only say what becomes of its writes.
var foldedKeys = []string{"writes", "goto", "defer", "on_error"}

// ChangedNodes names the nodes of g that would do their tasks otherwise than in an earlier
// version, or are new. Only running them shows what that changes. A subgraph's are "outer/inner".
func (g *Graph) ChangedNodes(earlier *Graph) (names []string) {
	for name, node := range g.Nodes {
		now, then := g.taskKeys(name), earlier.taskKeys(name)
		if old := earlier.Nodes[name]; node.Subgraph != nil && old != nil && old.Subgraph != nil {
			for _, inner := range node.Subgraph.ChangedNodes(old.Subgraph) {
				names = append(names, name+"/"+inner)
			}
			delete(now, string(GraphNode))
			delete(then, string(GraphNode))
		}
		if !events.Equal(now, then) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// taskKeys returns a copy of the part of a node's definition that says how its task is done.
func (g *Graph) taskKeys(name string) map[string]any {
	keys := maps.Clone(g.nodeDefinition(name))
	for _, key := range foldedKeys {
		delete(keys, key)
	}
	if n := g.Nodes[name]; n != nil && n.OnError != nil && g.Aborts(n.OnError.To) {
		keys["on_error"] = g.nodeDefinition(name)["on_error"] // it acts at the failure, and not at a barrier
	}
	return keys
}

// nodeDefinition is a node's canonical form, or nil. It must not be modified.
func (g *Graph) nodeDefinition(name string) map[string]any {
	definition, _ := g.definition.(map[string]any)
	nodes, _ := definition["nodes"].(map[string]any)
	node, _ := nodes[name].(map[string]any)
	return node
}
