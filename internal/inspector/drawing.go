package inspector

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/inspector/layout"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// The page sets names and captions in a fixed-width font, so their widths are known here.
const (
	nameColumn    = 7.9
	captionColumn = 6.1
	maxColumns    = 28
)

// drawing is a definition with its coordinates.
type drawing struct {
	Name   string       `json:"name"`
	Width  float64      `json:"width"`
	Height float64      `json:"height"`
	Nodes  []drawnNode  `json:"nodes"`
	Edges  []drawnEdge  `json:"edges"`
	Fields []drawnField `json:"fields"`
}

type drawnNode struct {
	Name    string  `json:"name"`
	Label   string  `json:"label"`
	Caption string  `json:"caption"`
	Kind    string  `json:"kind"` // a node's, or "terminal"
	X       float64 `json:"x"`    // of its centre
	Y       float64 `json:"y"`
	W       float64 `json:"w"`
	H       float64 `json:"h"`
}

type drawnEdge struct {
	From   string         `json:"from"`
	To     string         `json:"to"`
	Kind   string         `json:"kind"` // plain, join, route or error
	Points []layout.Point `json:"points"`
}

type drawnField struct {
	Name    string        `json:"name"`
	Type    graph.Type    `json:"type"`
	Reducer graph.Reducer `json:"reducer"`
}

// graph draws a definition, or the subgraph that a path of nodes leads to.
func (in *inspector) graph(r *http.Request) (*drawing, error) {
	query := r.URL.Query()
	if query.Get("version") == "" {
		return nil, refusal.WrongCall("the parameter version is missing")
	}
	g, err := in.Engine.Definition(r.Context(), ops.DefinitionRequest{
		Caller: in.caller(r), Version: query.Get("version"), Thread: query.Get("id"),
	})
	if err != nil {
		return nil, err
	}
	for _, name := range query["node"] {
		if g.Nodes[name] == nil || g.Nodes[name].Subgraph == nil {
			return nil, refusal.WrongCall("the graph %q has no subgraph node %q", g.Name, name)
		}
		g = g.Nodes[name].Subgraph
	}
	return draw(g), nil
}

func draw(g *graph.Graph) *drawing {
	d := &drawing{Name: g.Name, Nodes: []drawnNode{terminal(graph.Start)}, Edges: edgesOf(g)}
	for _, name := range slices.Sorted(maps.Keys(g.Nodes)) {
		d.Nodes = append(d.Nodes, box(g.Nodes[name]))
	}
	if slices.ContainsFunc(d.Edges, func(e drawnEdge) bool { return e.To == graph.End }) {
		d.Nodes = append(d.Nodes, terminal(graph.End))
	}
	if g.ReachesAbort() {
		d.Nodes = append(d.Nodes, terminal(graph.Abort))
	}
	for _, name := range slices.Sorted(maps.Keys(g.Fields)) {
		d.Fields = append(d.Fields, drawnField{name, g.Fields[name].Type, g.Fields[name].Reducer})
	}
	d.arrange()
	return d
}

func (d *drawing) arrange() {
	index, sizes := map[string]int{}, make([]layout.Size, len(d.Nodes))
	for i, node := range d.Nodes {
		index[node.Name], sizes[i] = i, layout.Size{W: node.W, H: node.H}
	}
	edges := make([]layout.Edge, len(d.Edges))
	for i, edge := range d.Edges {
		edges[i] = layout.Edge{From: index[edge.From], To: index[edge.To]}
	}
	placed := layout.Draw(sizes, edges)
	d.Width, d.Height = placed.W, placed.H
	for i, centre := range placed.Centres {
		d.Nodes[i].X, d.Nodes[i].Y = centre[0], centre[1]
	}
	for i, route := range placed.Routes {
		d.Edges[i].Points = route
	}
}

// edgesOf returns one edge for each pair of nodes that anything joins.
func edgesOf(g *graph.Graph) (edges []drawnEdge) {
	joined := map[[2]string]bool{}
	add := func(kind, from string, targets ...string) {
		for _, to := range targets {
			if pair := [2]string{from, to}; !joined[pair] {
				joined[pair], edges = true, append(edges, drawnEdge{From: from, To: to, Kind: kind})
			}
		}
	}
	for _, edge := range g.Edges {
		kind := "plain"
		if edge.Routed {
			kind = "route"
		} else if edge.IsJoin() {
			kind = "join"
		}
		for _, from := range edge.From {
			add(kind, from, edge.To...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.Nodes)) {
		add("route", name, g.DrawnGoto(name)...)
		add("route", name, g.Nodes[name].Calls...)
		if handler := g.Nodes[name].OnError; handler != nil {
			add("error", name, handler.To)
		}
		if undo := g.Nodes[name].Undo; undo != "" {
			add("error", name, undo)
		}
	}
	return edges
}

func terminal(name string) drawnNode {
	return drawnNode{Name: name, Label: name, Kind: "terminal", W: 72, H: 26}
}

func box(n *graph.Node) drawnNode {
	label, labelColumns := fit(n.Name)
	caption, captionColumns := fit(captionOf(n))
	text := max(labelColumns*nameColumn, captionColumns*captionColumn)
	evenWidth := float64(int(text/2)*2 + 32)
	return drawnNode{Name: n.Name, Label: label, Caption: caption, Kind: string(n.Kind), W: max(104, evenWidth), H: 46}
}

// captionOf says what runs a node, and how it is scheduled.
func captionOf(n *graph.Node) string {
	parts := []string{n.Caption()}
	if n.Subgraph != nil {
		parts[0] = "subgraph " + n.Subgraph.Name
	}
	if n.Race != nil {
		parts = append(parts, "race")
	}
	if n.Defer {
		parts = append(parts, "deferred")
	}
	if n.InterruptBefore || n.InterruptAfter {
		parts = append(parts, "breakpoint")
	}
	return strings.Join(parts, " · ")
}

// fit shortens a text to the widest that a node may be, and measures it.
func fit(text string) (string, float64) {
	columns := 0.0
	for at, r := range text {
		if columns >= maxColumns {
			return text[:at] + "…", columns + 1
		}
		columns++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns++
		}
	}
	return text, columns
}
