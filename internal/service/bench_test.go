package service_test

import (
	"fmt"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	loopGraph = `
name: loop
max_steps: 1000000
state: {size: {}, n: {reducer: sum}}
nodes: {add: {script: '{"n": 1}'}}
edges: [{from: START, to: add}, {from: add, to: [add, END], route: '"add" if state["n"] < state["size"] else END'}]`
	fanOutGraph = `
name: fan-out
state: {size: {}, n: {}, items: {reducer: append}}
nodes: {item: {script: '{"items": ["item-%d" % state]}'}, count: {script: '{"n": len(state["items"])}'}}
edges:
  - {from: START, to: [item], route: '[Send("item", i) for i in range(state["size"])]'}
  - {from: item, to: [count], route: '"count" if state["items"] else []'}`
)

// Ten times the size shows whether a step's or a task's cost grows with it.
func BenchmarkLoop(b *testing.B)   { benchmarkRuns(b, loopGraph, "steps/s", 1_000, 10_000, 100_000) }
func BenchmarkFanOut(b *testing.B) { benchmarkRuns(b, fanOutGraph, "tasks/s", 10_000, 100_000) }

func benchmarkRuns(b *testing.B, yaml, unit string, sizes ...int64) {
	g, err := graph.Parse("bench.yaml", []byte(yaml))
	if err != nil {
		b.Fatal(err)
	}
	for _, sync := range []string{"always", "lazy"} {
		for _, size := range sizes {
			b.Run(fmt.Sprintf("sync=%s/size=%d", sync, size), func(b *testing.B) {
				engine, err := ops.Open(b.Context(), ops.Config{Store: streams.Config{Dir: b.TempDir(), LazySync: sync == "lazy"}})
				if err != nil {
					b.Fatal(err)
				}
				defer engine.Close()
				for b.Loop() {
					outcome, err := engine.Run(b.Context(), ops.RunRequest{Graph: g, Input: map[string]any{"size": size}, Wait: ops.UntilStopped})
					if err != nil || !events.Equal(outcome.Values["n"], size) {
						b.Fatalf("got %v, %v", outcome, err)
					}
				}
				b.ReportMetric(float64(size)*float64(b.N)/b.Elapsed().Seconds(), unit)
			})
		}
	}
}
