package foldgraph_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

type batch struct {
	Items  int    `json:"items"`
	Tenant string `json:"tenant"`
}

// vendor notes each call, and holds it until the gate lets one through or is closed.
type vendor struct {
	gate chan none

	mutex      sync.Mutex
	threads    []string
	times      []time.Time
	busy, peak int
}

func newVendor() *vendor { return &vendor{gate: make(chan none)} }

func openVendor() *vendor {
	v := newVendor()
	close(v.gate)
	return v
}

func (v *vendor) call(ctx context.Context, t task, _ object) (none, error) {
	v.mutex.Lock()
	v.threads, v.times, v.busy = append(v.threads, t.Thread), append(v.times, time.Now()), v.busy+1
	v.peak = max(v.peak, v.busy)
	v.mutex.Unlock()
	defer func() {
		v.mutex.Lock()
		defer v.mutex.Unlock()
		v.busy--
	}()
	select {
	case <-v.gate:
	case <-ctx.Done():
	}
	if t.Thread == "fails" {
		return none{}, errors.New("no")
	}
	return none{}, ctx.Err()
}

func (v *vendor) calls() ([]string, []time.Time) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return slices.Clone(v.threads), slices.Clone(v.times)
}

func (v *vendor) await(t testing.TB, calls int) {
	natstest.Eventually(t, fmt.Sprint(calls, " calls"), func() bool {
		threads, _ := v.calls()
		return len(threads) >= calls
	})
}

// graph sends a batch's items to the vendor, under the limit "vendor".
func (v *vendor) graph(name string, limit foldgraph.Limit, options ...foldgraph.NodeOption) *foldgraph.Graph[batch] {
	b := foldgraph.New[batch](name)
	b.Limit("vendor", limit)
	call := foldgraph.Node(b, "call", v.call, append(options, foldgraph.Limited("vendor"))...)
	b.RouteScript(foldgraph.Start, `[Send("call", {"tenant": state.get("tenant")}) for _ in range(state["items"])]`, call)
	return must(b.Build())
}

func TestThreadsTakeTurnsAtALimit(t *testing.T) {
	ctx, e := open(t)
	v := newVendor()
	g := v.graph("turns", foldgraph.Limit{Concurrency: 1})
	check(e.Serve(ctx, g))
	must(g.Run(ctx, e, "wide", batch{Items: 100}, foldgraph.Detach()))
	v.await(t, 1)
	narrow := must(g.Run(ctx, e, "narrow", batch{Items: 1}, foldgraph.Detach()))
	same(t, narrow.Waiting[0].Kind+" "+narrow.Waiting[0].Name, "limit vendor")
	close(v.gate)
	must(g.Wait(ctx, e, "wide"))
	must(g.Wait(ctx, e, "narrow"))
	threads, _ := v.calls()
	if at := slices.Index(threads, "narrow"); at > 50 || v.peak != 1 || len(threads) != 101 {
		t.Errorf("the narrow thread had call %d of %d, and %d ran at once", at, len(threads), v.peak)
	}
}

func TestATaskThatALimitHoldsBackUsesNoTimeoutAndNeverStarted(t *testing.T) {
	ctx, e := open(t)
	v, quick, one := newVendor(), openVendor(), foldgraph.Limit{Concurrency: 1}
	holder, hasty := v.graph("holder", one), quick.graph("hasty", one, foldgraph.Timeout(time.Second))
	check(e.Serve(ctx, holder, hasty))
	must(holder.Run(ctx, e, "first", batch{Items: 1}, foldgraph.Detach()))
	v.await(t, 1)
	must(hasty.Run(ctx, e, "second", batch{Items: 1}, foldgraph.Detach()))
	must(holder.Run(ctx, e, "third", batch{Items: 1}, foldgraph.Detach()))
	must(sleepsUntil(`time.parse_time(task.time) + 1200 * time.millisecond`).Run(ctx, e, "clock", deadline{}))

	check(e.Cancel(ctx, "third"))
	same(t, must(holder.State(ctx, e, "third")).Warnings, nil)
	check(e.Cancel(ctx, "first"))
	says(t, errors.New(must(holder.State(ctx, e, "first")).Warnings[0]), "is unknown")
	same(t, must(hasty.Wait(ctx, e, "second")).Status, foldgraph.Done)
	threads, _ := v.calls()
	same(t, threads, []string{"first"})
}

