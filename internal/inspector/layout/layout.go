// Package layout places a directed graph in layers, top to bottom, by
// Sugiyama's method: break the cycles, rank the nodes, order each layer to avoid
// crossings, and then straighten the edges. The same input gives the same drawing.
//
// Graphviz would do this better, but its Go port compiles a WebAssembly module
// when it is imported, which every command would pay for at its start.
package layout

import (
	"cmp"
	"math"
	"slices"
)

const (
	margin   = 24
	layerGap = 38
	nodeGap  = 28
	edgeGap  = 16
	loopRoom = 30 // to the right of a node, for an edge to itself
	// maxBends bounds the work on a huge graph: further edges go straight.
	maxBends = 20_000
)

// Size is the room that a node needs.
type Size struct{ W, H float64 }

// Edge joins two nodes, by their positions in the input.
type Edge struct{ From, To int }

// Point is an x and a y.
type Point [2]float64

// Drawing is a graph that has been laid out.
type Drawing struct {
	Size
	Centres []Point
	// Routes lead from the border of each edge's source to that of its target.
	Routes [][]Point
}

// vertex is a node, or the place where a long edge passes through a layer.
type vertex struct {
	Size
	bend         bool
	room         float64 // kept free on its right
	rank, order  int
	x, y         float64
	above, below []*vertex
}

// Draw lays a graph out. The first node is its root, from which cycles are broken.
func Draw(sizes []Size, edges []Edge) Drawing {
	downward := breakCycles(len(sizes), edges)
	ranks := rank(len(sizes), downward)
	nodes := make([]*vertex, len(sizes))
	for i, size := range sizes {
		nodes[i] = &vertex{Size: size, rank: ranks[i]}
	}
	layers, chains := buildLayers(nodes, downward)
	order(layers)
	d := Drawing{Size: place(layers, chains), Centres: make([]Point, len(nodes)), Routes: route(chains)}
	for i, v := range nodes {
		d.Centres[i] = Point{v.x, v.y}
	}
	for i, e := range edges {
		if e != downward[i] {
			slices.Reverse(d.Routes[i])
		}
	}
	return d
}

// buildLayers returns the layers, and the vertices that each edge passes through.
func buildLayers(nodes []*vertex, edges []Edge) (layers, chains [][]*vertex) {
	put := func(v *vertex) {
		for len(layers) <= v.rank {
			layers = append(layers, nil)
		}
		v.order = len(layers[v.rank])
		layers[v.rank] = append(layers[v.rank], v)
	}
	for _, v := range nodes {
		put(v)
	}
	spare := maxBends
	for _, e := range edges {
		from, to := nodes[e.From], nodes[e.To]
		chain := []*vertex{from}
		switch bends := to.rank - from.rank - 1; {
		case from == to:
			from.room = loopRoom
		case bends <= spare:
			spare -= bends
			for r := from.rank + 1; r < to.rank; r++ {
				bend := &vertex{bend: true, rank: r}
				put(bend)
				link(chain[len(chain)-1], bend)
				chain = append(chain, bend)
			}
			link(chain[len(chain)-1], to)
		}
		chains = append(chains, append(chain, to))
	}
	return layers, chains
}

func link(upper, lower *vertex) {
	upper.below, lower.above = append(upper.below, lower), append(lower.above, upper)
}

// route turns each chain into points.
func route(chains [][]*vertex) [][]Point {
	exits := ports(chains, func(c []*vertex) (_, _ *vertex) { return c[0], c[1] })
	entries := ports(chains, func(c []*vertex) (_, _ *vertex) { return c[len(c)-1], c[len(c)-2] })
	routes := make([][]Point, len(chains))
	for i, chain := range chains {
		from, to := chain[0], chain[len(chain)-1]
		if from == to {
			right := from.x + from.W/2
			routes[i] = []Point{{right, from.y + from.H/4}, {right + loopRoom, from.y}, {right, from.y - from.H/4}}
			continue
		}
		routes[i] = []Point{{exits[i], from.y + from.H/2}}
		for _, bend := range chain[1 : len(chain)-1] {
			routes[i] = append(routes[i], Point{bend.x, bend.y - bend.H/2}, Point{bend.x, bend.y + bend.H/2})
		}
		routes[i] = append(routes[i], Point{entries[i], to.y - to.H/2})
	}
	return routes
}

// ports spreads the edges that meet one side of a node along it, in the order of
// their other ends, and returns each edge's x.
func ports(chains [][]*vertex, ends func(chain []*vertex) (node, neighbour *vertex)) []float64 {
	sharing := map[*vertex][]int{}
	towards := make([]float64, len(chains))
	for i, chain := range chains {
		if node, neighbour := ends(chain); node != neighbour {
			sharing[node], towards[i] = append(sharing[node], i), neighbour.x
		}
	}
	xs := make([]float64, len(chains))
	for node, edges := range sharing {
		slices.SortStableFunc(edges, func(a, b int) int { return cmp.Compare(towards[a], towards[b]) })
		pitch := min(20, 0.7*node.W/float64(len(edges)))
		for at, edge := range edges {
			xs[edge] = math.Round(node.x + pitch*(float64(at)-float64(len(edges)-1)/2))
		}
	}
	return xs
}
