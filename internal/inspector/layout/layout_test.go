package layout

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestRandomGraphsAreDrawnSoundly(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes := make([]Size, 1+random.IntN(14))
		for i := range sizes {
			sizes[i] = Size{W: float64(60 + 2*random.IntN(60)), H: float64(28 + 2*random.IntN(12))}
		}
		edges := make([]Edge, random.IntN(2*len(sizes)))
		for i := range edges {
			edges[i] = Edge{random.IntN(len(sizes)), random.IntN(len(sizes))}
		}
		d := Draw(sizes, edges)
		if !reflect.DeepEqual(d, Draw(sizes, edges)) {
			t.Fatalf("seed %d: two drawings differ", seed)
		}
		within := func(p Point, node int, slack float64) bool {
			return math.Abs(p[0]-d.Centres[node][0]) <= sizes[node].W/2+slack && math.Abs(p[1]-d.Centres[node][1]) <= sizes[node].H/2+slack
		}
		for a, at := range d.Centres {
			if at[0] < sizes[a].W/2 || at[0]+sizes[a].W/2 > d.W || at[1] < sizes[a].H/2 || at[1]+sizes[a].H/2 > d.H {
				t.Fatalf("seed %d: node %d is outside the drawing", seed, a)
			}
			for b, other := range d.Centres[:a] {
				if math.Abs(at[0]-other[0]) < (sizes[a].W+sizes[b].W)/2 && math.Abs(at[1]-other[1]) < (sizes[a].H+sizes[b].H)/2 {
					t.Fatalf("seed %d: nodes %d and %d overlap", seed, a, b)
				}
			}
		}
		for i, route := range d.Routes {
			if !within(route[0], edges[i].From, 0) || !within(route[len(route)-1], edges[i].To, 0) {
				t.Fatalf("seed %d: edge %v does not touch its ends", seed, edges[i])
			}
			for node := range sizes {
				if slices.ContainsFunc(route, func(p Point) bool { return within(p, node, -1) }) {
					t.Fatalf("seed %d: edge %v passes through node %d", seed, edges[i], node)
				}
			}
		}
	}
}

func TestBranchesAreUncrossedAndALoopPointsUp(t *testing.T) {
	d := Draw(slices.Repeat([]Size{{80, 40}}, 5), []Edge{{0, 1}, {0, 2}, {1, 4}, {2, 3}, {3, 2}})
	if x := func(node int) float64 { return d.Centres[node][0] }; (x(1) < x(2)) != (x(4) < x(3)) {
		t.Errorf("the branches cross: %v", d.Centres)
	}
	if back := d.Routes[4]; back[0][1] <= back[len(back)-1][1] {
		t.Errorf("the edge that closes the loop goes down: %v", back)
	}
}

func TestALongEdgeRunsStraightPastNodesOfAnyWidth(t *testing.T) {
	sizes := []Size{{80, 40}, {60, 40}, {200, 40}, {100, 40}, {80, 40}}
	route := Draw(sizes, []Edge{{0, 1}, {1, 2}, {2, 3}, {3, 4}, {0, 4}}).Routes[4]
	if bends := route[1 : len(route)-1]; slices.ContainsFunc(bends, func(p Point) bool { return p[0] != bends[0][0] }) {
		t.Errorf("it wavers: %v", route)
	}
}

func TestBendsAreBounded(t *testing.T) {
	const nodes = 1000
	var edges []Edge
	for i := 1; i < nodes; i++ {
		edges = append(edges, Edge{i - 1, i}, Edge{i - 1, nodes - 1})
	}
	points := 0
	for _, route := range Draw(slices.Repeat([]Size{{80, 40}}, nodes), edges).Routes {
		points += len(route)
	}
	if limit := 2 * (maxBends + len(edges)); points > limit {
		t.Errorf("%d points, want at most %d", points, limit)
	}
}
