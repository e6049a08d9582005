package fold_test

import (
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

// BenchmarkEffects compares a replay of a loop of small steps with their effects, and without.
func BenchmarkEffects(b *testing.B) {
	g, err := graph.Parse("loop.yaml", []byte(
		"{name: loop, max_steps: 2000, state: {n: {reducer: sum}}, nodes: {a: {queue: q}}, "+
			"edges: [{from: START, to: a}, {from: a, to: a}]}"))
	if err != nil {
		b.Fatal(err)
	}
	definitions := fold.Definitions(func(string) (*graph.Graph, error) { return g, nil })
	stamp := fold.Stamp{ID: "id", Now: 1, Thread: "t"}
	var log []events.Event
	p, err := fold.New(definitions).Start(stamp, &events.Run{ID: "r", Version: g.Version, Input: map[string]any{}})
	for ; err == nil && len(log) < 2000; p, err = p.Thread.Decide(stamp, noBlobs) {
		ticket := p.Thread.NextTask(stamp.Now).Message.Ticket
		write := events.Event{Write: true, Data: []byte(`{"ticket": "` + ticket + `", "update": {"n": 1}}`)}
		log = append(log, events.Event{Data: p.Data}, write)
		_, _ = p.Thread.Offer(write)
	}
	if err != nil {
		b.Fatal(err)
	}
	replay := func(take func(*fold.Thread, events.Event) error) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				thread := fold.New(definitions)
				for _, event := range log {
					if err := take(thread, event); err != nil {
						b.Fatal(err)
					}
				}
			}
		}
	}
	b.Run("Apply", replay((*fold.Thread).Apply))
	b.Run("Step", replay(func(thread *fold.Thread, event events.Event) error {
		_, err := thread.Step(events.Decode(event))
		return err
	}))
}
