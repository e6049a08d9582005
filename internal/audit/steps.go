package audit

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// StepInfo is all that the records say of a checkpoint.
type StepInfo struct {
	Step    int           `json:"step"`
	Next    []string      `json:"next"`
	Source  events.Source `json:"source"`
	Time    events.Time   `json:"time"`
	Actor   string        `json:"actor,omitzero"`
	Reason  string        `json:"reason,omitzero"`
	Ran     []Tally       `json:"ran,omitempty"` // the tasks whose writes it folded
	AsNode  string        `json:"as_node,omitzero"`
	From    *events.Place `json:"from,omitzero"` // what a rewind copies
	Run     string        `json:"run,omitzero"`
	Version string        `json:"version"`
	Digest  events.Digest `json:"digest"` // of its barrier
	// Children are the subgraph threads of the superstep that led here. The last
	// checkpoint also has those that its own tasks have started.
	Children []string `json:"children,omitempty"`
	// Replaces is, on step 0, the deletion of an earlier thread that had this ID.
	Replaces *Deletion `json:"replaces,omitzero"`
}

// Deletion is what a tombstone says.
type Deletion struct {
	Time   events.Time   `json:"time"`
	Actor  string        `json:"actor,omitzero"`
	Reason string        `json:"reason,omitzero"`
	Head   events.Digest `json:"head,omitzero"` // the last that the deleted thread had
}

// Tally is how many tasks of a node a superstep has.
type Tally struct {
	Node  string `json:"node"`
	Tasks int    `json:"tasks"`
}

// Count groups a list of tasks by node, in the order of their first tasks.
func Count(nodes []string) (tallies []Tally) {
	for _, node := range nodes {
		at := slices.IndexFunc(tallies, func(t Tally) bool { return t.Node == node })
		if at < 0 {
			at, tallies = len(tallies), append(tallies, Tally{Node: node})
		}
		tallies[at].Tasks++
	}
	return tallies
}

func nodesOf(targets events.Targets) []string {
	nodes := make([]string, len(targets))
	for i, target := range targets {
		nodes[i] = target.Node
	}
	return nodes
}

func describeStep(r *events.Record, digest events.Digest, version string) StepInfo {
	return StepInfo{Step: r.Step, Next: nodesOf(r.Next), Source: r.Source, Time: r.Time, Actor: r.Actor, Reason: r.Reason,
		AsNode: r.AsNode, From: r.From, Version: version, Digest: digest}
}

// chronicle follows a thread by its records alone.
type chronicle struct {
	log    *Log
	thread string

	graph *graph.Graph
	run   string
	next  events.Targets
	open  []fold.Subgraph // the subgraph tasks since the last barrier
}

// take returns the step that a barrier makes, and nil for any other record.
func (c *chronicle) take(ctx context.Context, r *events.Record, digest events.Digest) (step *StepInfo, err error) {
	if r.Type == events.TypeBarrier {
		if step, err = c.takeBarrier(ctx, r, digest); err != nil {
			return nil, err
		}
	}
	if c.graph != nil && r.OpensSuperstep() {
		c.open = append(c.open, fold.SubgraphsOf(c.graph, c.next, digest)...)
	}
	return step, nil
}

func (c *chronicle) takeBarrier(ctx context.Context, r *events.Record, digest events.Digest) (_ *StepInfo, err error) {
	if version := history.VersionOf(r); version != "" {
		if c.graph, err = c.log.reader.Definition(version); err != nil {
			return nil, err
		}
	}
	if c.graph == nil {
		return nil, fmt.Errorf("step %d names no definition: the records before it are missing", r.Step)
	}
	if r.Run != nil {
		c.run = r.Run.ID
	}
	step := describeStep(r, digest, c.graph.Version)
	if step.Run = c.run; r.Source == events.SourceLoop {
		step.Ran = Count(nodesOf(c.next))
	}
	if r.Step == 0 {
		tombstone, err := c.log.reader.Predecessor(ctx, events.KeyOf(c.thread))
		if err != nil {
			return nil, err
		}
		if tombstone != nil {
			step.Replaces = &Deletion{Time: tombstone.Time, Actor: tombstone.Actor, Reason: tombstone.Reason, Head: tombstone.Parent}
		}
	}
	c.next = r.Next
	if r.OpensSuperstep() {
		step.Children, err = c.started(ctx)
		c.open = nil
	}
	return &step, err
}

// started returns the threads of the open subgraph tasks that have one.
func (c *chronicle) started(ctx context.Context) (children []string, err error) {
	for _, subgraph := range c.open {
		child := subgraph.Thread(c.thread)
		head, err := c.log.source.Head(ctx, events.KeyOf(child))
		if history.IsPassing(err) {
			return nil, err
		}
		if head.Seq != 0 && !head.Staged {
			children = append(children, child)
		}
	}
	return children, nil
}

// Steps lists a thread's checkpoints without their values, oldest first. It
// reads no write and folds nothing.
func (l *Log) Steps(ctx context.Context, thread string) iter.Seq2[*StepInfo, error] {
	return sequence(func(emit func(*StepInfo) bool) error {
		if _, err := l.reader.Header(ctx, thread); err != nil {
			return err
		}
		c := &chronicle{log: l, thread: thread}
		var last *StepInfo
		for event, err := range decodeAhead(l.entries(ctx, events.KeyOf(thread), streams.Query{Want: streams.Records})) {
			var step *StepInfo
			if err == nil {
				err = event.Err
			}
			if err == nil {
				step, err = c.take(ctx, event.Record, event.Digest)
			}
			switch {
			case err != nil:
				return fmt.Errorf("thread %q: %w", thread, err)
			case step == nil:
				continue
			case last != nil && !emit(last):
				return nil
			}
			last = step
		}
		open, err := c.started(ctx)
		if last != nil && err == nil {
			last.Children = append(last.Children, open...)
			emit(last)
		}
		return err
	})
}
