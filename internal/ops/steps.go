package ops

import (
	"context"
	"io"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
)

// StepInfo is all that the records say of a checkpoint.
type StepInfo = audit.StepInfo

// Steps lists a thread's checkpoints without their values, oldest first. It folds nothing.
func (e *Engine) Steps(ctx context.Context, request ThreadRequest) iter.Seq2[*StepInfo, error] {
	if _, err := e.Header(ctx, request); err != nil {
		return failing[*StepInfo](err)
	}
	return e.audit.Steps(ctx, request.Thread)
}

// StepAt returns the last step that had been committed at a time.
func (e *Engine) StepAt(ctx context.Context, request ThreadRequest, at events.Time) (int, error) {
	if _, err := e.Header(ctx, request); err != nil {
		return 0, err
	}
	return e.audit.StepAt(ctx, request.Thread, at)
}

// Export writes a thread, its subgraphs and their definitions as JSON Lines, and returns its head.
func (e *Engine) Export(ctx context.Context, request ThreadRequest, w io.Writer) (events.Digest, error) {
	if _, err := e.Header(ctx, request); err != nil {
		return "", err
	}
	return e.audit.Export(ctx, w, request.Thread)
}
