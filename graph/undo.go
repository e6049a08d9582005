package graph

import (
	"slices"
)

// Abort is the target that undoes the run and fails it, unless the graph has a node of this name.
const Abort = "ABORT"

// Aborts reports whether a target is [Abort], and no node.
func (g *Graph) Aborts(target string) bool { return target == Abort && g.Nodes[Abort] == nil }

// ReachesAbort reports whether an edge, a goto or an on_error can abort the run.
func (g *Graph) ReachesAbort() bool {
	for _, n := range g.Nodes {
		if slices.ContainsFunc(n.Goto, g.Aborts) || n.OnError != nil && g.Aborts(n.OnError.To) {
			return true
		}
	}
	return slices.ContainsFunc(g.Edges, func(e *Edge) bool { return slices.ContainsFunc(e.To, g.Aborts) })
}

// HasUndo reports whether a node of the graph or of a subgraph has an undo. It is false for nil.
func (g *Graph) HasUndo() bool { return g != nil && g.hasUndo }

// MayUndoItself reports whether the graph or a subgraph has both an undo and a way to ABORT. It is false for nil.
func (g *Graph) MayUndoItself() bool {
	if !g.HasUndo() {
		return false
	}
	for _, n := range g.Nodes {
		if n.Subgraph.MayUndoItself() {
			return true
		}
	}
	return g.mayAbort
}

// UndoesOwnKeys reports whether a node of the graph or of a subgraph has both an undo and a key script.
func (g *Graph) UndoesOwnKeys() bool {
	if !g.HasUndo() {
		return false
	}
	for _, n := range g.Nodes {
		if n.Undo != "" && n.Key != nil || n.Subgraph.UndoesOwnKeys() {
			return true
		}
	}
	return false
}

// MayOwe reports whether a task of the node can leave something to undo.
func (n *Node) MayOwe() bool { return n.Undo != "" || n.Subgraph.HasUndo() }

// AwaitedByUndo reports whether an undo first waits for the node's task, if that is in flight.
// A script or a Go function that has no undo is stopped instead, as by any cancel.
func (n *Node) AwaitedByUndo() bool {
	work := n.Kind.Work()
	return work == CallsOut || work == Delegates || work != Waits && n.Undo != ""
}

// AsUndo returns the node as it runs to undo a task: under that task's key, and leading nowhere.
func (n *Node) AsUndo() *Node {
	undo := *n
	undo.Key, undo.OnError, undo.Race, undo.Undo = nil, nil, nil, ""
	return &undo
}

// target is [section.nodeName] for where a run can go next, which may also be ABORT.
func (s section) target(end string) func(it *item, key string) (string, bool) {
	return func(it *item, key string) (string, bool) {
		if it.shape != listShape && it.shape != objectShape && s.graph.Aborts(it.text) {
			s.graph.mayAbort = true
			return Abort, true
		}
		return s.nodeName(end)(it, key)
	}
}

func (s section) readUndo(n *Node) {
	s.refuseEmpty("undo", "name the node that reverses what this one does, or leave it out")
	it := s.body.get("undo")
	if it.absent() {
		return
	}
	name, known := s.nodeName("")(it, "undo")
	if known && name == n.Name {
		s.fault(it.at, "undo: a node cannot undo itself; name the node that reverses what it does")
	} else if known {
		n.Undo = name
	}
}

// linkUndos follows the reading of all nodes.
func (s section) linkUndos() {
	for _, name := range s.nodeNames {
		n := s.graph.Nodes[name]
		s.graph.hasUndo = s.graph.hasUndo || n.MayOwe()
		if n.Undo != "" && !s.stored {
			s.warnOfIgnoredKeys(n)
		}
	}
}

func (s section) warnOfIgnoredKeys(n *Node) {
	undo, at := s.graph.Nodes[n.Undo], s.nodes[n.Name]
	warn := func(format string) {
		s.graph.Warnings = append(s.graph.Warnings, at.report(at.valueAt("undo"), format, undo.Name))
	}
	if undo.Key != nil {
		warn(`undo: the key of %q is not used here, since an undo's key is "undo-" and its task's; leave it out`)
	}
	if undo.OnError != nil {
		warn("undo: the on_error of %q is not used here, since an undo that fails for good fails the run; " +
			"give it a retry instead")
	}
}