func TestProcessesShareALimitAndEachKeyHasItsOwn(t *testing.T) {
	t.Parallel()
	ctx, dir, v := t.Context(), t.TempDir(), newVendor()
	g := v.graph("keyed", foldgraph.Limit{Concurrency: 2}, foldgraph.LimitKey(`state["tenant"]`))
	var runs sync.WaitGroup
	for i := range 2 {
		e := openDir(t, dir)
		for _, tenant := range []string{"a", "b"} {
			runs.Go(func() { must(g.Run(ctx, e, fmt.Sprint(tenant, i), batch{Items: 5, Tenant: tenant})) })
		}
	}
	for calls := 4; calls <= 20; calls++ {
		v.await(t, min(calls, 4))
		v.gate <- none{}
	}
	close(v.gate)
	runs.Wait()
	same(t, v.peak, 4)
}

func TestEachAttemptPaysItsCost(t *testing.T) {
	ctx, e := open(t)
	v, began := openVendor(), time.Now()
	g := v.graph("costly", foldgraph.Limit{Rate: "20/s"}, foldgraph.LimitCost(`int(state["tenant"])`), foldgraph.Retry(3, 0))
	failsWith(t, errorOf(g.Run(ctx, e, "fails", batch{Items: 1, Tenant: "4"})), "node_error")
	_, times := v.calls()
	if len(times) != 3 || times[2].Sub(began) < 400*time.Millisecond {
		t.Errorf("three attempts that cost 4 each at 20/s began at %v, after %v", times, began)
	}
	failsWith(t, errorOf(g.Run(ctx, e, "negative", batch{Items: 1, Tenant: "-1"})), "bad_value", "cost", "-1")
}

func TestTheLatestDeploymentOfANameSetsItsFigures(t *testing.T) {
	ctx, e := open(t)
	v := openVendor()
	slow := v.graph("slow", foldgraph.Limit{Rate: "1/h"})
	check(e.Serve(ctx, slow))
	must(slow.Run(ctx, e, "t", batch{Items: 5}, foldgraph.Detach()))
	v.await(t, 1)
	check(e.Deploy(ctx, v.graph("other", foldgraph.Limit{Rate: "100/s"})))
	same(t, must(slow.Wait(ctx, e, "t")).Status, foldgraph.Done)
}

// BenchmarkLimitUse reports how much of a limit 200 threads on two services use.
func BenchmarkLimitUse(b *testing.B) {
	const threads, perSecond, call = 200, 50, 200 * time.Millisecond
	for name, limit := range map[string]foldgraph.Limit{"rate": {Rate: "50/s"}, "concurrency": {Concurrency: 10}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ctx, dir, v := b.Context(), b.TempDir(), openVendor()
				builder := foldgraph.New[none]("use")
				builder.Limit("vendor", limit)
				builder.Edge(foldgraph.Start, foldgraph.Node(builder, "call", func(ctx context.Context, t task, _ none) (none, error) {
					defer time.Sleep(call)
					return v.call(ctx, t, nil)
				}, foldgraph.Limited("vendor")))
				g, engines := must(builder.Build()), []*foldgraph.Engine{openDir(b, dir), openDir(b, dir)}
				for _, e := range engines {
					check(e.Serve(ctx, g))
				}
				for i := range threads {
					must(g.Run(ctx, engines[i%2], fmt.Sprint(i), none{}, foldgraph.Detach()))
				}
				v.await(b, threads)
				_, times := v.calls()
				// A concurrency starts ten at once, so the span runs from the first of one ten to that of another.
				const first, last = 10, threads - 10
				b.ReportMetric(100*(last-first)/times[last].Sub(times[first]).Seconds()/perSecond, "%used")
			}
		})
	}
}

// BenchmarkWaitingForALimit reports what 10,000 waiting tasks hold, the embedded server's part included.
func BenchmarkWaitingForALimit(b *testing.B) {
	for _, threads := range []int{1, 10_000} {
		b.Run(fmt.Sprint(threads, " threads"), func(b *testing.B) {
			for b.Loop() {
				ctx, e := b.Context(), openDir(b, b.TempDir())
				g := openVendor().graph("waits", foldgraph.Limit{Rate: "1/h"})
				check(e.Serve(ctx, g))
				before, goroutines := memoryInUse(), runtime.NumGoroutine()
				for i := range threads {
					must(g.Run(ctx, e, fmt.Sprint(i), batch{Items: 10_000 / threads}, foldgraph.Detach()))
				}
				time.Sleep(2 * time.Second) // threads linger for one
				b.ReportMetric((memoryInUse()-before)/1e6, "MB")
				b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "goroutines")
				check(e.Close())
			}
		})
	}
}

func memoryInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse + stats.StackInuse)
}
