package views

import (
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// Progress is a checkpoint, and how far the tasks got that it scheduled.
type Progress struct {
	Checkpoint *fold.Checkpoint // nil before a thread's first
	Tasks      []fold.TaskStatus
	// Results are the contributions of the next checkpoint, if these tasks made it.
	// Each is at its task's position, and a task that was left out has nil.
	Results []*fold.Contribution
}

func progressOf(t *history.Thread) Progress {
	return Progress{Checkpoint: t.Checkpoint(), Tasks: t.Tasks()}
}

// Thread is a thread as it stands.
type Thread struct {
	Progress
	Summary  Summary
	Header   *events.Header
	Version  string         // of its definition; empty before its first run
	Metadata map[string]any // that it was created with
	Created  events.Time
	Error    *events.Error // why it has failed
}

// Thread folds a thread that must exist.
func (l *Log) Thread(ctx context.Context, id string) (*Thread, error) {
	t, err := l.reader.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	thread := &Thread{Progress: progressOf(t), Header: t.Header(), Version: t.Version()}
	thread.Summary = summarize(t.Header(), t.Head())
	thread.Metadata, thread.Created = t.Metadata()
	if thread.Header.Status == events.Failed {
		thread.Error = t.Result(thread.Header.Time).Error
	}
	return thread, nil
}

// ProgressFrom yields a thread's checkpoints from a step on, oldest first. It ends after an error.
func (l *Log) ProgressFrom(ctx context.Context, thread string, first int) iter.Seq2[Progress, error] {
	return func(yield func(Progress, error) bool) {
		t, err := l.reader.At(ctx, thread, first)
		if err != nil {
			yield(Progress{}, err)
			return
		}
		open := progressOf(t)
		for e, err := range l.reader.Follow(ctx, t, history.Range{}) {
			if err == nil && !t.Exists() {
				err = history.NoThread(thread, t.Record())
			}
			if err != nil {
				yield(Progress{}, err)
				return
			}
			if e.Checkpoint != nil {
				if e.Record.Source == events.SourceLoop {
					open.Results = make([]*fold.Contribution, len(open.Tasks))
					for _, c := range e.Checkpoint.Contributions {
						open.Results[c.Position] = c
					}
				}
				if !yield(open, nil) {
					return
				}
			}
			if e.Record != nil {
				open = progressOf(t)
			}
		}
		yield(progressOf(t), nil)
	}
}
