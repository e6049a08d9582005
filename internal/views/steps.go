package views

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// StepInfo is all that the records say of a checkpoint.
type StepInfo struct {
	Step     int           `json:"step"`
	Next     []string      `json:"next"`
	Source   events.Source `json:"source"`
	Time     events.Time   `json:"time"`
	Actor    string        `json:"actor,omitzero"`
	Reason   string        `json:"reason,omitzero"`
	Grade    events.Grade  `json:"grade,omitzero"`    // how the actor of a decision is known
	Override bool          `json:"override,omitzero"` // it could pass an approval by
	Ran      []Tally       `json:"ran,omitempty"`     // the tasks whose writes it folded
	// Abandoned are the tasks of its superstep that were given up, as the losers of a race are.
	Abandoned []Tally       `json:"abandoned,omitempty"`
	AsNode    string        `json:"as_node,omitzero"`
	From      *events.Place `json:"from,omitzero"` // what a rewind copies
	Run       string        `json:"run,omitzero"`
	Version   string        `json:"version"`
	Digest    events.Digest `json:"digest"` // of its barrier
	// Aborts is why the step leads to ABORT, if it does. Undoes is what its next task undoes.
	Aborts string        `json:"aborts,omitzero"`
	Undoes events.Undoes `json:"undoes,omitzero"`
	// Children are the subgraph threads of the superstep that led here. The last
	// checkpoint also has those that its own tasks have started.
	Children []string `json:"children,omitempty"`
	// Replaces is, on step 0, the deletion of an earlier thread that had this ID.
	Replaces *Deletion `json:"replaces,omitzero"`
	// Decision is zero for a step that only folded its tasks' writes.
	Decision fold.Decision `json:"-"`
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
			at = len(tallies)
			tallies = append(tallies, Tally{Node: node})
		}
		tallies[at].Tasks++
	}
	return tallies
}

// NodesOf lists the node of each task.
func NodesOf(targets events.Targets) []string {
	nodes := make([]string, len(targets))
	for i, target := range targets {
		nodes[i] = target.Node
	}
	return nodes
}

// Ran counts the tasks that a checkpoint has folded.
func Ran(c *fold.Checkpoint) []Tally {
	nodes := make([]string, len(c.Contributions))
	for i, contribution := range c.Contributions {
		nodes[i] = contribution.Node
	}
	return Count(nodes)
}

// StepOf describes a checkpoint by its own record. That leaves out Ran, Abandoned, Run, Children and Replaces.
func StepOf(c *fold.Checkpoint) StepInfo { return describeStep(c.Record, c.Digest, c.Graph().Version) }

func describeStep(r *events.Record, digest events.Digest, version string) StepInfo {
	decision, aborts := fold.DecisionOf(r), ""
	if r.Undo != nil {
		aborts = r.Undo.Cause.Message
	}
	return StepInfo{
		Step: r.Step, Next: NodesOf(r.Next), Source: r.Source, Time: r.Time, Actor: r.Actor, Reason: r.Reason,
		AsNode: r.AsNode, From: r.From, Version: version, Digest: digest, Decision: decision,
		Grade: decision.Grade, Override: decision.Override, Aborts: aborts, Undoes: r.Undoes,
	}
}

// stepTracker makes the steps of one thread from its records. It needs no state,
// so the list without values and the folded history cannot differ.
type stepTracker struct {
	log     *Log
	thread  string
	outline *fold.Outline
	open    []fold.Subgraph // the subgraph tasks that no step has reported yet
}

func (l *Log) trackSteps(thread string) *stepTracker {
	return &stepTracker{log: l, thread: thread, outline: fold.NewOutline(l.reader.Definition)}
}

// take returns the step that a record makes, or nil.
func (t *stepTracker) take(ctx context.Context, event events.Decoded) (*StepInfo, error) {
	effects, err := t.outline.Step(event)
	if err != nil {
		return nil, err
	}
	if !event.Record.IsCheckpoint() {
		t.open = append(t.open, effects.Children...)
		return nil, nil
	}
	step := describeStep(event.Record, event.Digest, t.outline.Version())
	step.Run, step.Ran = t.outline.Run(), Count(NodesOf(effects.Ran))
	step.Abandoned = Count(NodesOf(effects.Abandoned))
	if step.Step == 0 {
		step.Replaces, err = t.log.earlierDeletion(ctx, t.thread)
	}
	if err == nil && event.Record.OpensSuperstep() {
		step.Children, err = t.openChildren(ctx)
		t.open = effects.Children
	}
	return &step, err
}

func (t *stepTracker) openChildren(ctx context.Context) ([]string, error) {
	return t.log.SubgraphThreads(ctx, t.thread, t.open)
}

// earlierDeletion returns nil unless the thread's ID has been used before.
func (l *Log) earlierDeletion(ctx context.Context, thread string) (*Deletion, error) {
	tombstone, err := l.reader.Predecessor(ctx, events.KeyOf(thread))
	if tombstone == nil {
		return nil, err
	}
	return &Deletion{Time: tombstone.Time, Actor: tombstone.Actor, Reason: tombstone.Reason, Head: tombstone.Parent}, nil
}

// SubgraphThreads returns the threads of those of an owner's subgraph tasks that have started.
func (l *Log) SubgraphThreads(ctx context.Context, owner string, tasks []fold.Subgraph) (threads []string, _ error) {
	for _, task := range tasks {
		thread := task.Thread(owner)
		head, err := l.reader.Head(ctx, events.KeyOf(thread))
		if streams.IsTransient(err) {
			return nil, err
		}
		if head.Seq != 0 {
			threads = append(threads, thread)
		}
	}
	return threads, nil
}

// Steps lists a thread's checkpoints without their values, oldest first. It
// reads no write and folds nothing.
func (l *Log) Steps(ctx context.Context, thread string) iter.Seq2[*StepInfo, error] {
	return sequence(func(emit func(*StepInfo) bool) error {
		if _, err := l.reader.Header(ctx, thread); err != nil {
			return err
		}
		tracker := l.trackSteps(thread)
		var last *StepInfo // held back, since the very last one gets more children
		for event, err := range l.reader.Decoded(ctx, events.KeyOf(thread), streams.Records) {
			var step *StepInfo
			if err == nil {
				step, err = tracker.take(ctx, event.Decoded)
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
		open, err := tracker.openChildren(ctx)
		if last != nil && err == nil {
			last.Children = append(last.Children, open...)
			emit(last)
		}
		return err
	})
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
