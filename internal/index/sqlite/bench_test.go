package sqlite

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/index"
	. "github.com/foldgraph/foldgraph/internal/logtest" //nolint:revive,staticcheck // as its other users do
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// loan waits for an answer in every second thread.
const loan = `
name: loan
state: {amount: {}, customer: {}, score: {}, approved: {}}
nodes:
  score: {script: '{"score": state["amount"] % 850}'}
  decide: {script: '{"approved": state["amount"] % 2 == 0 or interrupt("Pay?")}'}
edges: [{from: START, to: score}, {from: score, to: decide}]
`

// fill runs threads, 64 at a time.
func fill(b *testing.B, w *World, definition, prefix string, threads int, input func(int) map[string]any) {
	g := Parse(b, definition)
	var group errgroup.Group
	group.SetLimit(64)
	for i := range threads {
		group.Go(func() error {
			run := ops.RunRequest{Graph: g, Thread: fmt.Sprint(prefix, i), Input: input(i), Wait: ops.UntilStopped}
			_, err := w.Engine.Run(b.Context(), run)
			return err
		})
	}
	Check(b, group.Wait())
}

// BenchmarkIndex times a verify, a rebuild and a filter on one store.
func BenchmarkIndex(b *testing.B) {
	for _, threads := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
			w := New(b)
			fill(b, w, loan, "loan-", threads, func(i int) map[string]any {
				return map[string]any{"amount": int64(i * 7919 % 100_000), "customer": fmt.Sprint("customer ", i)}
			})
			b.Run("verify", func(b *testing.B) {
				for b.Loop() {
					w.Verify(audit.VerifyRequest{})
				}
			})
			b.Run("rebuild", func(b *testing.B) {
				for b.Loop() {
					Check(b, index.Remove(index.DefaultFile(w.Store)))
					x := reader(b, w, Options{})
					x.startWriting()
					x.want("SELECT count(*) FROM threads", fmt.Sprintf("[[%d]]", threads))
					Check(b, x.Close())
				}
			})
			for _, open := range []struct {
				name  string
				index func(testing.TB, *World, Options) subject
			}{{"filter by a reader", reader}, {"filter by the keeper", keeper}} {
				b.Run(open.name, func(b *testing.B) {
					x := open.index(b, w, Options{})
					x.rows("SELECT 1") // opens it
					for b.Loop() {
						found := Must(x.Where(b.Context(), "status = 'interrupted' AND state->>'amount' > 95000"))(b)
						if len(found) == 0 {
							b.Fatal("no thread matches")
						}
					}
				})
			}
		})
	}
}

// BenchmarkKeeping runs threads of ten steps, by turns on a store whose index is kept and on one without.
func BenchmarkKeeping(b *testing.B) {
	var worlds [2]*World
	var took [2]time.Duration
	for i := range worlds {
		worlds[i] = Open(b, streams.Config{Dir: b.TempDir()})
	}
	x := keeper(b, worlds[1], Options{})
	for round := 0; b.Loop(); round++ {
		for i, w := range worlds {
			ctx, stop := context.WithCancel(b.Context())
			var keeping sync.WaitGroup
			if i == 1 {
				keeping.Go(func() { x.Keep(ctx) })
			}
			began := time.Now()
			fill(b, w, Counting(10), fmt.Sprint(round, "-"), 3000, func(int) map[string]any { return map[string]any{} })
			took[i] += time.Since(began)
			stop()
			keeping.Wait()
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "kept/plain")
}
