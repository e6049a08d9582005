package tracing

import (
	"context"
	"os"
	"strconv"
	"sync/atomic"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/foldgraph/foldgraph/events"
)

const (
	// defaultQueueSize holds the largest superstep, since one record ends all its spans at once.
	defaultQueueSize = events.MaxTasks + sdk.DefaultMaxQueueSize
	// reserve is further room that only runs and supersteps may use, so that a trace keeps its root.
	reserve = sdk.DefaultMaxQueueSize
)

// backlog is an exporter that counts the spans that wait for it. The SDK's queue
// would drop whatever comes last, and tell nobody.
type backlog struct {
	sdk.SpanExporter
	size     int64
	waiting  atomic.Int64
	progress chan struct{} // signalled by each batch that is sent
}

func newBacklog(exporter sdk.SpanExporter) *backlog {
	size, err := strconv.ParseInt(os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE"), 10, 32)
	if err != nil || size <= 0 {
		size = defaultQueueSize
	}
	return &backlog{SpanExporter: exporter, size: size, progress: make(chan struct{}, 1)}
}

// admit counts a span in, unless the queue and this much more room are full.
func (b *backlog) admit(more int64) bool {
	if b.waiting.Add(1) <= b.size+more {
		return true
	}
	b.waiting.Add(-1)
	return false
}

// ExportSpans implements [sdk.SpanExporter].
func (b *backlog) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	defer b.waiting.Add(-int64(len(spans)))
	if err := b.SpanExporter.ExportSpans(ctx, spans); err != nil {
		return err
	}
	select {
	case b.progress <- struct{}{}:
	default:
	}
	return nil
}
