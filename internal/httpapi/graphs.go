package httpapi

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/graph"
)

// namedGraph takes the last of a request's options, and returns the graph that its path names.
func (a *API) namedGraph(x *exchange) (*graph.Graph, error) {
	if err := x.in.done(); err != nil {
		return nil, err
	}
	return a.deployed(x, x.r.PathValue("assistant_id"))
}

// drawing is a graph as LangGraph draws it.
type drawing struct {
	Nodes []object    `json:"nodes"`
	Edges []drawnEdge `json:"edges"`
}

type drawnEdge struct {
	Source      string `json:"source"`
	Target      string `json:"target"`
	Conditional bool   `json:"conditional"`
}

func (a *API) getGraph(x *exchange) error {
	depth := x.in.depth("xray")
	g, err := a.namedGraph(x)
	if err != nil {
		return err
	}
	var d drawing
	d.add(g, "", depth)
	return x.reply(d)
}

// depth takes a number of levels, or true for all.
func (o *options) depth(key string) int {
	v := o.value(key).Value
	n, whole := wholeNumber(v)
	switch {
	case v == true, v == "true":
		return math.MaxInt
	case v == nil, v == false, v == "false":
	case !whole || n < 0:
		o.wrong(key, "true, false or a number of levels")
	}
	return n
}

// add draws a graph with a prefix to its nodes' IDs, and its subgraphs down to some depth in place of their nodes.
func (d *drawing) add(g *graph.Graph, prefix string, depth int) {
	opened := func(name string) bool { return depth > 0 && g.Nodes[name] != nil && g.Nodes[name].Subgraph != nil }
	id := func(name, inner string) string {
		if opened(name) {
			return prefix + name + ":" + nodeID(inner)
		}
		return prefix + nodeID(name)
	}
	connect := func(sources, targets []string, conditional bool) {
		for _, source := range sources {
			for _, target := range targets {
				d.Edges = append(d.Edges, drawnEdge{id(source, graph.End), id(target, graph.Start), conditional})
			}
		}
	}
	for _, edge := range g.Edges {
		connect(edge.From, edge.To, edge.Routed)
	}
	d.addEnd(prefix, graph.Start)
	for _, name := range slices.Sorted(maps.Keys(g.Nodes)) {
		node := g.Nodes[name]
		if opened(name) {
			d.add(node.Subgraph, prefix+name+":", depth-1)
		} else {
			data := object{"name": prefix + name, "kind": node.Kind}
			d.Nodes = append(d.Nodes, object{"id": prefix + name, "type": "runnable", "data": data})
		}
		connect([]string{name}, g.DrawnGoto(name), true)
		connect([]string{name}, node.Calls, true)
		connect(node.Calls, []string{name}, false)
		if node.OnError != nil {
			connect([]string{name}, []string{node.OnError.To}, true)
		}
		if node.Undo != "" {
			connect([]string{name}, []string{node.Undo}, true)
		}
	}
	if g.ReachesAbort() {
		d.addEnd(prefix, graph.Abort)
	}
	d.addEnd(prefix, graph.End)
}

func (d *drawing) addEnd(prefix, name string) {
	id := prefix + nodeID(name)
	d.Nodes = append(d.Nodes, object{"id": id, "type": "schema", "data": id})
}

// nodeID spells a graph's two ends as LangGraph does.
func nodeID(name string) string {
	switch name {
	case graph.Start:
		return "__start__"
	case graph.End:
		return "__end__"
	}
	return name
}

func (a *API) getSchemas(x *exchange) error {
	g, err := a.namedGraph(x)
	if err != nil {
		return err
	}
	return x.reply(schemasJSON(g))
}

// schemasJSON gives the state's JSON Schema, which is also that of the input and the output.
func schemasJSON(g *graph.Graph) object {
	properties := object{}
	for name, field := range g.Fields {
		property := object{"title": name}
		switch field.Type {
		case "", "any":
		case "list":
			property["type"], property["items"] = "array", object{}
		default:
			property["type"] = field.Type
		}
		if field.Start.Present {
			property["default"] = field.Start.Value
		}
		properties[name] = property
	}
	state := object{"title": g.Name, "type": "object", "properties": properties}
	return object{
		"graph_id": g.Name, "state_schema": state, "input_schema": state, "output_schema": state,
		"config_schema": nil, "context_schema": nil,
	}
}

// getSubgraphs answers with the schemas of each subgraph, by the names of the nodes that lead to it.
func (a *API) getSubgraphs(x *exchange) error {
	recurses, wanted := x.in.flag("recurse"), x.r.PathValue("namespace")
	g, err := a.namedGraph(x)
	if err != nil {
		return err
	}
	all := object{}
	addSubgraphs(all, g, "")
	maps.DeleteFunc(all, func(path string, _ any) bool {
		switch {
		case wanted == "":
			return !recurses && strings.Contains(path, "|")
		case recurses && strings.HasPrefix(path, wanted+"|"):
			return false
		}
		return path != wanted
	})
	return x.reply(all)
}

func addSubgraphs(to object, g *graph.Graph, prefix string) {
	for name, node := range g.Nodes {
		if node.Subgraph != nil {
			to[prefix+name] = schemasJSON(node.Subgraph)
			addSubgraphs(to, node.Subgraph, prefix+name+"|")
		}
	}
}
