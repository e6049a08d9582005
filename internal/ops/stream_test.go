package ops_test

import (
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/watch"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAResumeStreamsEachQueuedRunThatItDrives(t *testing.T) {
	t.Parallel()
	r := &replicas{T: t}
	engine, err := ops.Open(t.Context(), ops.Config{Store: streams.Config{Conn: natstest.Store(t).Conn()}})
	r.must(err)
	t.Cleanup(func() { r.must(engine.Close()) })
	r.graph, err = graph.Parse("g.yaml", []byte(`
name: g
state: {log: {reducer: append}}
nodes: {a: {script: '{"log": ["a"]}'}}
edges: [{from: START, to: a}]`))
	r.must(err)
	var calls []string
	for _, entry := range []string{"first", "second", "third"} { // nothing serves, so all three wait
		outcome, err := engine.Run(t.Context(), r.request("t", entry, ops.Enqueue))
		r.must(err)
		calls = append(calls, outcome.Call)
	}

	ended := map[watch.Kind][]string{}
	outcome, err := engine.Stream(t.Context(), ops.StreamRequest{
		Resume: &ops.ResumeRequest{Thread: "t", Wait: ops.UntilStopped},
		Emit: func(event watch.Event, err error) bool {
			r.must(err)
			ended[event.Kind] = append(ended[event.Kind], event.Call)
			return true
		},
	})
	r.must(err)
	if outcome.Status != events.Done || !slices.Equal(ended[watch.TaskEnd], calls) || !slices.Equal(ended[watch.Stop], calls) {
		t.Errorf("it is %s after %v, want a task's end and a stop for each of %v", outcome.Status, ended, calls)
	}
}
