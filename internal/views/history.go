package views

import (
	"context"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// RecordInfo is one record of a thread, and what it meant.
type RecordInfo struct {
	fold.Effects
	Step *StepInfo // if it is a checkpoint
	// Unfinished, on the last record, is the subgraph threads of the open superstep.
	Unfinished []string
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
	events.Credentials
	// Approved is the yes or no of an answer to an approval.
	Approved  *bool             `json:"approved,omitzero"`
	Signature *events.Signature `json:"signature,omitzero"`
}

// Answers are those that the record gives.
func (r *RecordInfo) Answers() (answers []Answer) {
	for _, a := range r.Answered {
		answers = append(answers, Answer{
			Interrupt: a.Question.ID, Node: a.Question.Node, Question: a.Question.Value,
			Value: a.Value, Actor: a.Actor, Reason: a.Reason, Time: a.Time,
			Credentials: a.Credentials, Approved: a.Approved, Signature: a.Signature,
		})
	}
	return answers
}

// Records folds a thread from its first event, and yields each of its records.
// One may be kept, and costs nothing for the values that are not read.
func (l *Log) Records(ctx context.Context, thread string) iter.Seq2[*RecordInfo, error] {
	return sequence(func(emit func(*RecordInfo) bool) (err error) {
		tracker := l.trackSteps(thread)
		var last *RecordInfo // held back, since the very last one gets Unfinished
		for event, err := range l.reader.Records(ctx, thread) {
			if last != nil && !emit(last) {
				return nil
			}
			if err != nil {
				return err
			}
			last = &RecordInfo{Effects: event.Effects}
			last.Step, err = tracker.take(ctx, events.Decoded{Record: event.Record, Digest: event.Digest})
			if err != nil {
				return err
			}
		}
		last.Unfinished, err = tracker.openChildren(ctx)
		if err == nil {
			emit(last)
		}
		return err
	})
}

// Checkpoint is a step with its values.
type Checkpoint struct {
	StepInfo
	Values map[string]any `json:"values"`
	// Answers are those that were given since the step before.
	Answers []Answer `json:"answers,omitempty"`
	// Overrides are those after this step that made none of their own, such as the resume of a fork.
	Overrides []Override `json:"overrides,omitempty"`
}

// Override is a decision that could pass an approval by.
type Override struct {
	Kind   fold.DecisionKind `json:"kind"`
	Actor  string            `json:"actor"`
	Grade  events.Grade      `json:"grade"`
	Reason string            `json:"reason"`
	Time   events.Time       `json:"time"`
}

// CheckpointOf is [StepOf] with the values.
func CheckpointOf(c *fold.Checkpoint) *Checkpoint {
	return &Checkpoint{StepInfo: StepOf(c), Values: events.Values(c.State())}
}

// History yields a thread's checkpoints, oldest first.
func (l *Log) History(ctx context.Context, thread string) iter.Seq2[*Checkpoint, error] {
	return sequence(func(emit func(*Checkpoint) bool) error {
		var last *Checkpoint
		var answers []Answer
		for record, err := range l.Records(ctx, thread) {
			lastIsComplete := last != nil && (err != nil || record.Step != nil)
			if lastIsComplete && !emit(last) {
				return nil
			}
			if err != nil {
				return err
			}
			answers = append(answers, record.Answers()...)
			if record.Step != nil {
				values := events.Values(record.Checkpoint.State())
				last = &Checkpoint{StepInfo: *record.Step, Values: values, Answers: answers}
				answers = nil
			}
			if d := record.Decision; d.Override && record.Step == nil && last != nil {
				last.Overrides = append(last.Overrides, Override{d.Kind, d.Actor, d.Grade, d.Reason, record.Record.Time})
			}
			if last != nil {
				last.Children = append(last.Children, record.Unfinished...)
			}
		}
		if last != nil {
			emit(last)
		}
		return nil
	})
}
