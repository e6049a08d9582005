package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

var padding = strings.Repeat("x", 300)

// chains commits steps of one write and one record, on several threads at once.
func chains(b *testing.B, s *streams.Store, threads, steps int) {
	var running sync.WaitGroup
	var taken atomic.Int64
	for range threads {
		running.Go(func() {
			key, head, writes := events.KeyOf(events.NewID()), uint64(0), bodies(padding)
			for step := taken.Add(1); step <= int64(steps); step = taken.Add(1) {
				head = must(s.Commit(b.Context(), key, streams.Commit{Expect: head, Record: fmt.Append(nil, step, padding), Writes: writes}))
			}
		})
	}
	running.Wait()
}

func BenchmarkCommit(b *testing.B) {
	for _, mode := range []string{"fsync", "lazy", "server", "cluster"} {
		for _, threads := range []int{1, 8, 64, 512} {
			b.Run(fmt.Sprintf("%s/threads=%d", mode, threads), func(b *testing.B) {
				cfg := streams.Config{LazySync: mode == "lazy"}
				switch mode {
				case "server":
					cfg.URL = natstest.NewServer(b).URL()
				case "cluster":
					cfg.URL, cfg.Replicas = natstest.NewCluster(b).URL(), 3
				}
				s := natstest.Open(b, cfg)
				b.ResetTimer()
				chains(b, s, threads, b.N)
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "steps/s")
			})
		}
	}
}

// BenchmarkPlainPublishes is the floor for one thread: the same two messages by the library alone.
func BenchmarkPlainPublishes(b *testing.B) {
	for _, mode := range []string{"fsync", "lazy"} {
		b.Run(mode, func(b *testing.B) {
			s := natstest.Open(b, streams.Config{LazySync: mode == "lazy"})
			subject, data := s.WriteSubject(events.KeyOf("t")), []byte(padding)
			for b.Loop() {
				must(s.JetStream().Publish(b.Context(), subject, data))
				must(s.JetStream().Publish(b.Context(), subject, data))
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}

func BenchmarkFanOut(b *testing.B) {
	s, writes := natstest.Open(b, streams.Config{}), slices.Repeat(bodies(padding), 10_000)
	for b.Loop() {
		must(s.Append(b.Context(), events.KeyOf(events.NewID()), writes))
	}
	b.ReportMetric(float64(b.N*len(writes))/b.Elapsed().Seconds(), "writes/s")
}

func BenchmarkRead1000(b *testing.B) {
	s, key := natstest.Store(b), events.KeyOf("t")
	var head uint64
	for step := range 500 {
		head = commit(b, s, key, head, fmt.Sprint(step, padding), padding)
	}
	for b.Loop() {
		same(b, []int{len(collect(b, s.Read(b.Context(), key, streams.Query{})))}, 1000)
	}
}

func BenchmarkOpenFresh(b *testing.B) {
	for b.Loop() {
		check(b, must(streams.Open(b.Context(), streams.Config{Dir: b.TempDir()})).Close())
	}
}

// BenchmarkLargeStore has 100,000 threads in 700,000 events, and one thread spread over them.
func BenchmarkLargeStore(b *testing.B) {
	cfg, sparse := streams.Config{Dir: b.TempDir(), LazySync: true}, events.KeyOf("sparse")
	s := natstest.Open(b, cfg)
	var head uint64
	for round := range 20 {
		head = commit(b, s, sparse, head, fmt.Sprint("r", round), "w")
		var running sync.WaitGroup
		for worker := range 50 {
			running.Go(func() {
				for i := range 100 {
					commit(b, s, events.KeyOf(fmt.Sprint(round, "/", worker, "/", i)), 0, padding, slices.Repeat([]string{padding}, 6)...)
				}
			})
		}
		running.Wait()
	}
	cold := func(name string, work func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			var stall time.Duration
			for b.Loop() {
				b.StopTimer()
				check(b, s.Close())
				s = must(streams.Open(b.Context(), cfg))
				longest := timeCommits(b, s)
				b.StartTimer()
				work(b)
				stall = max(stall, longest())
			}
			b.ReportMetric(float64(stall.Milliseconds()), "ms-longest-commit")
		})
	}
	defer func() { check(b, s.Close()) }()
	for name, want := range map[string]streams.Want{"named": streams.Named, "everything": streams.Everything} {
		cold("sparse/"+name, func(b *testing.B) { same(b, []int{len(read(b, s, sparse, streams.Query{Want: want}))}, 40) })
	}
	cold("heads", func(b *testing.B) {
		start, count := time.Now(), 0
		for _, err := range s.Heads(b.Context()) {
			if check(b, err); count == 0 {
				b.Logf("the first came after %v", time.Since(start))
			}
			count++
		}
		same(b, []bool{count > 100_000}, true)
	})
	cold("tail", func(b *testing.B) {
		for _, err := range s.Tail(b.Context(), streams.TailQuery{}) {
			check(b, err)
		}
	})
}

// timeCommits commits in the background until longest is called.
func timeCommits(b *testing.B, s *streams.Store) (longest func() time.Duration) {
	var stop atomic.Bool
	key, result := events.KeyOf(events.NewID()), make(chan time.Duration)
	head := commit(b, s, key, 0, events.NewID())
	go func() {
		var worst time.Duration
		for ; !stop.Load() && b.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			start := time.Now()
			head = commit(b, s, key, head, events.NewID())
			worst = max(worst, time.Since(start))
		}
		result <- worst
	}()
	return func() time.Duration { stop.Store(true); return <-result }
}
