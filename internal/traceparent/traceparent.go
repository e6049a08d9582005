// Package traceparent moves W3C trace context between a [context.Context] and
// the text in which records, tasks and headers carry it.
package traceparent

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/foldgraph/foldgraph/events"
)

// From returns the context's trace context, if it has one.
func From(ctx context.Context) events.Trace {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return events.Trace{}
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return events.Trace{Traceparent: carrier[events.TraceparentHeader], Tracestate: carrier[events.TracestateHeader]}
}

// Into returns ctx with parent as its remote span. It ignores malformed text.
func Into(ctx context.Context, parent events.Trace) context.Context {
	if parent.Traceparent == "" {
		return ctx
	}
	carrier := propagation.MapCarrier{}
	parent.SetTraceHeaders(carrier.Set)
	return propagation.TraceContext{}.Extract(ctx, carrier)
}

// InHeaders reads the headers of an HTTP or NATS message. Their names may have
// any case, and tracestate may be split over several of them.
func InHeaders(headers map[string][]string) events.Trace {
	var parent events.Trace
	for name, values := range headers {
		switch {
		case strings.EqualFold(name, events.TraceparentHeader):
			parent.Traceparent = strings.Join(values, ",")
		case strings.EqualFold(name, events.TracestateHeader):
			parent.Tracestate = strings.Join(values, ",")
		}
	}
	return parent
}
