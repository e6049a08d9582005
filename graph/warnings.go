package graph

import (
	"fmt"
	"slices"
)

// maxVisits bounds the search for warnings, which is quadratic at worst.
const maxVisits = 1_000_000

// analysis finds the warnings. It follows plain edges only, since only they
// are sure to be taken: a warning that is often wrong gets ignored.
type analysis struct {
	*reader
	next   map[string][]hop
	warned map[[2]string]bool // by node and field; uneven depth has no field
	found  Faults
	visits int
}

// hop is one target of a plain edge.
type hop struct {
	from, to string
	edge     *Edge
}

func (r *reader) warnings() Faults {
	a := &analysis{reader: r, next: map[string][]hop{}, warned: map[[2]string]bool{}}
	roots := map[string]bool{Start: true}
	for _, e := range r.graph.Edges {
		for _, to := range e.To {
			switch {
			case to == End, r.graph.Aborts(to):
			case e.plain() && !r.graph.Nodes[to].Defer:
				a.next[e.From[0]] = append(a.next[e.From[0]], hop{e.From[0], to, e})
			default:
				roots[to] = true
			}
		}
	}
	for _, n := range r.graph.Nodes {
		for _, to := range n.Goto {
			roots[to] = true
		}
		if n.OnError != nil {
			roots[n.OnError.To] = true
		}
	}
	for _, root := range sortedKeys(roots) {
		if a.visits < maxVisits {
			a.follow(root)
		}
	}
	for _, name := range sortedKeys(r.fannedOut) {
		a.checkFanOut(name)
	}
	return a.found
}

// follow takes the supersteps that plain edges make after root.
func (a *analysis) follow(root string) {
	loops := a.loops(root)
	depth, reachedFrom := map[string]int{root: 0}, map[string]string{}
	for step, wave := 1, []string{root}; len(wave) > 0; step++ {
		var next []string
		for _, from := range wave {
			for _, h := range a.next[from] {
				a.visits++
				if first, reached := depth[h.to]; !reached {
					depth[h.to], reachedFrom[h.to], next = step, from, append(next, h.to)
				} else if first != step && !loops[h] {
					a.warnUneven(h, reachedFrom[h.to])
				}
			}
		}
		a.checkTogether(next)
		a.checkMeantAsRace(next)
		wave = next
	}
}

// loops finds the edges that lead back, and so repeat a node on purpose.
func (a *analysis) loops(root string) map[hop]bool {
	loops, onPath := map[hop]bool{}, map[string]bool{}
	var visit func(node string)
	visit = func(node string) {
		onPath[node] = true
		for _, h := range a.next[node] {
			if open, seen := onPath[h.to]; !seen {
				visit(h.to)
			} else if open {
				loops[h] = true
			}
		}
		onPath[node] = false
	}
	visit(root)
	return loops
}

// first reports whether this is the first warning about a node and a field.
func (a *analysis) first(node, field string) bool {
	key := [2]string{node, field}
	seen := a.warned[key]
	a.warned[key] = true
	return !seen
}

func (a *analysis) warnUneven(late hop, early string) {
	if !a.first(late.to, "") {
		return
	}
	fix := fmt.Sprintf("join them with {from: [%s, %s], to: %s}, or set defer: true on it", early, late.from, late.to)
	if early == Start {
		fix = "drop the edge from START, or set defer: true on it"
	}
	s := a.edges[late.edge]
	a.found = append(a.found, s.report(s.valueAt("to"),
		"plain edges meet at uneven depth: %q runs after %q, and again in a later superstep after %q; "+
			"to run it once, %s",
		late.to, early, late.from, fix))
}

// unguarded lists the fields without a reducer that a node is known to write.
func (a *analysis) unguarded(node string) []string {
	fields := a.graph.Nodes[node].Writes
	if fields == nil {
		fields = a.written[node]
	}
	a.visits += len(fields)
	return slices.DeleteFunc(slices.Clone(fields), func(name string) bool {
		f := a.graph.Fields[name]
		return f == nil || f.Reducer != NoReducer
	})
}

const conflictFix = "give the field a reducer (last keeps one of the writes)"

func (a *analysis) checkTogether(nodes []string) {
	writers := map[string]string{}
	for _, node := range slices.Sorted(slices.Values(nodes)) {
		for _, field := range a.unguarded(node) {
			if other, taken := writers[field]; !taken {
				writers[field] = node
			} else if s := a.nodes[node]; other != node && !a.onlyOneWins(other, node) && a.first(node, field) {
				a.found = append(a.found, s.report(s.valueAt("writes"),
					"possible conflict: it runs in the same superstep as %q, and both write %q; "+conflictFix,
					other, field))
			}
		}
	}
}

func (a *analysis) checkFanOut(node string) {
	for _, field := range a.unguarded(node) {
		if s := a.nodes[node]; !a.onlyOneWins(node, node) && a.first(node, field) {
			a.found = append(a.found, s.report(s.valueAt("writes"),
				"possible conflict: Send may run it several times in one superstep, and each writes %q; "+conflictFix,
				field))
		}
	}
}
