package audit

import (
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/internal/service"
)

const benchSize = 100_000

func benchVerify(b *testing.B, w *world) {
	b.Run("Verify", func(b *testing.B) {
		events := 0
		for b.Loop() {
			report := must(w.Verify(b.Context(), VerifyRequest{}))(b)
			if events += report.Events; !report.OK {
				b.Fatal(report.Faults[0])
			}
		}
		b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
	})
}

// BenchmarkManyThreads reads 100,000 threads of two steps each.
func BenchmarkManyThreads(b *testing.B) {
	w, g := newWorld(b), parse(b, counting(1))
	var runs errgroup.Group
	runs.SetLimit(64)
	for i := range benchSize {
		runs.Go(func() error {
			_, err := w.stack.Run(b.Context(), service.RunRequest{Graph: g, Thread: strconv.Itoa(i), Wait: service.Attend})
			return err
		})
	}
	check(b, runs.Wait())
	b.Run("List", func(b *testing.B) {
		for b.Loop() {
			if listed := len(w.heads()); listed != benchSize {
				b.Fatalf("listed %d", listed)
			}
		}
	})
	b.Run("FirstRow", func(b *testing.B) {
		for b.Loop() {
			for _, err := range w.Threads(b.Context(), Filter{}) {
				check(b, err)
				break
			}
		}
	})
	benchVerify(b, w)
}

// BenchmarkLongThread reads one thread of 100,000 steps.
func BenchmarkLongThread(b *testing.B) {
	w := newWorld(b)
	w.run(counting(benchSize), "t", `{}`)
	b.Run("LastState", func(b *testing.B) {
		for b.Loop() {
			if result := must(New(w.source).Result(b.Context(), "t"))(b); result.Step != benchSize {
				b.Fatalf("at step %d", result.Step)
			}
		}
	})
	benchVerify(b, w)
}

// BenchmarkSteps lists 1,000 steps without their values.
func BenchmarkSteps(b *testing.B) {
	w := newWorld(b)
	w.run(counting(1000), "t", `{}`)
	for b.Loop() {
		if steps := len(all(b, w.Steps(b.Context(), "t"))); steps != 1001 {
			b.Fatalf("%d steps", steps)
		}
	}
}
