package history

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
)

// mostSubgraphs bounds the reads for one result, since a fan-out may have thousands.
const mostSubgraphs = 16

// Result says where a thread stands, and also what its first subgraphs wait for.
func (r *Reader) Result(ctx context.Context, id string, now events.Time) (*events.Result, error) {
	t, err := r.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	result, children := t.Result(now), runningSubgraphs(id, t)
	for at := 0; at < min(len(children), mostSubgraphs); at++ {
		header, err := r.Header(ctx, children[at])
		if err != nil {
			continue // it has not started, or a read of it says what is wrong
		}
		for _, wait := range header.Waiting {
			wait.Thread = children[at]
			if wait.Kind != "interrupt" { // those come up to the owner
				result.Waiting = append(result.Waiting, wait)
			}
		}
		if waitsForSubgraphs(header) {
			if child, err := r.Open(ctx, children[at]); err == nil {
				children = append(children, runningSubgraphs(children[at], child)...)
			}
		}
	}
	return result, nil
}

// RunningSubgraphs loads the first of the subgraphs that a thread waits for, at any depth.
func (r *Reader) RunningSubgraphs(ctx context.Context, t *Thread) (loaded []*fold.Thread) {
	children := runningSubgraphs(t.Header().Thread, t)
	for at := 0; at < min(len(children), mostSubgraphs); at++ {
		child, err := r.Open(ctx, children[at])
		if err != nil {
			continue // it has not started, or a read of it says what is wrong
		}
		loaded = append(loaded, child.Thread)
		children = append(children, runningSubgraphs(children[at], child)...)
	}
	return loaded
}

func waitsForSubgraphs(h *events.Header) bool {
	return slices.ContainsFunc(h.Waiting, func(w events.Wait) bool { return w.Kind == string(graph.GraphNode) })
}

func runningSubgraphs(id string, t *Thread) (children []string) {
	if !waitsForSubgraphs(t.Header()) {
		return nil
	}
	for _, task := range t.Tasks() {
		if task.Node.Subgraph != nil && t.Awaits(task.Ticket) {
			children = append(children, task.Child.Thread(id))
		}
	}
	return children
}
