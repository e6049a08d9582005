package foldgraph_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

type grown struct {
	Items []string `json:"items" fold:"func=add"`
	N     int      `json:"n" fold:"sum"`
}

// growing appends an item of 100 bytes with a Go reducer, at each of its steps.
func growing(steps int, ran func()) *foldgraph.Graph[grown] {
	type count struct {
		N int `json:"n"`
	}
	b := foldgraph.New[grown]("growing", foldgraph.CodeVersion(fmt.Sprint(steps)))
	foldgraph.Reducer(b, "add", func(old, next []string) []string { return append(old, next...) })
	add := foldgraph.Node(b, "add", plain(func(c count) grown { ran(); return grown{[]string{fmt.Sprintf("%0100d", c.N)}, 1} }))
	nap := b.Sleep("nap", 10*time.Millisecond)
	b.Edge(foldgraph.Start, nap)
	b.Edge(nap, add)
	foldgraph.Route(b, add, func(c count) foldgraph.Next {
		if c.N < steps {
			return foldgraph.Next{add}
		}
		return nil
	}, add)
	return must(b.Build())
}

func TestAReaderWithoutTheCodeShowsEveryState(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	e, store := openDir(t, dir), natstest.Open(t, streams.Config{Dir: dir, Mode: streams.ReadOnly})
	stored := map[int]int{}
	for _, steps := range []int{50, 200} {
		g, thread := growing(steps, func() {}), fmt.Sprint(steps)
		must(g.Run(ctx, e, thread, nil))
		want := historyOf(t, g, e, thread)
		for c, err := range history.NewReader(store).Checkpoints(ctx, thread) {
			check(err)
			same(t, c.Whole().Values, want[0].Values)
			want = want[1:]
		}
		same(t, len(want), 0)
		for event, err := range store.Read(ctx, events.KeyOf(thread), streams.Query{}) {
			check(err)
			stored[steps] += len(event.Data)
		}
	}
	if ratio := float64(stored[200]) / float64(stored[50]); ratio > 4.2 {
		t.Errorf("four times the appends take %.1f times the bytes: %v", ratio, stored)
	}
	if report := must(audit.Verify(ctx, store, audit.VerifyRequest{})); !report.OK || report.Steps != 254 || report.Trusted < 250 {
		t.Errorf("verify: %+v", report)
	}
}

func TestAGoReducerConvertsAFanOutOnce(t *testing.T) {
	ctx, e := open(t)
	type state struct {
		All []counted `fold:"func=add,default=[]"`
	}
	b := foldgraph.New[state]("g", foldgraph.CodeVersion("1"))
	foldgraph.Reducer(b, "add", func(old, next []counted) []counted { return append(old, next...) })
	worker := foldgraph.Node(b, "worker", plain(func(i int) state { return state{[]counted{counted(i)}} }))
	const tasks = 1000
	foldgraph.Route(b, foldgraph.Start, func(none) foldgraph.Next { return worker.SendEach(make([]int, tasks)) }, worker)
	before := conversions.Load()
	same(t, len(must(must(b.Build()).Run(ctx, e, "", nil)).State.All), tasks)
	same(t, conversions.Load()-before, 2*tasks) // as a write, and in the result
}

type counted int

var conversions atomic.Int64

func (c counted) MarshalJSON() ([]byte, error) {
	conversions.Add(1)
	return fmt.Append(nil, int(c)), nil
}

func TestEnginesShareAGoGraphBesideAStockService(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	const steps, threads = 3, 12
	var ran atomic.Int32
	stock, first, second := openDir(t, dir), openDir(t, dir), openDir(t, dir)
	check(stock.Serve(ctx))
	check(first.Serve(ctx, growing(steps, func() { ran.Add(1) })))
	check(second.Serve(ctx, growing(steps, func() { ran.Add(1) })))
	codeless := must(foldgraph.Deployed[grown](ctx, stock, "growing"))
	wave := func(name string) {
		for i := range threads {
			must(codeless.Run(ctx, stock, fmt.Sprint(name, i), nil, foldgraph.Detach()))
		}
		for i := range threads {
			result := must(codeless.Wait(ctx, stock, fmt.Sprint(name, i)))
			same(t, []any{result.Status, len(result.State.Items)}, []any{foldgraph.Done, steps})
		}
	}
	wave("both")
	same(t, ran.Load(), steps*threads)
	check(first.Close())
	wave("one")
}

