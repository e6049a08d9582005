package foldgraph_test

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph"
)

type verdict struct {
	Text string `json:"text"`
}

// judges builds a graph in which two nodes write one field, together or in turn.
func judges(together bool) *foldgraph.Graph[verdict] {
	b := foldgraph.New[verdict]("judges")
	first, second := foldgraph.Node(b, "first", returns(verdict{"yes"})), foldgraph.Node(b, "second", returns(verdict{"no"}))
	b.Edge(foldgraph.Start, first)
	if together {
		b.Edge(foldgraph.Start, second)
	} else {
		b.Edge(first, second)
	}
	b.Edge(second, foldgraph.End)
	return must(b.Build())
}

func TestMermaidDrawsABuiltGraph(t *testing.T) {
	same(t, judges(false).Mermaid(), `flowchart TD
    graph_start([START])
    n1["first"]
    n2["second"]
    graph_end([END])
    graph_start --> n1
    n1 --> n2
    n2 --> graph_end
`)
}

func TestWarningsTellOfAPossibleConflict(t *testing.T) {
	same(t, judges(false).Warnings(), nil)
	g := judges(true)
	warnings := g.Warnings()
	if len(warnings) != 1 {
		t.Fatalf("got the warnings %v, want one", warnings)
	}
	message := warnings[0].Message
	for _, name := range []string{`"first"`, `"second"`, `"text"`} {
		if !strings.Contains(message, name) {
			t.Errorf("the warning does not name %s: %s", name, message)
		}
	}
	warnings[0].Message = "the caller's own"
	same(t, g.Warnings()[0].Message, message)
}
