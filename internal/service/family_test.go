package service_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// fanOutTo is a graph that sends width tasks to a node.
func fanOutTo(width int, node string) string {
	return logState + fmt.Sprintf(`'nodes':{'w':{%s}},
		'edges':[{'from':'START','to':['w'],'route':'[Send(‹w›, {}) for i in range(%d)]'}]`, node, width)
}

func subgraphNode(name, definition string) string {
	return `'graph':{'name':'` + name + `',` + definition + `}`
}

// restartWith crashes the service, and starts one with these limits.
func (r *rig) restartWith(log service.Log, limits service.Limits) {
	r.Close()
	s, err := start(service.Config{
		Log: log, Runner: &nodes.Runner{Store: r.store}, Limits: limits, Logger: zaptest.NewLogger(r.T, zaptest.Level(zap.WarnLevel)),
	})
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(s.Backend().Runner.Close)
	r.register(s, r.graph)
	r.Engine = s
}

// gauge counts what runs at once.
type gauge struct {
	mutex     sync.Mutex
	now, most int
}

func (g *gauge) add(n int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
}

func (g *gauge) read() (now, most int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.now, g.most
}

func TestANestedFanOutSharesOneLimitAlsoAfterARestart(t *testing.T) {
	const limit, outer, inner = 6, 5, 3
	var running gauge
	gate := make(chan struct{})
	r := newRig(t, fanOutTo(outer, subgraphNode("inner", fanOutTo(inner, subgraphNode("leaf", parallel("a"))))),
		map[string]nodes.Func{"a": func(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
			running.add(1)
			defer running.add(-1)
			return gated(gate)(ctx, call)
		}})
	runs := func(want int) func() bool {
		return func() bool {
			now, _ := running.read()
			return now == want
		}
	}
	r.Backend().Runner.Serve()
	r.must(r.Engine.Run(t.Context(), r.request("t", "", ops.Detach)))
	r.await("every leaf, under the default limit", runs(outer*inner))

	r.restartWith(r.store, service.Limits{Tasks: limit})
	r.await("the crash", runs(0))
	running = gauge{}
	r.Backend().Runner.Serve()
	var wakes sync.WaitGroup
	for head, err := range r.store.Heads(t.Context()) { // as a sweep does
		if err != nil {
			t.Fatal(err)
		}
		wakes.Go(func() {
			if _, err := r.Backend().Runner.Wake(t.Context(), head.Key, true); err != nil {
				t.Error(err)
			}
		})
	}
	r.await("as many leaves as the limit allows", runs(limit))
	close(gate)
	done := r.must(r.Await(t.Context(), ops.AwaitRequest{Thread: "t"}))
	wakes.Wait()
	if _, most := running.read(); most != limit || done.Status != events.Done || len(done.Values["log"].([]any)) != outer*inner {
		t.Errorf("%d ran at once, and the run is %s with %v", most, done.Status, done.Values)
	}
}

func TestSubgraphsAreNotStartedBeyondTheLimit(t *testing.T) {
	const limit, outer, inner = 6, 5, 3
	gate := make(chan struct{})
	r := newRig(t, fanOutTo(outer, subgraphNode("inner", fanOutTo(inner, subgraphNode("leaf", parallel("a"))))),
		map[string]nodes.Func{"a": gated(gate)})
	r.restartWith(r.store, service.Limits{Tasks: limit})
	done := r.background(r.Engine, r.request("t", "", ops.UntilStopped))
	r.await("the limit to be reached", func() bool { return r.count("a") == limit && r.statuses()[events.Running] == 1+outer+limit })

	other := r.background(r.Engine, r.request("other", "", ops.UntilStopped))
	r.await("another thread to have a limit of its own", func() bool { return r.count("a") == 2*limit })
	close(gate)
	for _, outcome := range []*ops.Outcome{r.join(done), r.join(other)} {
		if outcome.Status != events.Done || len(outcome.Values["log"].([]any)) != outer*inner {
			t.Errorf("the run is %s with %v", outcome.Status, outcome.Values)
		}
	}
}

