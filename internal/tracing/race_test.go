package tracing

import (
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func TestTheLoserOfARaceHasASpanThatSaysSo(t *testing.T) {
	engine, err := ops.Open(t.Context(), ops.Config{Store: streams.Config{Dir: t.TempDir(), LazySync: true}})
	must(t, err)
	defer engine.Close()
	exporter := tracetest.NewInMemoryExporter()
	tracer := New(exporter)
	defer tracer.Close()
	engine.Observe(tracer)
	g, err := graph.Parse("race.yaml", []byte(`
name: race
nodes: {quick: {script: None}, never: {sleep: 1h}}
edges: [{from: START, to: [quick, never]}, {from: [quick, never], to: END, wait: any}]`))
	must(t, err)
	_, err = engine.Run(t.Context(), ops.RunRequest{Graph: g, Wait: ops.UntilStopped})
	must(t, err)
	must(t, tracer.provider.ForceFlush(t.Context()))

	var spans []string
	for _, span := range exporter.GetSpans() {
		if slices.Contains(span.Attributes, attribute.Bool("foldgraph.abandoned", true)) {
			span.Name += ", abandoned"
		}
		spans = append(spans, span.Name)
	}
	if want := []string{"task never, abandoned", "task quick", "superstep", "run race"}; !slices.Equal(spans, want) {
		t.Errorf("got %q", spans)
	}
}
