package foldgraph

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// Status is where a thread stands.
type Status string

// The statuses.
const (
	Running     Status = "running"
	Interrupted Status = "interrupted" // by a question, a breakpoint or an edit
	Failed      Status = "failed"
	Cancelled   Status = "cancelled"
	Done        Status = "done"
	Deleted     Status = "deleted" // only a watcher sees it
)

// Result is where a thread stands.
type Result[S any] struct {
	Thread string
	Run    string // the ID of its latest run
	Status Status

	Step  int      // of its last checkpoint, or -1
	State S        // at that checkpoint
	Next  []string // the node of each task that it schedules

	Interrupts []Question
	Waiting    []Waiting
	Error      *Error // why it has failed
	Warnings   []string
}

// Question is an interrupt that waits for its [Answer].
type Question struct {
	ID      string // for [AnswerTo]
	Node    string
	Value   any       // as JSON values: map[string]any, []any, string, int64 and so on
	Expires time.Time // zero if it never does

	Approval *OpenApproval // nil unless the node is an approval
}

// Decode reads the question's value into a pointer.
func (q Question) Decode(into any) error { return govalue.DecodeInto(q.Value, into) }

// Waiting is something outside the engine that a node waits for.
type Waiting struct {
	Node     string
	Kind     string // "queue", "signal", "sleep", "graph", "limit" or "retry"
	Name     string // of the queue, signal, subgraph or limit
	Since    time.Time
	Deadline time.Time // zero if there is none
	Thread   string    // the subgraph whose node it is, or empty
}

func timeOf(t events.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return t.Std()
}

func questionOf(ask events.Interrupt) Question {
	return Question{
		ID: ask.ID, Node: ask.Node, Value: govalue.Clone(ask.Value), Expires: timeOf(ask.Expires),
		Approval: openApprovalOf(ask.Approval),
	}
}

func copyOf(failure *Error) *Error {
	if failure == nil {
		return nil
	}
	own := *failure
	own.Body = govalue.Clone(own.Body)
	return &own
}

func resultOf[S any](r *events.Result) (result Result[S], err error) {
	result = Result[S]{
		Thread: r.Thread, Run: r.Run, Status: Status(r.Status), Step: r.Step, Next: slices.Clone(r.Next),
		Error: copyOf(r.Error), Warnings: slices.Clone(r.Warnings),
	}
	for _, ask := range r.Interrupts {
		result.Interrupts = append(result.Interrupts, questionOf(ask))
	}
	for _, w := range r.Waiting {
		result.Waiting = append(result.Waiting, Waiting{
			Node: w.Node, Kind: w.Kind, Name: w.Name, Thread: w.Thread,
			Since: timeOf(w.Since), Deadline: timeOf(w.Deadline),
		})
	}
	result.State, err = stateOf[S](r.Thread, events.Object(r.Values))
	return result, err
}

func stateOf[S any](thread string, state events.State) (S, error) {
	typed, err := govalue.DecodeState[S](state)
	if err != nil {
		return typed, badValue(fmt.Sprintf("the state of the thread %q", thread), err)
	}
	return typed, nil
}

// edited is the result of a call that runs nothing.
func edited[S any](outcome *ops.Outcome, err error) (Result[S], error) {
	if outcome == nil {
		return Result[S]{}, public(err)
	}
	result, unread := resultOf[S](outcome.Result)
	if err == nil {
		return result, unread
	}
	return result, public(err)
}

// ran is the result of a call that may have waited for a run, whose failure is its error.
func ran[S any](wait ops.Wait, outcome *ops.Outcome, err error) (Result[S], error) {
	result, err := edited[S](outcome, err)
	stopped := result.err()
	switch {
	case wait == ops.Detach || stopped == nil:
		return result, err
	case err == nil:
		return result, stopped
	}
	return result, errors.Join(stopped, err)
}

func (r *Result[S]) err() error {
	switch {
	case r.Status == Cancelled:
		return fmt.Errorf("thread %q: %w", r.Thread, ErrCancelled)
	case r.Status != Failed || r.Error == nil:
		return nil
	case r.Error.Node == "":
		return fmt.Errorf("thread %q: %s: %w", r.Thread, r.Error.Code, r.Error)
	}
	return fmt.Errorf("thread %q: node %q: %s: %w", r.Thread, r.Error.Node, r.Error.Code, r.Error)
}
