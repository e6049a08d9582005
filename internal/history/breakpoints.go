package history

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// Breakpoint is a subgraph that has stopped without a question.
type Breakpoint struct {
	Path []string // the subgraph nodes that lead down to it
	Next []string // the nodes that it has stopped before
}

// Breakpoints returns those that a thread's first subgraphs have stopped at, at any depth.
func (r *Reader) Breakpoints(ctx context.Context, id string) ([]Breakpoint, error) {
	t, err := r.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	left := mostSubgraphs
	return r.breakpointsBelow(ctx, t, nil, &left), nil
}

func (r *Reader) breakpointsBelow(ctx context.Context, owner *Thread, path []string, left *int) (found []Breakpoint) {
	for _, task := range owner.Tasks() {
		if task.Node.Subgraph == nil || task.Write != nil || task.Abandoned || len(task.Interrupts) > 0 || *left == 0 {
			continue
		}
		*left--
		child, err := r.Open(ctx, task.Child.Thread(owner.Header().Thread))
		if err != nil || child.Header().Status != events.Interrupted {
			continue // it has not started, or a read of it says what is wrong
		}
		childPath := append(slices.Clip(path), task.Node.Name)
		below := r.breakpointsBelow(ctx, child, childPath, left)
		if len(below) == 0 {
			below = []Breakpoint{{Path: childPath, Next: child.Checkpoint().Whole().Next}}
		}
		found = append(found, below...)
	}
	return found
}
