package foldgraph

import (
	"context"
	"iter"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// StepInfo says what made a checkpoint, and what it schedules.
type StepInfo struct {
	Step   int
	Time   time.Time
	Source string // "input", "loop" (a superstep), "update", "rewind" or "migrate"
	Actor  string
	Reason string
	Next   []string // the node of each task
}

func stepOf(s *views.StepInfo) StepInfo {
	return StepInfo{
		Step: s.Step, Time: s.Time.Std(), Source: string(s.Source), Actor: s.Actor, Reason: s.Reason, Next: s.Next,
	}
}

// Checkpoint is a thread after one step. Its state costs nothing until it is read.
type Checkpoint[S any] struct {
	StepInfo
	folded *ops.Checkpoint
}

func checkpointOf[S any](c *ops.Checkpoint) Checkpoint[S] {
	return Checkpoint[S]{stepOf(new(views.StepOf(c))), c}
}

// State returns a copy of the state. It fails if an earlier definition, or a
// node that is not Go, stored a value that does not fit an S.
func (c Checkpoint[S]) State() (S, error) {
	return stateOf[S](c.folded.Record.Thread, c.folded.State())
}

// Values returns a copy of the state as JSON values. It also serves a subgraph's
// checkpoint, whose state is not an S.
func (c Checkpoint[S]) Values() map[string]any {
	return govalue.Clone(events.Values(c.folded.State())).(map[string]any)
}

// Write is what one task, input or update gave to a checkpoint.
type Write struct {
	Node string // "START" for an input; empty for an update as no node
	// Updates hold the values that it wrote. A subgraph gives one for each of its
	// own writes, in order, and anything else at most one.
	Updates []map[string]any
}

// Writes returns a copy of what the step folded, in fold order.
func (c Checkpoint[S]) Writes() []Write {
	writes := make([]Write, len(c.folded.Contributions))
	for i, contribution := range c.folded.Contributions {
		writes[i] = Write{contribution.Node, copyUpdates(contribution.Updates...)}
	}
	return writes
}

func copyUpdates(updates ...map[string]any) (copies []map[string]any) {
	for _, update := range updates {
		if update != nil {
			copies = append(copies, govalue.Clone(update).(map[string]any))
		}
	}
	return copies
}

func (g *Graph[S]) threadRequest(thread string) ops.ThreadRequest {
	return ops.ThreadRequest{Caller: processUser(), Thread: thread, OfGraph: g.Name()}
}

// State says where a thread stands. A run that has failed is no error here.
func (g *Graph[S]) State(ctx context.Context, e *Engine, thread string) (Result[S], error) {
	result, err := e.ops.State(ctx, g.threadRequest(thread))
	if err != nil {
		return Result[S]{}, public(err)
	}
	return resultOf[S](result)
}

// StateAt returns a thread's state as it was after a step.
func (g *Graph[S]) StateAt(ctx context.Context, e *Engine, thread string, step int) (state S, _ error) {
	request := ops.StepRequest{Caller: processUser(), Thread: thread, OfGraph: g.Name(), Step: step}
	checkpoint, err := e.ops.Checkpoint(ctx, request)
	if err != nil {
		return state, public(err)
	}
	return stateOf[S](thread, checkpoint.State())
}

// History yields a thread's checkpoints, oldest first. It ends after an error.
func (g *Graph[S]) History(ctx context.Context, e *Engine, thread string) iter.Seq2[Checkpoint[S], error] {
	return converted(e.ops.History(ctx, g.threadRequest(thread)), checkpointOf[S])
}

// Steps lists a thread's steps, oldest first. It reads no write and folds
// nothing, so it is much cheaper than [Graph.History]. It ends after an error.
func (e *Engine) Steps(ctx context.Context, thread string) iter.Seq2[StepInfo, error] {
	return converted(e.ops.Steps(ctx, ops.ThreadRequest{Caller: processUser(), Thread: thread}), stepOf)
}

// converted yields what an operation yields, in this package's terms. It ends after an error.
func converted[From, To any](all iter.Seq2[From, error], convert func(From) To) iter.Seq2[To, error] {
	return func(yield func(To, error) bool) {
		for value, err := range all {
			if err != nil {
				var none To
				yield(none, public(err))
				return
			}
			if !yield(convert(value), nil) {
				return
			}
		}
	}
}
