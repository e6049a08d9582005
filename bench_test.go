package foldgraph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/foldgraphtest"
)

type counter struct {
	N int `json:"n"`
}

// BenchmarkStep times the steps of a loop whose node and router use one integer,
// beside other state that they do not read.
func BenchmarkStep(b *testing.B) {
	type state struct {
		counter
		Other []string `json:"other"`
	}
	for _, megabytes := range []int{0, 10} {
		b.Run(fmt.Sprintf("other=%dMB", megabytes), func(b *testing.B) {
			var first, last time.Time // the input and the result are not steps
			builder := foldgraph.New[state]("loop", foldgraph.CodeVersion("1"), foldgraph.MaxSteps(b.N+1))
			step := foldgraph.Node(builder, "step", plain(func(c counter) counter {
				if last = time.Now(); c.N == 0 {
					first = last
				}
				return counter{c.N + 1}
			}))
			builder.Edge(foldgraph.Start, step)
			foldgraph.Route(builder, step, func(c counter) foldgraph.Next {
				if c.N <= b.N {
					return foldgraph.Next{step}
				}
				return nil
			}, step)
			input := state{Other: slices.Repeat([]string{strings.Repeat("x", 1000)}, 1000*megabytes)}
			must(must(builder.Build()).Run(b.Context(), foldgraphtest.Open(b), "", input))
			b.ReportMetric(float64(last.Sub(first))/float64(b.N), "ns/op")
		})
	}
}

// BenchmarkFanOut compares a built-in reducer with the same one in Go, on 10,000 tasks.
func BenchmarkFanOut(b *testing.B) {
	type inGo struct {
		Log []string `json:"log" fold:"func=add"`
	}
	b.Run("append", func(b *testing.B) { fanOut(b, foldgraph.New[logged]("g", foldgraph.CodeVersion("1"))) })
	b.Run("func", func(b *testing.B) {
		builder := foldgraph.New[inGo]("g", foldgraph.CodeVersion("1"))
		foldgraph.Reducer(builder, "add", func(old, next []string) []string { return append(old, next...) })
		fanOut(b, builder)
	})
}

func fanOut[S any](b *testing.B, builder *foldgraph.Builder[S]) {
	worker := foldgraph.Node(builder, "worker", plain(func(int) logged { return logs("done") }))
	foldgraph.Route(builder, foldgraph.Start, func(none) foldgraph.Next { return worker.SendEach(make([]int, 10_000)) }, worker)
	g, e := must(builder.Build()), foldgraphtest.Open(b)
	for b.Loop() {
		must(g.Run(b.Context(), e, "", nil))
	}
}
