package foldgraph_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/foldgraph/foldgraph"
)

func TestAWrongOptionIsAWrongCall(t *testing.T) {
	for mention, option := range map[string]foldgraph.Option{
		"need a NATS cluster": foldgraph.Replicas(3),
		"the namespace":       foldgraph.Namespace("a.b"),
		"http or https URL":   foldgraph.EmbedderURL("nowhere", "small", ""),
	} {
		is(t, errorOf(foldgraph.Open(t.Context(), foldgraph.Data(t.TempDir()), option)), foldgraph.ErrWrongCall, mention)
	}
}

// lastingSpans keeps its spans after it is shut down.
type lastingSpans struct{ *tracetest.InMemoryExporter }

func (lastingSpans) Shutdown(context.Context) error { return nil }

func TestAnEngineLogsAndTraces(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	spans := lastingSpans{tracetest.NewInMemoryExporter()}
	ctx, e := open(t, foldgraph.Logger(zap.New(core)), foldgraph.Traces(spans))
	g := must(foldgraph.Parse[object]("g.yaml", []byte("name: g\nnodes: {a: {script: None}}\nedges: [{from: START, to: a}]")))
	must(g.Run(ctx, e, "t", nil))
	check(e.Close())
	var names []string
	for _, span := range spans.GetSpans() {
		names = append(names, span.Name)
	}
	same(t, slices.Sorted(slices.Values(names)), []string{"run g", "superstep", "task a"})
	same(t, logs.Len() > 0, true)
}

func TestAnEngineEmbedsThroughAnEndpoint(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		same(t, r.Header.Get("Authorization"), "Bearer key")
		fmt.Fprint(w, `{"data": [{"index": 0, "embedding": [1, 0]}]}`)
	}))
	t.Cleanup(endpoint.Close)
	ctx, e := open(t, foldgraph.EmbedderURL(endpoint.URL, "small", "key"))
	check(e.Memory().Put(ctx, []string{"notes"}, "k", "tea", nil))
	found := must(e.Memory().Search(ctx, nil, foldgraph.Query{Text: "no word in common"}))
	if len(found) != 1 || found[0].Score < 0.99 {
		t.Errorf("found %+v", found)
	}
}
