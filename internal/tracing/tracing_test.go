package tracing

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/traceparent"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	traceID    = "0123456789abcdef0123456789abcdef"
	callerSpan = "0123456789abcdef"
	calls      = `
name: calls
state: {}
nodes:
  web: {http: {url: "%s"}, response: None}
  rpc: {service: echo, response: None}
  job: {queue: jobs, retry: {attempts: 2, backoff: 0s}}
edges: [{from: START, to: [web, rpc]}, {from: [web, rpc], to: job}]`
)

func TestSpansNestAndReachEveryKindOfCallee(t *testing.T) {
	var heard sync.Map
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		heard.Store(traceparent.InHeaders(r.Header), "task web")
	}))
	defer endpoint.Close()
	engine, err := ops.Open(t.Context(), ops.Config{Store: streams.Config{Dir: t.TempDir(), LazySync: true}})
	must(t, err)
	defer engine.Close()
	_, err = engine.Backend().Store.Conn().Subscribe("echo", func(m *nats.Msg) {
		heard.Store(traceparent.InHeaders(m.Header), "task rpc")
		_ = m.Respond(nil)
	})
	must(t, err)
	var worker sync.WaitGroup
	defer worker.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	worker.Go(func() {
		_ = nodes.Work(ctx, engine.Backend().Store, "jobs", func(ctx context.Context, job *nodes.Job) (*events.Write, error) {
			if heard.Store(traceparent.From(ctx), "task job"); job.Task.Attempt == 1 {
				return nil, fmt.Errorf("once")
			}
			return &events.Write{}, nil
		}, nodes.WorkOptions{})
	})

	exporter := tracetest.NewInMemoryExporter()
	tracer := New(exporter)
	defer tracer.Close()
	engine.Observe(tracer)
	g, err := graph.Parse("calls.yaml", fmt.Appendf(nil, calls, endpoint.URL))
	must(t, err)
	const state = "vendor=a,other=b"
	caller := traceparent.InHeaders(http.Header{
		"Traceparent": {"00-" + traceID + "-" + callerSpan + "-01"},
		"Tracestate":  strings.Split(state, ","),
	})
	_, err = engine.Run(traceparent.Into(ctx, caller), ops.RunRequest{Graph: g, Wait: ops.UntilStopped})
	must(t, err)
	must(t, tracer.provider.ForceFlush(ctx))

	names := map[string]string{callerSpan: "caller"}
	for _, span := range exporter.GetSpans() {
		names[span.SpanContext.SpanID().String()] = span.Name
	}
	var tree []string
	for _, span := range exporter.GetSpans() {
		tree = append(tree, fmt.Sprintf("%s in %s (%s)", span.Name, names[span.Parent.SpanID().String()], span.Status.Description))
		if got := span.SpanContext.TraceState().String(); got != state {
			t.Errorf("the span %q has the trace state %q", span.Name, got)
		}
		parent := "00-" + traceID + "-" + span.SpanContext.SpanID().String() + "-01"
		callee, _ := heard.Load(events.Trace{Traceparent: parent, Tracestate: state})
		if strings.HasPrefix(span.Name, "task") && callee != span.Name {
			t.Errorf("the span %q reached %v", span.Name, callee)
		}
	}
	slices.Sort(tree)
	if want := []string{
		"run calls in caller ()", "superstep in run calls ()", "superstep in run calls ()",
		"task job in superstep ()", "task job in superstep (once)", "task rpc in superstep ()", "task web in superstep ()",
	}; !slices.Equal(tree, want) {
		t.Errorf("got %q", tree)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
