package layout

import "slices"

// breakCycles turns round each edge that leads back to a node on the current
// path of a depth-first walk.
func breakCycles(nodes int, edges []Edge) []Edge {
	leaving := make([][]int, nodes)
	for i, e := range edges {
		leaving[e.From] = append(leaving[e.From], i)
	}
	downward := slices.Clone(edges)
	seen, onPath := make([]bool, nodes), make([]bool, nodes)
	var walk func(node int)
	walk = func(node int) {
		if seen[node] {
			return
		}
		seen[node], onPath[node] = true, true
		for _, i := range leaving[node] {
			if to := edges[i].To; onPath[to] {
				downward[i] = Edge{From: to, To: node}
			} else {
				walk(to)
			}
		}
		onPath[node] = false
	}
	for node := range nodes {
		walk(node)
	}
	return downward
}

// rank gives each node of an acyclic graph the length of the longest path to it.
func rank(nodes int, edges []Edge) []int {
	sources := make([][]int, nodes)
	for _, e := range edges {
		if e.From != e.To {
			sources[e.To] = append(sources[e.To], e.From)
		}
	}
	ranks, known := make([]int, nodes), make([]bool, nodes)
	var rankOf func(node int) int
	rankOf = func(node int) int {
		if !known[node] {
			known[node] = true
			for _, source := range sources[node] {
				ranks[node] = max(ranks[node], rankOf(source)+1)
			}
		}
		return ranks[node]
	}
	for node := range nodes {
		rankOf(node)
	}
	return ranks
}
