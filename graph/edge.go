package graph

import (
	"fmt"
	"slices"
)

var edgeKeys = []string{"from", "to", "route", "wait"}

func (s section) readEdges() {
	before := len(s.faults)
	s.each("edges", "edge", edgeKeys, section.readEdge)
	s.linkRaces()
	begins := slices.ContainsFunc(s.graph.Edges, func(e *Edge) bool { return slices.Contains(e.From, Start) })
	// A faulty edge may be the one that was meant to start the graph.
	if begins || len(s.faults) > before || s.misspelt("edges") {
		return
	}
	at, first := s.at, "NODE"
	if e := s.body.entry("edges"); e.value != nil {
		at = e.at
	}
	if len(s.nodeNames) > 0 {
		first = s.nodeNames[0]
	}
	if s.code != nil {
		s.lint(at, "no edge leaves START, so nothing would run; add an Edge from foldgraph.Start to %s", first)
		return
	}
	s.lint(at, "no edge leaves START, so nothing would run; add {from: START, to: %s} under edges", first)
}

func (s section) readEdge() {
	e := &Edge{Routed: s.body.has("route")}
	s.path = fmt.Sprint("edges/", len(s.graph.Edges))
	e.From = s.ends("from", Start, "name the node that it leaves, or START")
	if e.Routed {
		e.To = s.ends("to", End, "list every node that the route may name")
	} else {
		e.To = s.ends("to", End, "name the node that it leads to, or END")
	}
	taken, quorum, known := s.readWait()
	if len(s.body.get("from").each()) > 1 || quorum > 0 {
		s.readJoin(e, taken, quorum)
		return
	}
	if from := s.body.get("from"); known && !from.absent() && from.shape != listShape {
		s.refuse("belongs to a join; list its sources, as in from: [a, b]", "wait")
	}
	if e.Routed {
		s.readRouter(e)
	}
	s.addEdge(e)
}

func (s section) addEdge(e *Edge) {
	s.graph.Edges = append(s.graph.Edges, e)
	s.edges[e] = s
}

func (s section) ends(key, end, fix string) []string {
	if s.require(key, fix) && len(s.body.get(key).each()) == 0 {
		s.fault(s.valueAt(key), "%q is empty; %s", key, fix)
	}
	if end == End {
		return s.set(key, s.target(End))
	}
	return s.set(key, s.nodeName(end))
}

// readJoin makes one join for each target.
func (s section) readJoin(e *Edge, taken bool, quorum int) {
	if e.Routed {
		s.fault(s.body.entry("route").at, "a join cannot have a route; join into a node, and route from that")
	}
	seen := map[string]bool{}
	for _, it := range s.body.get("from").each() {
		switch name := endName(it.text); {
		case name == Start:
			s.fault(it.at, "from: START cannot be part of a join; give it an edge of its own")
		case seen[name]:
			s.fault(it.at, "from: %q is listed twice, but a join counts each source once", name)
		default:
			seen[name] = true
		}
	}
	for _, to := range e.To {
		s.addEdge(&Edge{From: e.From, To: []string{to}, Taken: taken, Quorum: quorum})
	}
}

func (s section) readRouter(e *Edge) {
	name, isFunc := s.functionAt("route")
	if !isFunc {
		s.compileRouter(e)
		return
	}
	e.funcName = name
	e.Route = bind(s, name, "router", s.functions().Routers)
}

// IsJoin reports whether the edge waits for several tasks, or for the first of them.
func (e *Edge) IsJoin() bool { return len(e.From) > 1 || e.Quorum > 0 }

func (e *Edge) plain() bool { return !e.Routed && !e.IsJoin() }

// wait is what a join waits for, as the canonical definition spells it.
func (e *Edge) wait() any {
	switch {
	case e.Quorum > 1:
		return int64(e.Quorum)
	case e.Quorum == 1:
		return "any"
	case e.Taken:
		return "taken"
	}
	return "all"
}
