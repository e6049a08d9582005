package audit

import (
	"context"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// Checkpoint is a step with its values.
type Checkpoint struct {
	StepInfo
	Values map[string]any `json:"values"`
	// Answers are those that were given since the step before.
	Answers []Answer `json:"answers,omitempty"`
}

// Answer is who answered what.
type Answer struct {
	Interrupt string      `json:"interrupt"`
	Node      string      `json:"node"`
	Question  any         `json:"question"`
	Value     any         `json:"value"`
	Actor     string      `json:"actor,omitzero"`
	Reason    string      `json:"reason,omitzero"`
	Time      events.Time `json:"time"`
}

// Failure is a failed attempt, with its node.
type Failure struct {
	events.Failure
	Node string
}

// Moment is one record of a thread, and what it meant.
type Moment struct {
	Record *events.Record

	// A barrier has these.
	Step       *StepInfo
	Checkpoint *fold.Checkpoint
	before     *fold.Checkpoint

	Asked    []events.Interrupt
	Answers  []Answer
	Failures []Failure
	// Unfinished, on the last moment, is the subgraph threads of the open superstep.
	Unfinished []string
}

// Story folds a thread from its first event, and yields each of its records.
// A moment may be kept, and costs nothing for the values that are not read.
func (l *Log) Story(ctx context.Context, thread string) iter.Seq2[*Moment, error] {
	return sequence(func(emit func(*Moment) bool) error {
		n := &narrator{chronicle: chronicle{log: l, thread: thread}, asked: map[string]events.Interrupt{}}
		var last *Moment
		for t, err := range l.reader.Walk(ctx, thread) {
			if last != nil && !emit(last) {
				return nil
			}
			if err != nil {
				return err
			}
			if last, err = n.tell(ctx, t); err != nil {
				return err
			}
		}
		var err error
		if last.Unfinished, err = n.started(ctx); err == nil {
			emit(last)
		}
		return err
	})
}

type narrator struct {
	chronicle
	checkpoint *fold.Checkpoint
	asked      map[string]events.Interrupt // the open interrupts
}

func (n *narrator) tell(ctx context.Context, t *history.Thread) (_ *Moment, err error) {
	r := t.Record()
	m := &Moment{Record: r}
	if m.Step, err = n.take(ctx, r, t.Head()); err != nil {
		return nil, err
	}
	if m.Step != nil {
		m.Checkpoint, m.before, n.checkpoint = t.Checkpoint(), n.checkpoint, t.Checkpoint()
		clear(n.asked)
	}
	for _, failure := range r.Failures {
		m.Failures = append(m.Failures, Failure{failure, n.next[failure.Task].Node})
	}
	for _, answer := range r.Answers {
		asked := n.asked[answer.Interrupt]
		actor := answer.Actor
		if actor == "" {
			actor = r.Actor
		}
		m.Answers = append(m.Answers, Answer{answer.Interrupt, asked.Node, asked.Value, answer.Value, actor, r.Reason, r.Time})
	}
	m.Asked = n.newlyAsked(r.Settled(), t)
	return m, nil
}

// newlyAsked leaves out the open interrupts that a subgraph reports again.
func (n *narrator) newlyAsked(settled []int, t *history.Thread) (fresh []events.Interrupt) {
	for _, at := range settled {
		for _, interrupt := range t.InterruptsAt(at) {
			if _, known := n.asked[interrupt.ID]; !known {
				n.asked[interrupt.ID] = interrupt
				fresh = append(fresh, interrupt)
			}
		}
	}
	return fresh
}

// History yields a thread's checkpoints, oldest first.
func (l *Log) History(ctx context.Context, thread string) iter.Seq2[*Checkpoint, error] {
	return sequence(func(emit func(*Checkpoint) bool) error {
		var last *Checkpoint
		var answers []Answer
		for m, err := range l.Story(ctx, thread) {
			if (err != nil || m.Step != nil) && last != nil && !emit(last) {
				return nil
			}
			if err != nil {
				return err
			}
			if answers = append(answers, m.Answers...); m.Step != nil {
				last, answers = &Checkpoint{*m.Step, events.Values(m.Checkpoint.State()), answers}, nil
			}
			if last != nil {
				last.Children = slices.Concat(last.Children, m.Unfinished)
			}
		}
		if last != nil {
			emit(last)
		}
		return nil
	})
}
