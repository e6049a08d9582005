package ledger_test

import (
	"flag"
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

var (
	benchThreads = flag.Int("threads", 2000, "how many threads a benchmark runs; the full size is 100000")
	benchSteps   = flag.Int("steps", 10, "how many steps each of them takes")
)

// runThreads is the threads workload of docs/performance.md.
func (w *world) runThreads(prefix string) {
	g := logtest.Parse(w.t, logtest.Counting(*benchSteps))
	var runs errgroup.Group
	runs.SetLimit(64)
	for i := range *benchThreads {
		runs.Go(func() error {
			request := ops.RunRequest{Caller: logtest.Alice, Graph: g, Thread: fmt.Sprint(prefix, i), Wait: ops.UntilStopped}
			_, err := w.Engine.Run(w.t.Context(), request)
			return err
		})
	}
	check(w.t, runs.Wait())
}

// cost is the time of some work, and the CPU time of the whole process, which has the server too.
type cost struct{ wall, cpu float64 }

func (c *cost) add(work func()) {
	cpu := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for wrong arguments
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	runtime.GC()
	start, before := time.Now(), cpu()
	work()
	c.wall += time.Since(start).Seconds()
	c.cpu += cpu() - before
}

// BenchmarkSeal times the workload with fsync, and then the seal of what it has stored.
// A fold service may lose less time than that, since it seals while the workload waits for the disk.
func BenchmarkSeal(b *testing.B) {
	w := withKey(b, logtest.Open(b, streams.Config{Dir: b.TempDir()}))
	sealer := w.sealer()
	must(sealer.Seal(b.Context()))(b)
	var running, sealing cost
	for round := 0; b.Loop(); round++ {
		running.add(func() { w.runThreads(fmt.Sprint(round, "-")) })
		sealing.add(func() { must(sealer.Seal(b.Context()))(b) })
	}
	b.ReportMetric(100*sealing.wall/running.wall, "%-of-time")
	b.ReportMetric(100*sealing.cpu/running.cpu, "%-of-CPU")
	w.wantAllSealed(nil)
}

// BenchmarkVerify takes turns at a plain verify and one against a checkpoint. It then
// samples how much more of the heap is live, for each thread, during the second.
func BenchmarkVerify(b *testing.B) {
	w := withKey(b, logtest.New(b))
	w.runThreads("")
	audited := w.seal().Checkpoint
	var plain, against cost
	for b.Loop() {
		plain.add(func() { w.Verify(audit.VerifyRequest{}) })
		against.add(func() { w.wantAllSealed(audited) })
	}
	b.ReportMetric(against.wall/plain.wall, "times-plain")
	b.ReportMetric(against.cpu/plain.cpu, "times-plain-CPU")

	// What the seals take is all there by the first sign of progress.
	heapAtStart := func(request audit.VerifyRequest) (bytes float64) {
		request.Progress = func(int) {
			if bytes == 0 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.GC() // which also empties the server's pools
				runtime.ReadMemStats(&stats)
				bytes = float64(stats.HeapAlloc)
			}
		}
		w.Verify(request)
		return bytes
	}
	extra := heapAtStart(w.request(audited)) - heapAtStart(audit.VerifyRequest{})
	b.ReportMetric(extra/float64(*benchThreads), "extra-B/thread")
}
