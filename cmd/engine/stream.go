package main

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// streamSilence is how long a stream waits for the rest of a run that has stopped.
const streamSilence = 10 * time.Second

// streamLine is one line of --stream before the result, which has no "type".
type streamLine struct {
	Type   string          `json:"type"`   // update, chunk or dropped
	Thread string          `json:"thread"` // a subgraph has its own
	Step   int             `json:"step,omitzero"`
	Node   string          `json:"node,omitzero"`
	Task   string          `json:"task,omitzero"`
	Update map[string]any  `json:"update,omitzero"`
	Ref    string          `json:"update_ref,omitzero"`
	Chunk  events.Optional `json:"chunk,omitzero"`
	Count  int             `json:"count,omitzero"`
}

// stream prints one call's updates and chunks as they come.
type stream struct {
	app      *cli.App
	watcher  *watch.Watcher
	progress *progress

	own     string          // the call to print; empty for whichever comes
	current string          // that of the thread's latest task; a subgraph's events name only its own
	stopped map[string]bool // the calls whose end it has seen
	pause   context.CancelFunc
	paused  chan error
}

// openStream starts to follow the thread, before the call is made.
func openStream(ctx context.Context, app *cli.App, stack *service.Stack, c call, progress *progress) (*stream, error) {
	watcher, err := watch.Open(ctx, stack.Store, stack.Reader(), c.thread, watch.Options{Subgraphs: true})
	if err != nil {
		return nil, err
	}
	s := &stream{app: app, watcher: watcher, progress: progress, stopped: map[string]bool{}, paused: make(chan error, 1)}
	ctx, s.pause = context.WithCancel(ctx)
	go func() { s.paused <- s.follow(ctx, c.isRun) }()
	return s, nil
}

// follow prints until ctx ends. A run may have to wait for others, whose events are
// not its own, so it first learns whether it was enqueued.
func (s *stream) follow(ctx context.Context, isRun bool) error {
	if isRun {
		select {
		case <-s.progress.recorded:
			s.own = s.progress.enqueued()
		case <-ctx.Done():
			return nil
		}
	}
	for {
		event, err := s.watcher.Next(ctx)
		if err == nil {
			err = s.print(event)
		} else if ctx.Err() != nil {
			err = nil
		}
		if err != nil || ctx.Err() != nil {
			return err
		}
	}
}

// finish prints what is left of a call that has ended, and closes the stream.
func (s *stream) finish(ctx context.Context, outcome *service.Outcome) error {
	defer s.watcher.Close()
	s.pause()
	if err := <-s.paused; err != nil || outcome == nil || ctx.Err() != nil {
		return err
	}
	if origin := s.watcher.Origin; !outcome.Changed && origin.Status != events.Running {
		return nil // nothing has happened
	}
	for s.own = outcome.Call; !s.stopped[s.own]; {
		limited, cancel := context.WithTimeout(ctx, streamSilence)
		event, err := s.watcher.Next(limited)
		cancel()
		if err == nil {
			err = s.print(event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) print(event watch.Event) error {
	line := streamLine{Thread: event.Thread, Step: event.Task.Step, Node: event.Task.Node, Task: event.Task.ID}
	if len(event.Path) == 0 && event.Task.ID != "" {
		s.current = event.Call
	}
	switch {
	case event.Kind == watch.Dropped:
		line.Type, line.Count = "dropped", event.Count
	case event.Kind == watch.Stop && len(event.Path) == 0:
		s.stopped[event.Call] = true
		return nil
	case s.own != "" && s.current != s.own:
		return nil
	case event.Kind == watch.Chunk:
		line.Type, line.Chunk = "chunk", events.Some(event.Value)
	case event.Kind == watch.TaskEnd && event.Error == nil && !event.Write.Pauses():
		return s.printUpdates(line, event.Write)
	default:
		return nil
	}
	return s.app.PrintLine(line)
}

// printUpdates prints a task's update, or each of those that a subgraph hands over.
func (s *stream) printUpdates(line streamLine, write *events.Write) error {
	line.Type, line.Ref = "update", write.UpdateRef
	updates := write.Updates
	if len(updates) == 0 {
		updates = []map[string]any{write.Update}
	}
	for _, update := range updates {
		if line.Update = update; update == nil && line.Ref == "" {
			line.Update = map[string]any{}
		}
		if err := s.app.PrintLine(line); err != nil {
			return err
		}
	}
	return nil
}
