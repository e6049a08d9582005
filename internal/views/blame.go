package views

import (
	"context"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Cause is a write that has a part in a field's present value.
type Cause struct {
	Step   int           `json:"step"`
	Source events.Source `json:"source"`
	Node   string        `json:"node,omitzero"` // that ran, or that an update counted as
	Task   string        `json:"task,omitzero"`
	// Actor gave the input, the update or the signal, or else started or resumed the run that the node was part of.
	Actor      string      `json:"actor,omitzero"`
	Reason     string      `json:"reason,omitzero"`
	Signal     string      `json:"signal,omitzero"`      // that the node took
	AnsweredBy string      `json:"answered_by,omitzero"` // the actor of the task's latest answer
	Answerers  []string    `json:"answerers,omitzero"`   // everyone who answered the task, in order
	Time       events.Time `json:"time"`                 // when its step was committed
	Value      any         `json:"value"`
	Overwrite  bool        `json:"overwrite,omitzero"`
	// RestoredAt is the step of the rewind that last brought the field back to a value with this write.
	RestoredAt int `json:"restored_at,omitzero"`
	// Decision is zero for a task's write.
	Decision fold.Decision `json:"-"`
}

// causeList is a field's causes, newest first. The lists of all steps share
// their older entries, so keeping one for each step is cheap.
type causeList struct {
	cause    Cause
	reducer  graph.Reducer
	rewind   bool // it only marks a rewind
	replaces bool // it is the whole value: an Overwrite, or a migration's
	older    *causeList
}

// Blame returns the writes that made a field's present value, oldest first. It
// leaves out those that were replaced, overwritten, outdone or rewound.
func (l *Log) Blame(ctx context.Context, thread, field string) ([]Cause, error) {
	var byStep []*causeList
	var g *graph.Graph
	var start events.Optional // the field's value before any write
	for event, err := range l.reader.Records(ctx, thread) {
		if err != nil {
			return nil, err
		}
		if event.Checkpoint == nil {
			continue
		}
		g = event.Checkpoint.Graph()
		if declared := g.Fields[field]; declared != nil && !start.Present {
			start = declared.Start
		}
		byStep = append(byStep, causesAfter(byStep, event.Effects, field))
	}
	if g == nil {
		return nil, refusal.Refused("the thread %q has no checkpoint", thread)
	}
	if g.Fields[field] == nil {
		suggestion := phrase.Suggest(field, slices.Sorted(maps.Keys(g.Fields)))
		return nil, refusal.WrongCall("the graph %q has no field %q%s", g.Name, field, suggestion)
	}
	return byStep[len(byStep)-1].retained(start.Value), nil
}

// causesAfter returns a field's causes after a step, given those after each earlier one.
func causesAfter(byStep []*causeList, step fold.Effects, name string) (list *causeList) {
	if len(byStep) > 0 {
		list = byStep[len(byStep)-1]
	}
	field, kind, from := step.Checkpoint.Graph().Fields[name], step.Decision.Kind, step.Decision.From
	_, patched := step.Record.Patches[name]
	switch {
	case field == nil:
		return nil
	case kind == fold.DecidedRewind && from.Step >= 0 && from.Step < len(byStep):
		if past := byStep[from.Step]; past != list {
			return &causeList{cause: Cause{Step: step.Record.Step}, rewind: true, older: past}
		}
		return list
	case kind == fold.DecidedRewind && from.Step == fold.BeforeFirst:
		return nil
	case patched && (kind == fold.DecidedMigrate || kind == fold.DecidedRewind):
		now := valueOf(step.Checkpoint.State(), name)
		if !now.Present {
			return nil
		}
		cause := causeOf(step, fold.FieldWrite{Value: now.Value})
		return &causeList{cause: cause, reducer: field.Reducer, replaces: true}
	case field.Reducer == graph.Max || field.Reducer == graph.Min:
		return causeOfExtreme(list, step, name)
	}
	for _, w := range step.Checkpoint.WritesTo(name) {
		if w.Overwrite || field.Reducer == graph.NoReducer || field.Reducer == graph.Last {
			list = nil
		}
		list = &causeList{cause: causeOf(step, w), reducer: field.Reducer, replaces: w.Overwrite, older: list}
	}
	return list
}

// causeOfExtreme blames the first write that reached a new maximum or minimum.
func causeOfExtreme(list *causeList, step fold.Effects, name string) *causeList {
	writes, now := step.Checkpoint.WritesTo(name), valueOf(step.Checkpoint.State(), name)
	if len(writes) > 0 && !writes[0].Overwrite && step.Previous != nil {
		old := valueOf(step.Previous.State(), name)
		if old.Present && events.Equal(old.Value, now.Value) {
			return list
		}
	}
	for _, w := range writes {
		if events.Equal(w.Value, now.Value) {
			return &causeList{cause: causeOf(step, w), replaces: true}
		}
	}
	return list
}

func causeOf(step fold.Effects, w fold.FieldWrite) Cause {
	r := step.Record
	cause := Cause{
		Step: r.Step, Source: r.Source, Node: r.AsNode, Actor: r.Actor, Reason: r.Reason, Time: r.Time,
		Value: w.Value, Overwrite: w.Overwrite, Decision: step.Decision,
	}
	if step.Decision.Kind != "" {
		return cause
	}
	cause.Node, cause.Task = w.By.Node, w.By.Task
	if signal := w.By.Signal; signal != nil {
		cause.Signal, cause.Actor, cause.Reason = signal.Name, signal.Actor, signal.Reason
	}
	for _, answer := range w.By.Answers {
		cause.AnsweredBy = answer.Actor
		if answer.Actor != "" && !slices.Contains(cause.Answerers, answer.Actor) {
			cause.Answerers = append(cause.Answerers, answer.Actor)
		}
	}
	return cause
}

// retained lists the causes, oldest first, without the writes that left no trace.
func (list *causeList) retained(start any) []Cause {
	var causes []Cause
	var oldest *causeList
	reducer := graph.NoReducer
	for restoredAt := 0; list != nil; list = list.older {
		if list.rewind {
			restoredAt = max(restoredAt, list.cause.Step)
			continue
		}
		if oldest == nil {
			reducer = list.reducer // the newest, if a migration has changed it
		}
		cause := list.cause
		cause.RestoredAt = restoredAt
		causes, oldest = append(causes, cause), list
	}
	slices.Reverse(causes)
	replaced := oldest != nil && oldest.replaces
	if replaced {
		start = nil
	}
	values := make([]any, len(causes))
	for i, cause := range causes {
		values[i] = cause.Value
	}
	kept := []Cause{}
	for i, retained := range fold.Retained(reducer, start, values) {
		if retained || i == 0 && replaced {
			kept = append(kept, causes[i])
		}
	}
	return kept
}
