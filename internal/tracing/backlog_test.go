package tracing

import (
	"context"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// heldExporter takes nothing until it is let go.
type heldExporter struct {
	open   chan struct{}
	counts map[string]int
}

func (e *heldExporter) ExportSpans(_ context.Context, spans []sdk.ReadOnlySpan) error {
	<-e.open
	for _, span := range spans {
		e.counts[span.Name()]++
	}
	return nil
}

func (e *heldExporter) Shutdown(context.Context) error { return nil }

func spansOfAFanOut(t *testing.T) map[string]int {
	engine, err := ops.Open(t.Context(), ops.Config{Store: streams.Config{Dir: t.TempDir(), LazySync: true}})
	must(t, err)
	defer engine.Close()
	exporter := &heldExporter{open: make(chan struct{}), counts: map[string]int{}}
	tracer := New(exporter)
	engine.Observe(tracer)
	g, err := graph.Parse("wide.yaml", []byte(`
name: wide
nodes: {a: {script: None}}
edges: [{from: START, to: [a], route: '[Send("a", {}) for _ in range(5001)]'}]`))
	must(t, err)
	_, err = engine.Run(t.Context(), ops.RunRequest{Graph: g, Wait: ops.UntilStopped})
	close(exporter.open)
	must(t, err)
	must(t, tracer.Close())
	return exporter.counts
}

func TestEverySpanOfAWideSuperstepIsSent(t *testing.T) {
	if counts := spansOfAFanOut(t); counts["task a"] != 5001 || counts["superstep"] != 1 || counts["run wide"] != 1 {
		t.Errorf("got %v", counts)
	}
}

func TestAFullQueueKeepsTheRootAndTellsOfTheRest(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "1000")
	var told sync.Map
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { told.Store(strings.Fields(err.Error())[0], true) }))
	if counts := spansOfAFanOut(t); counts["task a"] != 1000 || counts["superstep"] != 1 || counts["run wide"] != 1 {
		t.Errorf("got %v", counts)
	}
	if _, ok := told.Load("4001"); !ok {
		t.Error("nothing told of the 4001 spans that were dropped")
	}
}
