package audit

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Result says where a thread stands.
func (l *Log) Result(ctx context.Context, thread string) (*events.Result, error) {
	return l.reader.Result(ctx, thread, now())
}

// Checkpoint returns one step's checkpoint, without what only [Log.History]
// knows: who ran, children and answers.
func (l *Log) Checkpoint(ctx context.Context, thread string, step int) (*Checkpoint, error) {
	t, err := l.reader.At(ctx, thread, step)
	if err != nil {
		return nil, err
	}
	c := t.Checkpoint()
	return &Checkpoint{StepInfo: describeStep(c.Record, c.Digest, c.Graph().Version), Values: events.Values(c.State())}, nil
}

// StepAt returns the last step that had been committed at a time.
func (l *Log) StepAt(ctx context.Context, thread string, at events.Time) (int, error) {
	found := -1
	for step, err := range l.Steps(ctx, thread) {
		switch {
		case err != nil:
			return 0, err
		case step.Time <= at:
			found = step.Step
		case found < 0:
			return 0, refusal.Refused("the thread %q had no checkpoint at %v; its first is of %v", thread, at, step.Time)
		default:
			return found, nil
		}
	}
	if found < 0 {
		return 0, refusal.Refused("the thread %q has no checkpoint", thread)
	}
	return found, nil
}
