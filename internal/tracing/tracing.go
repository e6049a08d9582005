// Package tracing makes an OpenTelemetry span of each run, superstep and task.
//
// A run may wait for days and end in another process, so no span is held open.
// Each is made when the record that ends it is committed, from the recorded
// times, with an ID that every process derives alike.
package tracing

import (
	"context"
	"crypto/sha256"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

const shutdownTimeout = 5 * time.Second

// Tracer is a [service.Tracer].
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// New returns a tracer that sends its spans to exporter in batches. The standard
// OTEL_ variables set its sampler, its batching and its resource.
func New(exporter sdk.SpanExporter) *Tracer {
	// A malformed variable leaves the rest of the resource usable.
	described, _ := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "foldgraph")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(described), sdk.WithIDGenerator(derivedIDs{}))
	return &Tracer{provider, provider.Tracer("github.com/foldgraph/foldgraph")}
}

// Close sends the spans that are left.
func (t *Tracer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	return t.provider.Shutdown(ctx)
}

// Traceparent is the trace context of the span that the task will have.
func (t *Tracer) Traceparent(thread *fold.Thread, ticket string) string {
	inRun, _ := t.run(thread) // a span that is not ended is not sent
	inTask, _ := t.start(inRun, ticket, "task", 0)
	return traceparent.From(inTask)
}

// Ignored makes no span.
func (t *Tracer) Ignored(fold.Verdict) {}

// Committed makes the spans that a record ends.
func (t *Tracer) Committed(before, after *fold.Thread, _ time.Duration) {
	r := after.Record()
	wasRunning := before.Header().Status == events.Running && before.Call() == after.Call()
	stopped := service.Stops(r) && (wasRunning || r.Type != events.TypeCancel)
	if !wasRunning && !stopped {
		return
	}
	inRun, run := t.run(after)
	if !run.IsRecording() {
		return
	}
	if wasRunning {
		t.superstep(inRun, before, r)
	}
	if stopped {
		run.SetAttributes(attribute.String("foldgraph.status", string(r.Status)))
		end(run, r.Time, r.Error)
	}
}

func (t *Tracer) run(thread *fold.Thread) (context.Context, trace.Span) {
	h := thread.Header()
	at, parent := thread.Called()
	return t.start(traceparent.Into(context.Background(), parent), thread.Call(), "run "+h.Graph, at,
		attribute.String("foldgraph.thread", h.Thread), attribute.String("foldgraph.graph", h.Graph),
		attribute.String("foldgraph.version", thread.Version()))
}

func (t *Tracer) superstep(inRun context.Context, before *fold.Thread, r *events.Record) {
	checkpoint := before.Checkpoint()
	called, _ := before.Called()
	inStep, step := t.start(inRun, before.Call()+string(checkpoint.Digest), "superstep", max(called, checkpoint.Record.Time),
		attribute.Int("foldgraph.step", checkpoint.Record.Step+1), attribute.Int("foldgraph.tasks", len(checkpoint.Record.Next)))
	for _, attempt := range service.Attempts(before, r) {
		_, task := t.start(inStep, attempt.Ticket, "task "+attempt.Node.Name, attempt.Began,
			attribute.String("foldgraph.task", attempt.ID), attribute.Int("foldgraph.attempt", attempt.Failures+1),
			attribute.Bool("foldgraph.interrupted", attempt.Interrupted))
		end(task, attempt.Ended, attempt.Failure)
	}
	if r.Type == events.TypeBarrier || r.Status != events.Running {
		end(step, r.Time, r.Error)
	}
}

func (t *Tracer) start(ctx context.Context, seed, name string, at events.Time, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	return t.tracer.Start(context.WithValue(ctx, seedKey{}, seed), name, trace.WithTimestamp(at.Std()), trace.WithAttributes(attributes...))
}

func end(span trace.Span, at events.Time, failure *events.Error) {
	if failure != nil {
		span.SetAttributes(attribute.String("error.type", string(failure.Code)))
		span.SetStatus(codes.Error, failure.Message)
	}
	span.End(trace.WithTimestamp(at.Std()))
}

// derivedIDs hashes a seed, which the SDK's interface lets it take only from the context.
type derivedIDs struct{}

type seedKey struct{}

func (derivedIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	seed, _ := ctx.Value(seedKey{}).(string)
	sum := sha256.Sum256([]byte(seed))
	return trace.TraceID(sum[:16]), trace.SpanID(sum[16:24])
}

func (ids derivedIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, span := ids.NewIDs(ctx)
	return span
}
