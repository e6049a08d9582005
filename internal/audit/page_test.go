package audit

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// countedSource counts the events that are read from a thread's own subjects.
type countedSource struct {
	Source
	read atomic.Int64
}

func (c *countedSource) Read(ctx context.Context, key events.Key, query streams.Query) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for event, err := range c.Source.Read(ctx, key, query) {
			c.read.Add(1)
			if !yield(event, err) {
				return
			}
		}
	}
}

func TestPagingReadsEachEventAFewTimes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(`
name: loop
state: {n: {reducer: sum}}
nodes: {a: {script: '{"n": 1}'}}
edges: [{from: START, to: a}, {from: a, to: [a, END], route: '"a" if state["n"] < 100 else END'}]
`, "t", `{}`)
	want := all(t, w.Events(t.Context(), EventQuery{Thread: "t"}))

	source := &countedSource{Source: w.source}
	log := New(source)
	var got []*Event
	for after, more := uint64(0), true; more; after = got[len(got)-1].Seq {
		page, rest, err := log.EventPage(t.Context(), "t", after, 10)
		check(t, err)
		got, more = append(got, page...), rest
	}
	wantJSON(t, got, encoded(t, want))
	if read := int(source.read.Load()); read > 3*len(want) {
		t.Errorf("paging through %d events read %d", len(want), read)
	}

	page, _, err := New(w.source).EventPage(t.Context(), "t", want[49].Seq, 10)
	check(t, err)
	wantJSON(t, page, encoded(t, want[50:60]))
}

func TestALaterPageKnowsWhatHasHappenedSince(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(remote, "t", `{}`)
	w.publish("t", result(w.ticket("t"), 1))
	first, _, err := w.EventPage(t.Context(), "t", 0, 1)
	check(t, err)
	w.resume("t")
	second, _, err := w.EventPage(t.Context(), "t", first[0].Seq, 1)
	check(t, err)
	if fate := fateOf(second[0]); fate != "write" {
		t.Errorf("the write that was folded is shown as %s", fate)
	}
}

func TestAWorkerCannotWriteAsASubgraphDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(remote, "t", `{}`)
	w.publish("t", fmt.Sprintf(`{"ticket": %q, "interrupts": []}`, w.ticket("t")), result(w.ticket("t"), 1))
	wantFates(t, w, "t", "barrier", "malformed", "pending")
}
