package e2e

import (
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestTheHintForASubgraphsBreakpointNamesItsNode(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	graph := site.write("g.yaml", `
name: g
nodes:
  review:
    graph:
      nodes:
        payment:
          graph:
            interrupt_before: [pay]
            nodes: {quote: {script: "None"}, pay: {script: "None"}}
            edges: [{from: START, to: quote}, {from: quote, to: pay}]
      edges: [{from: START, to: payment}]
edges: [{from: START, to: review}]`)
	site.engine("run", graph, "--thread", "t").exits(0, "Stopped before pay in the subgraph review/payment.").is(events.Interrupted)
	site.engine("resume", "t").is(events.Done)
}
