package main

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// streamLine is one line of --stream before the result, which has no "type".
type streamLine struct {
	Type   string          `json:"type"`   // update, chunk, abandoned or dropped
	Thread string          `json:"thread"` // a subgraph has its own
	Step   int             `json:"step,omitzero"`
	Node   string          `json:"node,omitzero"`
	Task   string          `json:"task,omitzero"`
	Update map[string]any  `json:"update,omitzero"`
	Ref    string          `json:"update_ref,omitzero"`
	Chunk  events.Optional `json:"chunk,omitzero"`
	Count  int             `json:"count,omitzero"`
}

// printer prints a run's updates and chunks as they come. If that fails, the run goes on.
func printer(app *cli.App) func(watch.Event, error) bool {
	failed := false
	return func(event watch.Event, err error) bool {
		if failed {
			return true
		}
		if err == nil {
			err = printEvent(app, event)
		}
		if err != nil {
			failed = true
			app.Warnf("the stream may be incomplete: %v", err)
		}
		return true
	}
}

func printEvent(app *cli.App, event watch.Event) error {
	line := streamLine{Thread: event.Thread, Step: event.Task.Step, Node: event.Task.Node, Task: event.Task.ID}
	switch {
	case event.Kind == watch.Dropped:
		line.Type, line.Count = "dropped", event.Count
	case event.Kind == watch.Chunk:
		line.Type, line.Chunk = "chunk", events.Some(event.Value)
	case event.Kind == watch.TaskEnd && event.Error == nil && !event.Write.Pauses():
		return printUpdates(app, line, event.Write)
	case event.Kind == watch.TaskEnd && event.Write == nil && event.Error.Code == events.Abandoned:
		line.Type = "abandoned"
	default:
		return nil
	}
	return app.PrintLine(line)
}

// printUpdates prints a task's update, or each of those that a subgraph hands over.
func printUpdates(app *cli.App, line streamLine, write *events.Write) error {
	line.Type, line.Ref = "update", write.UpdateRef
	updates := write.Updates
	if len(updates) == 0 {
		updates = []map[string]any{write.Update}
	}
	for _, update := range updates {
		line.Update = update
		if update == nil && line.Ref == "" {
			line.Update = map[string]any{}
		}
		if err := app.PrintLine(line); err != nil {
			return err
		}
	}
	return nil
}
