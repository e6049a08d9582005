package ops_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// replicas are two fold services on one store, with a graph that stays busy until it gets a signal.
type replicas struct {
	*testing.T
	store   *streams.Store
	engines [2]*ops.Engine
	graph   *graph.Graph
}

func newReplicas(t *testing.T) *replicas {
	t.Parallel()
	r := &replicas{T: t, store: natstest.Store(t)}
	var err error
	r.graph, err = graph.Parse("hold.yaml", []byte(`
name: hold
state: {log: {reducer: append}}
nodes: {gate: {signal: go}}
edges: [{from: START, to: gate}]`))
	r.must(err)
	for i := range r.engines {
		engine, err := ops.Open(t.Context(), ops.Config{Store: streams.Config{Conn: r.store.Conn()}})
		r.must(err)
		t.Cleanup(func() { r.must(engine.Close()) })
		engine.Backend().Runner.Serve()
		r.engines[i] = engine
	}
	return r
}

func (r *replicas) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *replicas) request(thread, entry string, ifBusy ops.IfBusy) ops.RunRequest {
	return ops.RunRequest{Graph: r.graph, Thread: thread, Input: map[string]any{"log": []any{entry}}, IfBusy: ifBusy}
}

func (r *replicas) enqueue(thread string, entries ...string) {
	r.Helper()
	for _, entry := range entries {
		_, err := r.engines[0].Run(r.Context(), r.request(thread, entry, ops.Enqueue))
		r.must(err)
	}
}

func (r *replicas) load(thread string) *history.Thread {
	r.Helper()
	t, err := history.NewReader(r.store).Open(r.Context(), thread)
	r.must(err)
	return t
}

func TestOfRunsThatPreemptOnTwoReplicasOneIsLeft(t *testing.T) {
	r := newReplicas(t)
	const rivals = 4
	for round := range 20 {
		thread := fmt.Sprint("t", round)
		ifBusy, inputsKept := ops.Rollback, 1
		if round%2 == 1 {
			ifBusy, inputsKept = ops.Interrupt, 1+rivals
		}
		r.enqueue(thread, "running", "queued")
		var entries sync.Map // by run
		var starting sync.WaitGroup
		for i := range rivals {
			starting.Go(func() {
				outcome, err := r.engines[i%2].Run(t.Context(), r.request(thread, fmt.Sprint(i), ifBusy))
				if err != nil {
					t.Error(err)
					return
				}
				entries.Store(outcome.Call, fmt.Sprint(i))
			})
		}
		starting.Wait()

		last := r.load(thread).Result(0)
		winner, _ := entries.Load(last.Run)
		log := last.Values["log"].([]any)
		if last.Status != events.Running || len(last.Queued) > 0 || len(log) != inputsKept || log[len(log)-1] != winner {
			t.Fatalf("round %d, won by %v: %+v", round, winner, last)
		}
	}
}

func TestTheNextCallFinishesARollbackThatACrashCutShort(t *testing.T) {
	r := newReplicas(t)
	r.enqueue("t", "undone")
	natstest.Eventually(t, "the cancel to be stored", func() bool {
		before := r.load("t")
		cancel, err := before.CancelForRollback(fold.Stamp{ID: events.NewID(), Actor: "ann"})
		r.must(err)
		_, err = r.store.Commit(t.Context(), before.Key, streams.Commit{Expect: before.RecordSeq, Record: cancel.Data})
		return err == nil
	})
	r.enqueue("t", "next")
	if log := r.load("t").Result(0).Values["log"]; !events.Equal(log, []any{"next"}) {
		t.Errorf("the log is %v", log)
	}
}

func TestARefusedRunHasStoppedAndEditedNothing(t *testing.T) {
	r := newReplicas(t)
	r.enqueue("t", "running", "queued")
	head, misspelt := r.load("t").Head(), map[string]any{"lgo": true}
	for name, spoil := range map[string]func(*ops.RunRequest){
		"input":  func(q *ops.RunRequest) { q.From, q.Input = new(0), misspelt },
		"update": func(q *ops.RunRequest) { q.Input, q.Update = nil, misspelt },
		"answer": func(q *ops.RunRequest) { q.Input, q.Answers = nil, []events.Answer{{Value: true}} },
	} {
		request := r.request("t", "never", ops.Rollback)
		spoil(&request)
		_, err := r.engines[1].Run(t.Context(), request)
		if ops.Code(err) != ops.WrongCall || r.load("t").Head() != head {
			t.Errorf("a wrong %s gave %v, and left %+v", name, err, r.load("t").Record())
		}
	}
}

func TestARunGoesOnFromItsOwnRewindButNotFromAnothers(t *testing.T) {
	r := newReplicas(t)
	ctx, engine := t.Context(), r.engines[0]
	for thread, want := range map[string]ops.ErrorCode{"left alone": "", "rewound again": ops.Busy} {
		r.enqueue(thread, "first")
		_, err := engine.Cancel(ctx, ops.CancelRequest{Thread: thread})
		r.must(err)
		rewind := ops.StepRequest{Thread: thread}
		rewind.Origin.Request = "k (rewind)" // as far as an earlier try of the request k has come
		_, err = engine.Rewind(ctx, rewind)
		r.must(err)
		if want != "" {
			_, err = engine.Rewind(ctx, ops.StepRequest{Thread: thread})
			r.must(err)
		}
		request := r.request(thread, "second", ops.Interrupt)
		request.From, request.Origin.Request = new(0), "k"
		_, err = r.engines[1].Run(ctx, request)
		if step := r.load(thread).Header().Step; ops.Code(err) != want || step != 2 {
			t.Errorf("%s: got %v at step %d", thread, err, step)
		}
	}
}

// overtakenLog lets something happen just before its first commit.
type overtakenLog struct {
	*streams.Store
	once     sync.Once
	overtake func()
}

func (l *overtakenLog) Commit(ctx context.Context, key events.Key, commit streams.Commit) (uint64, error) {
	l.once.Do(l.overtake)
	return l.Store.Commit(ctx, key, commit)
}

func TestARunThatIsOvertakenAndThenRefusedHasStoppedNothing(t *testing.T) {
	r := newReplicas(t)
	start := func(user string) {
		request := r.request("t", user, ops.Interrupt)
		request.Context = map[string]any{"user": user}
		if _, err := r.engines[0].Run(t.Context(), request); err != nil {
			t.Error(err)
		}
	}
	start("ann")
	log := &overtakenLog{Store: r.store, overtake: func() { start("bob") }}
	runner, err := service.New(service.Config{Log: log, Runner: &nodes.Runner{Store: r.store}})
	r.must(err)
	defer runner.Close()

	_, err = ops.New(ops.Backend{Runner: runner}).Run(t.Context(), ops.RunRequest{
		Graph: r.graph, Thread: "t", IfBusy: ops.Interrupt, Continue: true, Context: map[string]any{"user": "ann"},
	})
	if status := r.load("t").Header().Status; !errors.Is(err, ops.ErrOtherContext) || status != events.Running {
		t.Errorf("got %v, and the run that overtook it is %s", err, status)
	}
}
