//go:build unix

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

// The long form of the fault test is
//
//	go test ./e2e -run TestFaults -v -timeout 19m -faults.count 200 -faults.runs 10000 -faults.rate 40 -faults.hold 8s
var (
	faultSeed  = flag.Uint64("faults.seed", 1, "chooses the faults and the operations")
	faultCount = flag.Int("faults.count", 9, "the least number of faults")
	faultRuns  = flag.Int("faults.runs", 60, "the least number of runs on threads of their own")
	faultRate  = flag.Int("faults.rate", 5, "the most of those runs that start in a second")
	faultHold  = flag.Duration("faults.hold", 4*time.Second, "the longest fault of a server; others last a quarter of it")
	faultLimit = flag.Duration("faults.limit", 13*time.Minute, "when the test gives up")
)

// TestFaults kills, pauses and cuts off servers, fold services and workers under
// load, and then checks that nothing was lost, repeated, reordered or leaked.
func TestFaults(t *testing.T) {
	t.Parallel()
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), *faultLimit)
	defer cancel()

	phase := stopwatch(t)
	jobs := newJobLoad(t)
	c := newFaultCluster(newSite(t).withEnv("CHARGE_URL="+jobs.chargeURL), jobGraph, listGraph)
	phase("starting")
	api := newRetryingClient(c)
	lists := newListLoad(ctx, api, 2+*faultRuns/listEvery*2)
	jobs.warmUp(ctx, api)
	usage := newUsageWatch(c)
	phase("warming up")

	began, faults := time.Now(), newNemesis(c, jobs.begun)
	loading, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { faults.run(loading) })
	background.Go(func() { jobs.run(ctx, loading, api) })
	background.Go(func() { lists.run(ctx, loading, func() int { return jobs.begun() / listEvery * 2 }) })
	background.Go(func() { usage.run(loading) })
	for logged := began; ctx.Err() == nil && !t.Failed() && (!faults.done(*faultCount) || jobs.begun() < *faultRuns); {
		if idle(ctx, 100*time.Millisecond); time.Since(logged) > 30*time.Second {
			logged = time.Now()
			t.Logf("%v: %d runs begun; %v", time.Since(began).Round(time.Second), jobs.begun(), faults)
		}
	}
	stop()
	phase("the load")
	defer time.AfterFunc(2*patience, cancel).Stop()
	background.Wait()
	phase("healing")
	t.Logf("seed %d, faults: %v", *faultSeed, faults)
	t.Logf("calls: %v", api)
	if ctx.Err() != nil {
		t.Fatal("the load did not end in time")
	}

	jobs.check(c)
	lists.check(c)
	c.checkNotices(2 * jobs.begun()) // each job asks, and then ends
	api.check()
	phase("checking")
	usage.check()
	phase("coming to rest")
	c.replay("verify").ok()
	phase("verifying")
}

// stopwatch logs how long each phase took.
func stopwatch(t *testing.T) func(phase string) {
	began := time.Now()
	return func(phase string) {
		t.Logf("%s took %v", phase, time.Since(began).Round(100*time.Millisecond))
		began = time.Now()
	}
}

// seeded gives each part of the test its own sequence.
func seeded(part int) *rand.Rand { return rand.New(rand.NewPCG(*faultSeed, uint64(part))) }

// idle reports whether ctx outlasted the wait.
func idle(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// tally counts things by name.
type tally struct {
	mutex  sync.Mutex
	counts map[string]int
	total  int
}

func (t *tally) add(name string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[name]++
	t.total++
}

func (t *tally) size() (names, total int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.counts), t.total
}

func (t *tally) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return fmt.Sprint(t.total, " in ", t.counts)
}
