package ops

import (
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/views"
)

// StepInfo is all that the records say of a checkpoint.
type StepInfo = views.StepInfo

// Steps lists a thread's steps, oldest first. It reads no write and folds nothing.
func (e *Engine) Steps(ctx context.Context, request ThreadRequest) iter.Seq2[*StepInfo, error] {
	if err := e.admitRead(ctx, request); err != nil {
		return failing[*StepInfo](err)
	}
	return e.views.Steps(ctx, request.Thread)
}

// StepsWithValues is [Engine.Steps] with each step's values, and the answers that led to it.
func (e *Engine) StepsWithValues(ctx context.Context, request ThreadRequest) iter.Seq2[*views.Checkpoint, error] {
	if err := e.admitRead(ctx, request); err != nil {
		return failing[*views.Checkpoint](err)
	}
	return e.views.History(ctx, request.Thread)
}

// Records yields each record of a thread with what it meant, oldest first.
func (e *Engine) Records(ctx context.Context, request ThreadRequest) iter.Seq2[*views.RecordInfo, error] {
	if err := e.admitRead(ctx, request); err != nil {
		return failing[*views.RecordInfo](err)
	}
	return e.views.Records(ctx, request.Thread)
}

// StepAt returns the last step that had been committed at a time.
func (e *Engine) StepAt(ctx context.Context, request ThreadRequest, at events.Time) (int, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return 0, err
	}
	return e.views.StepAt(ctx, request.Thread, at)
}

// Blame returns the writes that made a field's present value, oldest first.
func (e *Engine) Blame(ctx context.Context, request ThreadRequest, field string) ([]views.Cause, error) {
	if err := e.admitRead(ctx, request); err != nil {
		return nil, err
	}
	return e.views.Blame(ctx, request.Thread, field)
}

// DiffRequest names two checkpoints, of one thread or of two.
type DiffRequest struct {
	Caller
	From, To views.Point
}

// Diff says what turns one checkpoint into another.
func (e *Engine) Diff(ctx context.Context, request DiffRequest) (*views.Diff, error) {
	if err := e.admit(ctx, request.Caller, readThreads, request.From.Thread, request.To.Thread); err != nil {
		return nil, err
	}
	return e.views.Diff(ctx, request.From, request.To)
}

// EventsRequest picks raw events.
type EventsRequest struct {
	Caller
	views.EventQuery
}

// Events yields events in the order of the log, each write with what became of it.
func (e *Engine) Events(ctx context.Context, request EventsRequest) iter.Seq2[*views.Event, error] {
	if err := e.admitOneOrAll(ctx, request.Caller, request.Thread); err != nil {
		return failing[*views.Event](err)
	}
	file, isFile := e.views.Source().(*audit.File)
	if isFile && request.Thread == "" {
		return file.Events(ctx, e.views)
	}
	return e.views.Events(ctx, request.EventQuery)
}

// EventPage returns up to limit of a thread's events, from those that follow the sequence after.
func (e *Engine) EventPage(
	ctx context.Context, request ThreadRequest, after uint64, limit int,
) (views.EventPage, error) {
	if _, err := e.Header(ctx, request); err != nil {
		return views.EventPage{}, err
	}
	return e.views.EventPage(ctx, request.Thread, after, limit)
}

// admitOneOrAll is [Engine.admit] for a request in which no thread stands for all.
func (e *Engine) admitOneOrAll(ctx context.Context, by Caller, thread string) error {
	if thread == "" {
		return e.admit(ctx, by, readStore)
	}
	return e.admit(ctx, by, readThreads, thread)
}
