package watch_test

import (
	"context"
	"iter"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/watch"
	"github.com/foldgraph/foldgraph/streams"
)

// flaky is a log in which the first reads of subgraphs fail.
type flaky struct {
	history.Source
	failures int
}

func (f *flaky) Read(ctx context.Context, key events.Key, q streams.Query) iter.Seq2[events.Event, error] {
	if key == events.KeyOf("t") || f.failures == 0 {
		return f.Source.Read(ctx, key, q)
	}
	f.failures--
	return func(yield func(events.Event, error) bool) { yield(events.Event{}, streams.ErrUnavailable) }
}

// The first read fails as the subgraph's task starts, and the second as it ends.
func TestAnOutageLosesAndRepeatsNoEvent(t *testing.T) {
	r := newRig(t)
	r.run("{name: outer, state: {}, nodes: {in: {graph: inner.yaml}}, edges: [{from: START, to: in}]}", service.UntilStopped)
	options := watch.Options{Subgraphs: true, After: &watch.Cursor{}}
	source := &flaky{Source: r.Backend().Store, failures: 2}
	w, err := watch.Open(r.ctx, r.live, history.NewReader(source), "t", options)
	r.check(err)
	defer w.Close()
	r.expect(r.until(w, watch.Stop), lines(r.until(r.watch(options), watch.Stop))...)
}
