package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

// waits are the words that a join's wait may be, besides a number.
var waits = []string{"all", "taken", "any"}

// Race is a join that takes the first tasks of its sources to succeed in one superstep, and abandons the rest.
type Race struct {
	Sources []string // sorted
	Need    int      // at least 1
	To      []string
}

func (r *Race) String() string { return "the race of " + strings.Join(r.Sources, ", ") }

// readWait reads what a join waits for. known is false if that is a fault.
func (s section) readWait() (taken bool, quorum int, known bool) {
	it := s.body.get("wait")
	if it.absent() {
		return false, 0, true
	}
	switch it.scalar.(type) {
	case int64, float64:
		quorum, known = s.integerOf(it, "wait", 1, events.MaxTasks)
		return false, quorum, known
	}
	word, isText := s.textOf(it, "wait")
	switch {
	case !isText:
	case word == "all", word == "taken":
		return word == "taken", 0, true
	case word == "any":
		return false, 1, true
	default:
		hint := phrase.Suggest(word, waits)
		if hint == "" {
			hint = "; use all, taken, any or a whole number"
		}
		s.fault(it.at, "unknown wait %q%s", word, hint)
	}
	return false, 0, false
}

// linkRaces gives each source its race. Edges with the same sources and the same wait are one race.
func (s section) linkRaces() {
	if len(s.faults) > 0 { // an edge may lack the sources that were misspelt
		return
	}
	for _, e := range s.graph.Edges {
		if e.Quorum == 0 {
			continue
		}
		race := s.graph.Nodes[e.From[0]].Race
		if race == nil || race.Need != e.Quorum || !slices.Equal(race.Sources, e.From) {
			race = &Race{Sources: e.From, Need: e.Quorum}
			s.edges[e].addRace(race)
		}
		race.To = append(race.To, e.To...)
	}
}

func (s section) addRace(race *Race) {
	for _, name := range race.Sources {
		node := s.graph.Nodes[name]
		if node.Race != nil {
			s.fault(s.valueAt("from"), "from: %q is already in %v, and a task can win or lose only once; "+
				"make it one race, or put the inner one in a subgraph", name, node.Race)
		}
		node.Race = race
	}
	if race.Need > len(race.Sources) && !slices.ContainsFunc(race.Sources, s.graph.maySendTo) {
		s.lint(s.valueAt("wait"), "wait: %d can never be met, since no Send leads to its sources, and it has %d; "+
			"lower it, or list more under from", race.Need, len(race.Sources))
	}
}

// maySendTo reports whether a node can have several tasks in one superstep.
func (g *Graph) maySendTo(name string) bool {
	for _, n := range g.Nodes {
		if slices.Contains(n.Goto, name) || slices.Contains(n.Calls, name) ||
			n.OnError != nil && n.OnError.To == name {
			return true
		}
	}
	return slices.ContainsFunc(g.Edges, func(e *Edge) bool { return e.Routed && slices.Contains(e.To, name) })
}

// onlyOneWins reports whether at most one task of the two nodes is folded in a superstep.
func (a *analysis) onlyOneWins(first, second string) bool {
	race := a.graph.Nodes[first].Race
	return race != nil && race.Need == 1 && race == a.graph.Nodes[second].Race
}

// checkMeantAsRace warns of a signal and a sleep among the nodes of one superstep that meet without a join.
func (a *analysis) checkMeantAsRace(nodes []string) {
	var waiting []string
	hasSignal, hasSleep := false, false
	for _, name := range slices.Sorted(slices.Values(nodes)) {
		if n := a.graph.Nodes[name]; (n.Kind == SignalNode || n.Kind == SleepNode) && !a.isJoined(name) {
			waiting = append(waiting, name)
			hasSignal, hasSleep = hasSignal || n.Kind == SignalNode, hasSleep || n.Kind == SleepNode
		}
	}
	if !hasSignal || !hasSleep {
		return
	}
	reachedBy := map[string][]string{}
	var places []string // nearest first
	for _, name := range waiting {
		for _, place := range a.reachable(name) {
			reachedBy[place], places = append(reachedBy[place], name), append(places, place)
		}
	}
	for _, place := range places {
		rivals := reachedBy[place]
		differs := func(name string) bool { return a.graph.Nodes[name].Kind != a.graph.Nodes[rivals[0]].Kind }
		if slices.ContainsFunc(rivals, differs) {
			a.warnMeantAsRace(rivals, place)
			return
		}
	}
}

func (a *analysis) warnMeantAsRace(rivals []string, place string) {
	if !a.first(rivals[0], "wait: any") {
		return
	}
	s := a.nodes[rivals[0]]
	join := fmt.Sprintf("{from: [%s], to: %s, wait: any}", strings.Join(rivals, ", "), place)
	a.found = append(a.found, s.report(s.at,
		"a signal and a sleep run in parallel and meet without a join, so the run waits for all of them; "+
			"to race them, write %s, or wait: all if that is meant", join))
}

func (a *analysis) isJoined(node string) bool {
	a.visits += len(a.graph.Edges)
	return slices.ContainsFunc(a.graph.Edges, func(e *Edge) bool { return e.IsJoin() && slices.Contains(e.From, node) })
}

// reachable lists the nodes, and END, that a node can lead to without a join, nearest first.
func (a *analysis) reachable(from string) []string {
	found, seen := []string{from}, map[string]bool{from: true}
	for i := 0; i < len(found) && a.visits < maxVisits; i++ {
		a.visits += len(a.graph.Edges)
		for _, e := range a.graph.Edges {
			if e.IsJoin() || e.From[0] != found[i] {
				continue
			}
			for _, to := range e.To {
				if !seen[to] {
					seen[to], found = true, append(found, to)
				}
			}
		}
	}
	return found[1:]
}
