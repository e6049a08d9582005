package nodes

import (
	"testing"

	"github.com/foldgraph/foldgraph/graph"
)

func TestEveryKindThatRunsHereHasAHandler(t *testing.T) {
	for _, kind := range graph.Kinds() {
		if runsHere, handled := kind.Work() != graph.Delegates, handlers[kind] != nil; runsHere != handled {
			t.Errorf("%s: it runs in this process: %v; it has a handler: %v", kind, runsHere, handled)
		}
	}
}
