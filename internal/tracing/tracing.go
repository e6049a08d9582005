// Package tracing makes an OpenTelemetry span of each run, superstep and task.
//
// A run may wait for days and end in another process, so no span is held open.
// Each is made when the record that ends it is committed, from the recorded
// times, with an ID that every process derives alike.
package tracing

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

// shutdownTimeout is how long Close waits for an exporter that sends nothing.
const shutdownTimeout = 5 * time.Second

// Tracer is a [service.Tracer].
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	backlog  *backlog
	dropped  atomic.Int64 // spans that found no room, and have not been told of
}

// New returns a tracer that sends its spans to exporter in batches. The standard
// OTEL_ variables set its sampler, its batching and its resource.
func New(exporter sdk.SpanExporter) *Tracer {
	// A malformed variable leaves the rest of the resource usable.
	described, _ := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "foldgraph")),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	backlog := newBacklog(exporter)
	provider := sdk.NewTracerProvider(sdk.WithBatcher(backlog, sdk.WithMaxQueueSize(int(backlog.size)+reserve)),
		sdk.WithResource(described), sdk.WithIDGenerator(derivedIDs{}))
	return &Tracer{provider: provider, tracer: provider.Tracer("github.com/foldgraph/foldgraph"), backlog: backlog}
}

// Close sends the spans that are left, for as long as the exporter takes them.
func (t *Tracer) Close() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- t.provider.Shutdown(ctx) }()
	for {
		select {
		case err := <-done:
			return err
		case <-t.backlog.progress:
		case <-time.After(shutdownTimeout):
			return fmt.Errorf("%d spans were not sent: the exporter took none for %v",
				t.backlog.waiting.Load(), shutdownTimeout)
		}
	}
}

// TaskTrace is the trace context of the span that the task will have.
func (t *Tracer) TaskTrace(thread *fold.Thread, ticket string) events.Trace {
	inRun, _ := t.run(thread) // a span that is not ended is not sent
	inTask, _ := t.start(inRun, ticket, "task", 0)
	return traceparent.From(inTask)
}

// Ignored makes no span.
func (t *Tracer) Ignored(fold.Verdict) {}

// Committed makes the spans that a record ends.
func (t *Tracer) Committed(thread *fold.Thread, e fold.Effects, _ time.Duration) {
	r := e.Record
	stopped, newCall := false, false
	for _, change := range e.Runs {
		stopped = stopped || change.Event == fold.RunStopped && !change.WasIdle
		newCall = newCall || change.BeginsCall()
	}
	wasRunning := !newCall && (stopped || r.Status == events.Running)
	if !wasRunning && !stopped {
		return
	}
	inRun, run := t.run(thread)
	if !run.IsRecording() {
		return
	}
	if wasRunning {
		t.superstep(inRun, thread, e)
	}
	if stopped {
		run.SetAttributes(attribute.String("foldgraph.status", string(r.Status)))
		t.end(run, r.Time, r.Error, reserve)
	}
	if dropped := t.dropped.Swap(0); dropped > 0 {
		otel.Handle(fmt.Errorf("%d spans were dropped, since the exporter is %d behind",
			dropped, t.backlog.waiting.Load()))
	}
}

func (t *Tracer) run(thread *fold.Thread) (context.Context, trace.Span) {
	h := thread.Header()
	at, parent := thread.Called()
	return t.start(traceparent.Into(context.Background(), parent), thread.Call(), "run "+h.Graph, at,
		attribute.String("foldgraph.thread", h.Thread), attribute.String("foldgraph.graph", h.Graph),
		attribute.String("foldgraph.version", thread.Version()))
}

// superstep makes the spans of the tasks that a record ends, and of their superstep if that ends too.
func (t *Tracer) superstep(inRun context.Context, thread *fold.Thread, e fold.Effects) {
	r, from := e.Record, cmp.Or(e.Previous, thread.Checkpoint())
	called, _ := thread.Called()
	inStep, step := t.start(inRun, e.Call+string(from.Digest), "superstep", max(called, from.Record.Time),
		attribute.Int("foldgraph.step", from.Record.Step+1), attribute.Int("foldgraph.tasks", len(from.Record.Next)))
	for _, attempt := range e.Ended {
		if (attempt.Outcome == fold.Abandoned || attempt.Outcome == fold.Discarded) && !attempt.ForGood {
			continue // a resume may start it again, under the same ticket and so the same span
		}
		_, task := t.start(inStep, attempt.Ticket(), "task "+attempt.Node.Name, attempt.Began,
			attribute.String("foldgraph.task", attempt.Task), attribute.Int("foldgraph.attempt", attempt.Number),
			attribute.Bool("foldgraph.interrupted", attempt.Outcome == fold.Asked))
		if attempt.ForGood {
			task.SetAttributes(attribute.Bool("foldgraph.abandoned", true))
		}
		if debt := attempt.Undoes; debt != nil {
			task.SetAttributes(attribute.String("foldgraph.undoes", debt.Node))
		}
		if rules := attempt.Node.Approval; rules != nil {
			task.SetAttributes(attribute.Int("foldgraph.approval.need", rules.Need),
				attribute.String("foldgraph.approval.group", rules.Group))
		}
		var failure *events.Error
		if attempt.Failure != nil {
			failure = &attempt.Failure.Error
		}
		t.end(task, attempt.Ended, failure, 0)
	}
	if e.Checkpoint != nil || r.Status != events.Running {
		t.end(step, r.Time, r.Error, reserve)
	}
}

func (t *Tracer) start(
	ctx context.Context, seed, name string, at events.Time, attributes ...attribute.KeyValue,
) (context.Context, trace.Span) {
	return t.tracer.Start(context.WithValue(ctx, seedKey{}, seed), name, trace.WithTimestamp(at.Std()),
		trace.WithAttributes(attributes...))
}

// end sends a span, if the queue with this much more room can hold it.
func (t *Tracer) end(span trace.Span, at events.Time, failure *events.Error, more int64) {
	if !span.SpanContext().IsSampled() {
		return
	}
	if !t.backlog.admit(more) {
		t.dropped.Add(1)
		return
	}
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