func TestNestingCannotDeadlockOnTheLimit(t *testing.T) {
	definition := parallel("a")
	for depth := range 4 {
		definition = fanOutTo(2, subgraphNode(fmt.Sprint("depth", depth), definition))
	}
	r := newRig(t, definition, map[string]nodes.Func{"a": logs})
	r.restartWith(r.store, service.Limits{Tasks: 1})
	if outcome := r.run("t", ""); outcome.Status != events.Done || r.count("a") != 16 {
		t.Errorf("the run is %s after %d leaves", outcome.Status, r.count("a"))
	}
}

func TestSubgraphsThatOnlyWaitHoldNoneBack(t *testing.T) {
	const sleeper = logState + `'nodes':{'a':{'func':'a'},'b':{'func':'b'},'nap':{'sleep':'1h'}},'edges':[{'from':'START','to':['a','b','nap']}]`
	for _, c := range []struct {
		name   string
		serves bool
		width  int
	}{{"in a fold service", true, 20}, {"in a command", false, 3}} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, fanOutTo(c.width, subgraphNode("sleeper", sleeper)), map[string]nodes.Func{"a": logs, "b": logs})
			r.restartWith(r.store, service.Limits{Tasks: 3})
			if c.serves {
				r.Backend().Runner.Serve()
			}
			r.background(r.Engine, r.request("t", "", ops.UntilStopped))
			r.await("every subgraph to have its turn", func() bool { return r.count("a")+r.count("b") == 2*c.width })
		})
	}
}

// heavyEmitter counts the scripts that emit 0, and keeps each other one in its turn until the test ends.
type heavyEmitter struct {
	service.Log
	test         context.Context
	began, heavy atomic.Int64
}

func (e *heavyEmitter) Emit(_ events.Key, _ string, chunk []byte) {
	if string(chunk) == "0" {
		e.began.Add(1)
		return
	}
	e.heavy.Add(1)
	<-e.test.Done()
}

func TestHeavyScriptsInSubgraphsShareTheirThreadsTurns(t *testing.T) {
	const width, turns = 20, 2
	r := newRig(t, fanOutTo(width, subgraphNode("busy", fanOutTo(1, `'script':'emit(0)\nemit(len(‹x› * (1 << 20)))'`))), nil)
	log := &heavyEmitter{Log: r.store, test: t.Context()}
	r.restartWith(log, service.Limits{})
	for i, thread := range []string{"one", "another"} {
		r.background(r.Engine, r.request(thread, "", ops.UntilStopped))
		threads := int64(i + 1)
		r.await("every script to begin", func() bool { return log.began.Load() == threads*width && log.heavy.Load() >= threads*turns })
		if got := log.heavy.Load(); got != threads*turns {
			t.Fatalf("%d threads run %d heavy scripts", threads, got)
		}
	}
}

func TestATaskThatIsHeldBackTimesOutOnlyAfterItIsSent(t *testing.T) {
	const timed = `'queue':'nobody','timeout':'300ms','retry':{'attempts':1}`
	for name, definition := range map[string]string{
		"of one thread": fanOutTo(4, timed),
		"of subgraphs":  fanOutTo(4, subgraphNode("child", fanOutTo(1, timed))),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, definition, nil)
			log := &sentCounter{Log: r.store}
			r.restartWith(log, service.Limits{Backlog: 1})
			outcome := r.run("t", "")
			r.expect(outcome, events.Failed, `{'log':[]}`)
			if got := log.sent.Load(); got != 4 || outcome.Error.Code != events.Timeout {
				t.Errorf("%d tasks were sent before %v", got, outcome.Error)
			}
		})
	}
}

type sentCounter struct {
	service.Log
	sent atomic.Int64
}

func (c *sentCounter) Dispatch(ctx context.Context, key events.Key, tasks []streams.Dispatch) error {
	c.sent.Add(int64(len(tasks)))
	return c.Log.Dispatch(ctx, key, tasks)
}
