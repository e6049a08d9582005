package service

import (
	"fmt"

	"github.com/foldgraph/foldgraph/events"
)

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
		return &events.Write{Error: &failure, Interrupts: child.Interrupts, Signals: child.signals}
	}
	return &events.Write{Updates: append([]map[string]any{}, child.updates...), Signals: child.signals}
}
