package feed_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
)

var (
	benchThreads = flag.Int("threads", 1000, "how many threads the benchmark's store has")
	benchRounds  = flag.Int("rounds", 2, "how often the benchmark runs all of them in turn")
)

// BenchmarkFromTheStart reads a store with the feed, and gives that time over a verify's.
// With one fold it shows a store whose threads in use never fit in the feed's memory.
func BenchmarkFromTheStart(b *testing.B) {
	w := logtest.New(b)
	report, input := logtest.Parse(b, logtest.Report), logtest.Object(b, `{"topics": ["a", "b"]}`)
	var group errgroup.Group
	group.SetLimit(32)
	for i := range *benchRounds * *benchThreads {
		thread := fmt.Sprint(i % *benchThreads)
		request := ops.RunRequest{Graph: report, Thread: thread, Input: input, Wait: ops.UntilStopped}
		group.Go(func() error {
			_, err := w.Engine.Run(b.Context(), request)
			return err
		})
	}
	logtest.Check(b, group.Wait())

	for _, folds := range []string{"default", "one"} {
		b.Run("folds="+folds, func(b *testing.B) {
			began := time.Now()
			w.Verify(audit.VerifyRequest{})
			verify := time.Since(began)
			for b.Loop() {
				f := logtest.Must(feed.Open(w.Store, ""))(b)
				if folds == "one" {
					f.KeepOneFold()
				}
				for _, err := range f.CatchUp(b.Context()) {
					logtest.Check(b, err)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/verify.Seconds(), "verifies/op")
		})
	}
}
