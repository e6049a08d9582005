package service_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// rig is a store, a graph whose Go nodes are counted, and a service to run it.
type rig struct {
	*testing.T
	*ops.Engine
	store *streams.Store
	graph *graph.Graph
	funcs map[string]nodes.Func

	mutex sync.Mutex
	calls map[string]int
}

// newRig takes a definition in JSON, less its name, with ' for ".
func newRig(t *testing.T, definition string, funcs map[string]nodes.Func) *rig {
	t.Parallel()
	return rigOn(t, natstest.Store(t), definition, funcs)
}

func rigOn(t *testing.T, store *streams.Store, definition string, funcs map[string]nodes.Func) *rig {
	t.Helper()
	g, err := graph.Define(object(`{'name':'test',`+definition+`}`), graph.Code{})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t, store: store, graph: g, funcs: map[string]nodes.Func{}, calls: map[string]int{}}
	for name, run := range funcs {
		r.funcs[name] = func(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
			r.mutex.Lock()
			r.calls[name]++
			r.mutex.Unlock()
			return run(ctx, call)
		}
	}
	r.Engine = r.another()
	return r
}

// start returns the operations on a new service.
func start(cfg service.Config) (*ops.Engine, error) {
	s, err := service.New(cfg)
	return ops.New(ops.Backend{Runner: s}), err
}

// another starts a service, as another process would.
func (r *rig) another() *ops.Engine {
	s, err := start(service.Config{
		Log: r.store, Runner: &nodes.Runner{Store: r.store}, Logger: zaptest.NewLogger(r.T, zaptest.Level(zap.WarnLevel)),
	})
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(s.Backend().Runner.Close)
	r.register(s, r.graph)
	return s
}

func (r *rig) register(s *ops.Engine, g *graph.Graph) {
	s.Register(g, r.funcs)
	for _, node := range g.Nodes {
		if node.Subgraph != nil {
			r.register(s, node.Subgraph)
		}
	}
}

// restart crashes the service, and starts another.
func (r *rig) restart() {
	r.Close()
	r.Engine = r.another()
}

func (r *rig) count(node string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.calls[node]
}

func (r *rig) ran(want map[string]int) {
	r.Helper()
	for node, times := range want {
		if got := r.count(node); got != times {
			r.Errorf("%s ran %d times, want %d", node, got, times)
		}
	}
}

func (r *rig) request(thread, input string, wait ops.Wait) ops.RunRequest {
	return ops.RunRequest{Graph: r.graph, Thread: thread, Input: object(input), Wait: wait}
}

func (r *rig) must(outcome *ops.Outcome, err error) *ops.Outcome {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	return outcome
}

func (r *rig) run(thread, input string) *ops.Outcome {
	r.Helper()
	return r.must(r.Engine.Run(r.Context(), r.request(thread, input, ops.UntilStopped)))
}

type ended struct {
	*ops.Outcome
	err error
}

func (r *rig) background(s *ops.Engine, request ops.RunRequest) <-chan ended {
	done := make(chan ended, 1)
	go func() {
		outcome, err := s.Run(r.Context(), request)
		done <- ended{outcome, err}
	}()
	return done
}

func (r *rig) join(done <-chan ended) *ops.Outcome {
	r.Helper()
	end := <-done
	return r.must(end.Outcome, end.err)
}

func (r *rig) resume(thread string, answers ...events.Answer) *ops.Outcome {
	r.Helper()
	return r.must(r.Resume(r.Context(), ops.ResumeRequest{Thread: thread, Answers: answers, Wait: ops.UntilStopped}))
}

// expect checks an outcome, and that an audit of the log alone ends the same.
func (r *rig) expect(outcome *ops.Outcome, status events.Status, values string) {
	r.Helper()
	values = strings.ReplaceAll(values, "'", `"`)
	if got := text(outcome.Values); outcome.Status != status || got != values {
		r.Fatalf("got %s %s (%v), want %s %s", outcome.Status, got, outcome.Error, status, values)
	}
	reader := history.NewReader(r.store)
	replayed, found := reader.Blank(events.KeyOf(outcome.Thread)), false
	replayed.Audit = true
	err := reader.CatchUp(r.Context(), replayed, func(events.Event) {
		found = found || replayed.Head() == outcome.Head && text(replayed.Result(0).Values) == values
	})
	if err != nil || !found {
		r.Fatalf("the replay does not reach %s: %v", values, err)
	}
}

func (r *rig) load(thread string) *history.Thread {
	loaded, err := history.NewReader(r.store).Load(r.Context(), events.KeyOf(thread))
	if err != nil {
		r.Fatal(err)
	}
	return loaded
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	natstest.Eventually(r.T, what, done)
}

// awaitKept waits until the open superstep has that many results in the log.
func (r *rig) awaitKept(thread string, want int) {
	r.Helper()
	r.await("kept results", func() bool {
		kept := 0
		for _, task := range r.load(thread).Tasks() {
			if task.Write != nil {
				kept++
			}
		}
		return kept == want
	})
}

// logs is a node that appends its name to the field log.
func logs(_ context.Context, call *nodes.Attempt) (*events.Write, error) {
	return &events.Write{Update: map[string]any{"log": []any{call.Task.Node}}}, nil
}

// gated is logs, once the gate is open.
func gated(gate <-chan struct{}) nodes.Func {
	return func(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
		select {
		case <-gate:
			return logs(ctx, call)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// asks logs the answer to an interrupt.
func asks(_ context.Context, call *nodes.Attempt) (*events.Write, error) {
	if len(call.Task.Answers) == 0 {
		return &events.Write{Interrupt: events.Some(call.Task.Node)}, nil
	}
	return &events.Write{Update: map[string]any{"log": call.Task.Answers}}, nil
}

func failsOnce(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
	if call.Task.Attempt == 1 {
		return nil, events.Errorf(events.NodeError, "once")
	}
	return logs(ctx, call)
}

const logState = `'state':{'log':{'reducer':'append'}},`

// parallel is a graph whose Go nodes all run in one superstep.
func parallel(names ...string) string {
	var defined []string
	for _, name := range names {
		defined = append(defined, `'`+name+`':{'func':'`+name+`'}`)
	}
	return logState + `'nodes':{` + strings.Join(defined, ",") + `},'edges':[{'from':'START','to':['` + strings.Join(names, "','") + `']}]`
}

func object(json string) (v map[string]any) {
	if json == "" {
		return nil
	}
	json = strings.NewReplacer("'", `"`, "‹", "'", "›", "'").Replace(json)
	if err := events.Unmarshal([]byte(json), &v); err != nil {
		panic(err)
	}
	return v
}

func text[T any](v T) string {
	data, err := events.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}
