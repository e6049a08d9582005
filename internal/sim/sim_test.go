package sim

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var (
	firstSeed   = flag.Uint64("seed", 1, "the first seed")
	seedCount   = flag.Uint64("seeds", 0, "how many seeds to run; by default 1,000, or 100 with -short or -race")
	maxFailures = flag.Int("failures", 5, "stop after this many seeds have failed")
	untilCheck  = flag.String("until", "", "in place of -failures, stop at a seed that breaks this check")
	timeLimit   = flag.Duration("for", 0, "start no seed after this long")
	printStory  = flag.Bool("story", false, "print all that happens; for one seed")

	raceDetector bool
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // a world is small, and all garbage
	m.Run()
}

func seeds() uint64 {
	switch {
	case *seedCount > 0:
		return *seedCount
	case testing.Short() || raceDetector:
		return 100
	}
	return 1000
}

// simulate also fails a world that leaves a goroutine behind, for which synctest panics.
func simulate(t *testing.T, seed uint64) (report Report) {
	defer func() {
		if left := recover(); left != nil && report.Violation == nil {
			report.Violation = &Violation{checkEnds, fmt.Sprint(left)}
		}
	}()
	synctest.Test(t, func(*testing.T) { report = Run(seed) })
	return report
}

// tally sums the reports of many worlds.
type tally struct {
	sync.Mutex
	Report
	worlds, failures int
}

func (sum *tally) add(r Report) (goOn bool) {
	sum.Lock()
	defer sum.Unlock()
	sum.worlds++
	sum.Steps += r.Steps
	sum.Simulated += r.Simulated
	for kind, n := range r.Faults {
		sum.Faults[kind] += n
	}
	for what, n := range r.Seen {
		sum.Seen[what] += n
	}
	if r.Violation != nil {
		sum.failures++
	}
	if *untilCheck != "" {
		return r.Violation == nil || r.Violation.Check != *untilCheck
	}
	return sum.failures < *maxFailures
}

func table(counts map[string]int) string {
	var text strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "\n%10d %s", counts[name], name)
		total += counts[name]
	}
	return fmt.Sprint(total, text.String())
}

func TestSimulation(t *testing.T) {
	sum := &tally{Report: Report{Faults: map[string]int{}, Seen: map[string]int{}}}
	began := time.Now()
	var taken atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for *timeLimit == 0 || time.Since(began) < *timeLimit {
				n := taken.Add(1)
				if n > seeds() {
					return
				}
				seed := *firstSeed + n - 1
				report := simulate(t, seed)
				tell(t, seed, report)
				if !sum.add(report) {
					return
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds, %d steps, %v simulated\nfaults: %s\nseen: %s",
		sum.worlds, sum.Steps, sum.Simulated.Round(time.Second), table(sum.Faults), table(sum.Seen))
	if sum.worlds >= 1000 && sum.failures == 0 {
		requireVariety(t, sum)
	}
}

// tell shows how a failure came about, since a second run of its seed may go another way.
func tell(t *testing.T, seed uint64, report Report) {
	if *printStory {
		fmt.Printf("%s", report.Story)
	}
	if report.Violation == nil {
		return
	}
	const lastLines = 40
	lines := strings.Split(string(report.Story), "\n")
	t.Errorf("seed %d breaks %q: %.3000s\n%s\tgo test ./internal/sim -cpu 1 -seed %[1]d -seeds 1 -story",
		seed, report.Violation.Check, report.Violation.Detail, strings.Join(lines[max(0, len(lines)-lastLines):], "\n"))
	file := filepath.Join(t.ArtifactDir(), fmt.Sprint(seed, ".story"))
	if err := os.WriteFile(file, report.Story, 0o600); err != nil {
		t.Error(err)
	}
}

// requireVariety fails if the worlds have stopped reaching something.
func requireVariety(t *testing.T, sum *tally) {
	for _, f := range faultRates {
		if sum.Faults[string(f.fault)] == 0 {
			t.Errorf("no world had the fault %q", f.fault)
		}
	}
	const wanted = "record barrier input,record barrier loop,record barrier update,record barrier rewind," +
		"record retry,record interrupt,record pause,record resume,record cancel,record enqueue,record dequeue," +
		"record signal,record claim,record fork,record delete,folded subgraph,kept superstep,unused signal," +
		"queued task,timer,repeated message,snapshot read,lost compare-and-set,record race,abandoned task," +
		"call with a result,call without a result,approved call"
	for what := range strings.SplitSeq(wanted, ",") {
		if sum.Seen[what] == 0 {
			t.Errorf("no world had a %s", what)
		}
	}
}