func TestAServingEngineRecoversARunAndExpiresItsInterrupt(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	first, started := openDir(t, dir), make(chan none)
	stuck := single[logged]("g", func(ctx context.Context, _ task, _ none) (logged, error) {
		close(started)
		<-ctx.Done()
		return logged{}, ctx.Err()
	})
	go func() { <-started; check(first.Close()) }()
	is(t, errorOf(stuck.Run(ctx, first, "t", nil)), foldgraph.ErrClosed)
	check(first.Close())
	is(t, errorOf(stuck.State(ctx, first, "t")), foldgraph.ErrClosed)
	is(t, first.Serve(ctx), foldgraph.ErrClosed)

	second := openDir(t, dir)
	g := single[logged]("g", func(_ context.Context, t task, _ none) (logged, error) {
		answer, err := foldgraph.InterruptFor(t, "well?", 50*time.Millisecond, "nobody came")
		return logs(answer), err
	})
	check(second.Serve(ctx, g))
	natstest.Eventually(t, "the run", func() bool { return must(g.State(ctx, second, "t")).Status == foldgraph.Done })
	same(t, must(g.State(ctx, second, "t")).State, logs("nobody came"))
}

func TestAGoWorkerServesAFilesQueue(t *testing.T) {
	ctx, e := open(t)
	g := must(foldgraph.Parse[logged]("g.yaml", []byte(`
name: g
state: {log: {reducer: append}}
nodes: {shout: {queue: loud}, wait: {signal: go}}
edges: [{from: START, to: shout}, {from: shout, to: wait}]`)))
	var worker sync.WaitGroup
	worker.Go(func() {
		check(foldgraph.Work(ctx, e, "loud", 2, func(_ context.Context, t task, in logged) (logged, error) {
			t.Emit(object{"at": 1})
			suffix, err := foldgraph.Interrupt[string](t, "and?")
			return logs(strings.ToUpper(in.Log[0]) + suffix), err
		}))
	})
	var chunks []any
	for event, err := range g.Stream(ctx, e, "t", logs("hi")) {
		if check(err); event.Kind == foldgraph.EventChunk {
			chunks = append(chunks, event.Chunk)
		}
	}
	same(t, chunks, []any{object{"at": int64(1)}})
	must(g.Resume(ctx, e, "t", foldgraph.Answer("!"), foldgraph.Detach()))
	check(e.Signal(ctx, "t", "go", logs("signalled")))
	same(t, must(g.Wait(ctx, e, "t")).State, logs("hi", "HI!", "signalled"))
	check(e.Close())
	worker.Wait()
}

func TestOpenOnAServer(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), natstest.NewServer(t).URL()
	conn, g := natstest.Connect(t, url), single[logged]("g", returns(logs("ran")))
	byConn, byURL := must(foldgraph.Open(ctx, foldgraph.Conn(conn))), must(foldgraph.Open(ctx, foldgraph.URL(url)))
	apart := must(foldgraph.Open(ctx, foldgraph.URL(url), foldgraph.Namespace("apart")))
	check(byConn.Serve(ctx, g))
	must(g.Run(ctx, byConn, "t", nil))
	same(t, must(g.State(ctx, byURL, "t")).State, logs("ran"))
	is(t, errorOf(g.State(ctx, apart, "t")), foldgraph.ErrNoThread)
	for _, e := range []*foldgraph.Engine{byConn, byURL, apart} {
		check(e.Close())
	}
	check(conn.Flush())
	is(t, errorOf(foldgraph.Open(ctx, foldgraph.URL(url), foldgraph.Data("x"))), foldgraph.ErrWrongCall)
	is(t, errorOf(foldgraph.Open(ctx, foldgraph.URL(""))), foldgraph.ErrWrongCall)
}

