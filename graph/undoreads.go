package graph

import (
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

// undoInput are the keys that an undo sees in place of the state.
var undoInput = []string{"update", "input", "key", "state", "cause"}

// checkUndoReads warns of an undo that reads a field as other nodes do. It would fail only once it is needed.
func (s section) checkUndoReads() {
	if s.stored {
		return
	}
	onlyUndoes := map[string]bool{}
	for _, n := range s.graph.Nodes {
		onlyUndoes[n.Undo] = true
	}
	for _, e := range s.graph.Edges {
		for _, to := range e.To {
			delete(onlyUndoes, to)
		}
	}
	for _, name := range s.nodeNames {
		if !onlyUndoes[name] || s.graph.maySendTo(name) {
			continue
		}
		n, node := s.graph.Nodes[name], s.nodes[name]
		node.warnOfFieldReads("script", n.Script)
		node.warnOfFieldReads("request", n.Request)
		node.warnOfFieldReads("response", n.Response)
		if n.HTTP != nil {
			node.warnOfFieldReads("params", n.HTTP.Params)
		}
	}
}

func (s section) warnOfFieldReads(key string, compiled *Script) {
	if compiled == nil {
		return
	}
	for _, read := range compiled.code().Reads() {
		if slices.Contains(undoInput, read.Name) {
			continue
		}
		fix := phrase.Suggest(read.Name, undoInput)
		if s.graph.Fields[read.Name] != nil {
			fix = fmt.Sprintf(`; the field is state["state"][%q]`, read.Name)
		}
		at, where := s.inScript(key, read.Position)
		s.graph.Warnings = append(s.graph.Warnings, s.report(at,
			"%s: an undo has no %q, since it sees update, input, key, state and cause%s", where, read.Name, fix))
	}
}
