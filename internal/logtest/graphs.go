package logtest

import (
	"fmt"
	"testing"

	"github.com/foldgraph/foldgraph/graph"
)

// Report takes steps 0 to 2, in six events: barrier, write, write, barrier, write, barrier.
const Report = `
name: report
state:
  topics: {type: list}
  results: {type: list, reducer: append}
  summary: {type: string}
nodes:
  worker: {script: 'return {"results": ["ok:" + state["topic"]]}'}
  aggregate: {script: 'return {"summary": ",".join(state["results"])}'}
edges:
  - {from: START, to: [worker], route: '[Send("worker", {"topic": t}) for t in state["topics"]]'}
  - {from: worker, to: aggregate}
`

// Approval asks a question, beside a node that fails once.
const Approval = `
name: approval
state:
  verdict: {}
  notes: {type: list, reducer: append}
nodes:
  approve: {script: 'return {"verdict": interrupt({"question": "Pay?"})}'}
  flaky:
    retry: {attempts: 2, backoff: 1ms}
    script: 'return {"notes": ["fine"]} if task.attempt > 1 else fail("not yet")'
edges:
  - {from: START, to: [approve, flaky]}
`

// Nested runs [Approval] as a subgraph.
const Nested = `
name: nested
state:
  verdict: {}
nodes:
  review: {graph: approval}
edges:
  - {from: START, to: review}
`

// Remote waits for a worker that no test starts.
const Remote = `
name: remote
state:
  n: {reducer: sum}
nodes:
  work: {queue: work}
edges:
  - {from: START, to: work}
`

// Ledger has a field for each reducer, and a node that writes none.
const Ledger = `
name: ledger
state:
  plain: {}
  list: {reducer: append}
  set: {reducer: union}
  best: {reducer: max}
  total: {reducer: sum}
  keys: {reducer: merge}
  chat: {reducer: messages}
nodes:
  idle: {script: 'None'}
edges: [{from: START, to: idle}]
`

// Counting takes so many steps after its input.
func Counting(steps int) string {
	return fmt.Sprintf(`
name: counting
max_steps: %[1]d
state: {n: {reducer: sum}}
nodes: {tick: {script: '{"n": 1}'}}
edges:
  - {from: START, to: tick}
  - {from: tick, to: [tick, END], route: '"tick" if state["n"] < %[1]d else END'}
`, steps)
}

// Parse reads a definition, in which any deployed graph is [Approval].
func Parse(t testing.TB, text string) *graph.Graph {
	t.Helper()
	return Must(graph.Parse("test.yaml", []byte(text), graph.WithDeployed(func(string) (*graph.Graph, error) {
		return graph.Parse("approval.yaml", []byte(Approval))
	})))(t)
}