func TestWatchReconnectsAndEndsWithItsEngine(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	runner, watcher, g := openDir(t, dir), openDir(t, dir), growing(2, func() {})
	live := must(g.Watch(ctx, watcher, "t"))
	must(g.Watch(ctx, watcher, "never read"))
	must(g.Run(ctx, runner, "t", nil))
	var counts []int
	cursor := ""
	for event, err := range live {
		if check(err); event.Kind == foldgraph.EventCheckpoint {
			if counts, cursor = append(counts, must(event.Checkpoint.State()).N), event.Cursor; len(counts) == 2 {
				break
			}
		}
	}
	var last error
	for event, err := range must(g.Watch(ctx, watcher, "t", foldgraph.After(cursor))) {
		switch last = err; event.Kind {
		case foldgraph.EventCheckpoint:
			counts = append(counts, must(event.Checkpoint.State()).N)
		case foldgraph.EventStop:
			check(watcher.Close())
		}
	}
	same(t, counts, []int{0, 0, 1, 2})
	is(t, last, foldgraph.ErrClosed)
}

func TestStreamHasOnlyItsOwnRun(t *testing.T) {
	ctx, e := open(t)
	started, release := make(chan none, 8), make(chan none)
	g := single[logged]("g", func(ctx context.Context, t task, in logged) (none, error) {
		started <- none{}
		wait, last := release, in.Log[len(in.Log)-1]
		if last == "for ever" {
			wait = nil
		}
		select {
		case <-wait:
		case <-ctx.Done():
		}
		if t.Emit(last); last == "fail" {
			return none{}, fmt.Errorf("as asked")
		}
		return none{}, ctx.Err()
	})
	stream := func(input any, options ...foldgraph.CallOption) (seen []string, last error) {
		for event, err := range g.Stream(ctx, e, "t", input, options...) {
			if seen, last = append(seen, string(event.Kind)), err; event.Chunk != nil {
				seen = append(seen, event.Chunk.(string))
			}
		}
		return seen, last
	}
	var others sync.WaitGroup
	others.Go(func() { must(g.Run(ctx, e, "t", logs("first"))) })
	<-started
	queued := must(g.Watch(ctx, e, "t"))
	time.AfterFunc(100*time.Millisecond, func() { close(release) }) // either order must give the same events
	seen, err := stream(logs("second"), foldgraph.RequestID("r"))
	check(err)
	same(t, seen, []string{"checkpoint", "task_start", "chunk", "second", "task_end", "checkpoint", "stop"})
	others.Wait()
	for event, err := range queued {
		check(err)
		if event.Kind == foldgraph.EventChunk {
			same(t, event.Chunk, "first")
			break
		}
	}

	same(t, must(stream(logs("second"), foldgraph.RequestID("r"))), []string{"stop"})
	is(t, errorOf(stream(object{"lgo": 1})), foldgraph.ErrWrongCall, "lgo")
	seen, err = stream(logs("fail"))
	if failsWith(t, err, "node_error", "as asked"); slices.Index(seen, "stop") != len(seen)-1 {
		t.Errorf("got %v", seen)
	}
	for _, err := range g.Stream(ctx, e, "t", logs("for ever")) {
		check(err)
		break
	}
	natstest.Eventually(t, "the cancel", func() bool { return must(g.State(ctx, e, "t")).Status == foldgraph.Cancelled })
}

func TestStreamingUsesUpNoRequestIDs(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	for _, err := range single[logged]("g", returns(logs())).Stream(ctx, openDir(t, dir), "t", object{}) {
		check(err)
	}
	store := natstest.Open(t, streams.Config{Dir: dir, Mode: streams.ReadOnly})
	var origins []events.Origin
	for event, err := range store.Read(ctx, events.KeyOf("t"), streams.Query{Want: streams.Records}) {
		check(err)
		origins = append(origins, must(events.ParseRecord(event.Data)).Origin)
	}
	same(t, origins, []events.Origin{{}, {}})
}
