package graph

import (
	"slices"

	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

// checkCallbacks reports each callback for a signal that no node waits for. It is only a
// warning in a graph that waits for none, which may still be in the making.
func (s section) checkCallbacks() {
	if s.stored {
		return
	}
	signals := s.graph.Signals()
	for _, name := range s.nodeNames {
		n, node := s.graph.Nodes[name], s.nodes[name]
		node.checkCallbacksOf("script", n.Script, signals)
		node.checkCallbacksOf("request", n.Request, signals)
	}
}

func (s section) checkCallbacksOf(key string, compiled *Script, signals []string) {
	if compiled == nil {
		return
	}
	for _, signal := range compiled.code().Callbacks() {
		if slices.Contains(signals, signal.Name) {
			continue
		}
		fix := phrase.Suggest(signal.Name, signals)
		if fix == "" {
			fix = "; a callback reaches only the graph that makes it, so add a signal node here"
		}
		at, where := s.inScript(key, signal.Position)
		fault := s.report(at, "%s: no node waits for the signal %q of this callback%s", where, signal.Name, fix)
		if len(signals) == 0 {
			s.graph.Warnings = append(s.graph.Warnings, fault)
		} else {
			s.faults = append(s.faults, fault)
		}
	}
}
