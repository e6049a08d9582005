package service

import (
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// subgraphRun starts from a Send's input, or from the fields that both graphs declare.
func (s *Service) subgraphRun(task *fold.Task) *events.Run {
	g := task.Node.Subgraph
	run := &events.Run{ID: s.NewID(), Version: g.Version, Context: task.Message.Context, Input: map[string]any{}}
	for name := range g.Fields {
		if task.Graph.Fields[name] == nil {
			continue
		}
		run.Shares = append(run.Shares, name)
		if task.State == nil {
			continue
		}
		if value, present := task.State.Get(name); present && (value != nil || g.Fields[name].Reducer == "") {
			run.Input[name] = events.Overwrite(value)
		}
	}
	slices.Sort(run.Shares)
	if task.State == nil {
		run.Input, _ = task.Input.(map[string]any)
	}
	return run
}

// subgraphWrite turns the outcome of a subgraph into the write of its owner's task.
func subgraphWrite(child *Outcome) *events.Write {
	switch child.Status {
	case events.Interrupted:
		return &events.Write{Interrupts: append([]events.Interrupt{}, child.Interrupts...)}
	case events.Failed:
		failure := *child.Error
		where := fmt.Sprintf("the subgraph %q", child.Graph)
		if failure.Node != "" {
			where = fmt.Sprintf("node %q of %s", failure.Node, where)
		}
		failure.Message = where + ": " + failure.Message
		return &events.Write{Error: &failure, Signals: child.signals}
	}
	return &events.Write{Updates: append([]map[string]any{}, child.updates...), Signals: child.signals}
}
