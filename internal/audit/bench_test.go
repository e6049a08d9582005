package audit_test

import (
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

const benchSize = 100_000

func benchVerify(b *testing.B, w *logtest.World) {
	b.Run("Verify", func(b *testing.B) {
		events := 0
		for b.Loop() {
			report := w.Verify(audit.VerifyRequest{})
			if events += report.Events; !report.OK {
				b.Fatal(report.Faults[0])
			}
		}
		b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
	})
}

// BenchmarkManyThreads reads 100,000 threads of two steps each.
func BenchmarkManyThreads(b *testing.B) {
	w, g := logtest.New(b), parse(b, logtest.Counting(1))
	var runs errgroup.Group
	runs.SetLimit(64)
	for i := range benchSize {
		runs.Go(func() error {
			_, err := w.Engine.Run(b.Context(), ops.RunRequest{Graph: g, Thread: strconv.Itoa(i), Wait: ops.UntilStopped})
			return err
		})
	}
	check(b, runs.Wait())
	b.Run("List", func(b *testing.B) {
		for b.Loop() {
			if listed := len(w.Heads()); listed != benchSize {
				b.Fatalf("listed %d", listed)
			}
		}
	})
	b.Run("FirstRow", func(b *testing.B) {
		for b.Loop() {
			for _, err := range w.Threads(b.Context(), views.Filter{}) {
				check(b, err)
				break
			}
		}
	})
	benchVerify(b, w)
}

// BenchmarkLongThread reads one thread of 100,000 steps.
func BenchmarkLongThread(b *testing.B) {
	w := logtest.New(b)
	w.Run(logtest.Counting(benchSize), "t", `{}`)
	b.Run("LastState", func(b *testing.B) {
		for b.Loop() {
			if result := logtest.Result(b, w.Source(), "t"); result.Step != benchSize {
				b.Fatalf("at step %d", result.Step)
			}
		}
	})
	benchVerify(b, w)
}

// BenchmarkSteps lists 1,000 steps without their values.
func BenchmarkSteps(b *testing.B) {
	w := logtest.New(b)
	w.Run(logtest.Counting(1000), "t", `{}`)
	for b.Loop() {
		if steps := len(all(b, w.Steps(b.Context(), "t"))); steps != 1001 {
			b.Fatalf("%d steps", steps)
		}
	}
}
