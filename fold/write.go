package fold

import (
	"errors"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// CheckWrite says why a write that parses is still malformed for a task of this node.
func CheckWrite(node *graph.Node, write *events.Write) error {
	if write.Interrupts != nil && node.Subgraph == nil {
		return errors.New(`only a subgraph writes "interrupts"; write "interrupt"`)
	}
	return nil
}
