// Package foldgraphtest tests a node or a graph in a few lines, on a real engine
// in a temporary directory.
//
//	got := foldgraphtest.Node(t, search, Query{Topic: "gold"})
//	trace := foldgraphtest.Run(t, g, input, foldgraphtest.Answers(true))
//
// A failure of the node or the run is returned for the test to check. Only a
// wrong call, or a fault of the engine, fails the test.
package foldgraphtest

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
)

// Open returns an engine on a new store, which is closed and removed when the test ends.
func Open(t testing.TB, options ...foldgraph.Option) *foldgraph.Engine {
	t.Helper()
	e, err := foldgraph.Open(t.Context(), append([]foldgraph.Option{foldgraph.Data(t.TempDir()), foldgraph.LazySync()}, options...)...)
	if err != nil {
		t.Fatalf("opening an engine: %v", err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Errorf("closing the engine: %v", err)
		}
	})
	return e
}

// Option is a setting of [Node] or [Run].
type Option func(*settings)

type settings struct {
	engine  *foldgraph.Engine
	thread  string
	context any
	answers []any
}

// On uses this engine, such as one whose memory the test has filled, and not a new one.
func On(e *foldgraph.Engine) Option { return func(s *settings) { s.engine = e } }

// Thread uses this thread, and not a new one.
func Thread(id string) Option { return func(s *settings) { s.thread = id } }

// Context gives the run's context, as [foldgraph.RunContext] does.
func Context(values any) Option { return func(s *settings) { s.context = values } }

// Answers answers interrupts in the order in which they are asked. The run stays
// interrupted when they are used up.
func Answers(answers ...any) Option { return func(s *settings) { s.answers = answers } }

// Trace is how a run went.
type Trace[S any] struct {
	foldgraph.Result[S]
	Nodes     []string             // of the tasks that were folded, step by step, in fold order
	Questions []foldgraph.Question // those that were answered
	Chunks    []any
}

// Run runs a graph until it stops for good, or at an interrupt that has no answer.
func Run[S any](t testing.TB, g *foldgraph.Graph[S], input any, options ...Option) (trace Trace[S]) {
	t.Helper()
	var s settings
	for _, option := range options {
		option(&s)
	}
	if s.engine == nil {
		s.engine = Open(t)
	}
	trace.follow(t, g, s.engine, s.thread, input, foldgraph.RunContext(s.context))
	for _, answer := range s.answers {
		if trace.Status != foldgraph.Interrupted || len(trace.Interrupts) == 0 {
			break
		}
		asked := trace.Interrupts[0]
		trace.Questions = append(trace.Questions, asked)
		trace.follow(t, g, s.engine, trace.Thread, nil, foldgraph.AnswerTo(asked.ID, answer))
	}
	return trace
}

func (trace *Trace[S]) follow(t testing.TB, g *foldgraph.Graph[S], e *foldgraph.Engine, thread string, input any, option foldgraph.CallOption) {
	t.Helper()
	for event, err := range g.Stream(t.Context(), e, thread, input, option, foldgraph.Subgraphs()) {
		switch {
		case err != nil && event.Result.Status != foldgraph.Failed:
			t.Fatalf("running the graph %q: %v", g.Name(), err)
		case event.Kind == foldgraph.EventChunk:
			trace.Chunks = append(trace.Chunks, event.Chunk)
		case event.Path != nil:
		case event.Kind == foldgraph.EventCheckpoint && event.Checkpoint.Source == "loop":
			for _, write := range event.Checkpoint.Writes() {
				trace.Nodes = append(trace.Nodes, write.Node)
			}
		case event.Kind == foldgraph.EventStop:
			trace.Result = event.Result
		}
	}
}

// Outcome is what a node did.
type Outcome[Out any] struct {
	Out Out
	// Err is the function's own error, or a [*foldgraph.Error] for a panic or a
	// result that JSON cannot hold.
	Err      error
	Question *foldgraph.Question // the interrupt that it stopped at
	Chunks   []any
}

// Node calls a node's function as a run does: with a real task, and with a copy
// of in that has been through JSON.
func Node[In, Out any](t testing.TB, run foldgraph.Func[In, Out], in In, options ...Option) Outcome[Out] {
	t.Helper()
	var last struct {
		sync.Mutex
		Outcome[Out]
	}
	b := foldgraph.New[struct{}]("test", foldgraph.CodeVersion(events.NewID())) // each call has a function of its own
	node := foldgraph.Node(b, "node", func(ctx context.Context, task *foldgraph.Task, in In) (none struct{}, err error) {
		last.Lock()
		defer last.Unlock()
		last.Outcome = Outcome[Out]{}
		last.Out, last.Err = run(ctx, task, in)
		if last.Err != nil {
			return none, last.Err
		}
		if _, err := govalue.Encode(last.Out); err != nil {
			return none, events.Errorf(events.BadValue, "what the node returns: %v", err)
		}
		return none, nil
	})
	foldgraph.Route(b, foldgraph.Start, func(struct{}) foldgraph.Next { return foldgraph.Next{node.Send(in)} }, node)
	g, err := b.Build()
	if err != nil {
		t.Fatalf("the node cannot run: %v", err)
	}
	trace := Run(t, g, nil, options...)
	last.Lock()
	defer last.Unlock()
	outcome := last.Outcome
	outcome.Chunks = trace.Chunks
	if len(trace.Interrupts) > 0 {
		outcome.Question = &trace.Interrupts[0]
		if errors.Is(outcome.Err, foldgraph.ErrInterrupted) {
			outcome.Err = nil
		}
	}
	if outcome.Err == nil && trace.Error != nil {
		outcome.Err = trace.Error
	}
	return outcome
}
