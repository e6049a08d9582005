package audit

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
	Time       events.Time `json:"time"`                 // when its step was committed
	Value      any         `json:"value"`
	Overwrite  bool        `json:"overwrite,omitzero"`
	// RestoredAt is the step of the rewind that last brought the field back to a value with this write.
	RestoredAt int `json:"restored_at,omitzero"`
}

// lineage is a field's causes, newest first. The steps share their older ones,
// so a rewind finds those of any step.
type lineage struct {
	cause    Cause
	reducer  graph.Reducer
	rewind   bool // it only marks a rewind
	replaces bool // it is a migration's whole value
	older    *lineage
}

// Blame returns the writes that made a field's present value, oldest first. It
// leaves out those that were replaced, overwritten, outdone or rewound.
func (l *Log) Blame(ctx context.Context, thread, field string) ([]Cause, error) {
	var steps []*lineage
	var last *fold.Checkpoint
	var start events.Optional // the field's value before any write
	for c, err := range l.reader.Checkpoints(ctx, thread) {
		if err != nil {
			return nil, err
		}
		if declared := c.Graph().Fields[field]; declared != nil && !start.Present {
			start = declared.Start
		}
		steps, last = append(steps, descend(steps, last, c, field)), c
	}
	if last == nil {
		return nil, refusal.Refused("the thread %q has no checkpoint", thread)
	}
	if g := last.Graph(); g.Fields[field] == nil {
		return nil, refusal.WrongCall("the graph %q has no field %q%s", g.Name, field, phrase.Suggest(field, slices.Sorted(maps.Keys(g.Fields))))
	}
	return steps[len(steps)-1].causes(start.Value), nil
}

// descend returns a field's lineage at the checkpoint c, given that of each earlier step.
func descend(steps []*lineage, before, c *fold.Checkpoint, name string) (line *lineage) {
	if len(steps) > 0 {
		line = steps[len(steps)-1]
	}
	r, field := c.Record, c.Graph().Fields[name]
	_, patched := r.Patches[name]
	switch {
	case field == nil:
		return nil
	case r.Source == events.SourceRewind && r.From != nil && r.From.Step >= 0 && r.From.Step < len(steps):
		if past := steps[r.From.Step]; past != line {
			return &lineage{cause: Cause{Step: r.Step}, rewind: true, older: past}
		}
		return line
	case patched && (r.Source == events.SourceMigrate || r.Source == events.SourceRewind):
		if now := valueOf(c.State(), name); now.Present {
			return &lineage{cause: causeOf(r, fieldWrite{value: now.Value}), reducer: field.Reducer, replaces: true}
		}
		return nil
	}
	writes, overwritten := writesTo(c, name)
	if field.Reducer == graph.Max || field.Reducer == graph.Min {
		return extreme(line, writes, overwritten, before, c, name)
	}
	for i, w := range writes {
		next := &lineage{cause: causeOf(r, w), reducer: field.Reducer, older: line}
		if next.cause.Overwrite = overwritten && i == 0; next.cause.Overwrite || field.Reducer == graph.NoReducer || field.Reducer == graph.Last {
			next.older = nil
		}
		line = next
	}
	return line
}

// extreme blames the first write that reached a new maximum or minimum.
func extreme(line *lineage, writes []fieldWrite, overwritten bool, before, c *fold.Checkpoint, name string) *lineage {
	now := valueOf(c.State(), name)
	if !overwritten && before != nil {
		if old := valueOf(before.State(), name); old.Present && events.Equal(old.Value, now.Value) {
			return line
		}
	}
	for i, w := range writes {
		if events.Equal(w.value, now.Value) {
			line = &lineage{cause: causeOf(c.Record, w)}
			line.cause.Overwrite = overwritten && i == 0
			break
		}
	}
	return line
}

func causeOf(r *events.Record, w fieldWrite) Cause {
	cause := Cause{Step: r.Step, Source: r.Source, Node: r.AsNode, Actor: r.Actor, Reason: r.Reason, Time: r.Time, Value: w.value}
	if r.Source != events.SourceLoop {
		return cause
	}
	cause.Node, cause.Task = w.by.Node, w.by.Task
	if signal := w.by.Signal; signal != nil {
		cause.Signal, cause.Actor, cause.Reason = signal.Name, signal.Actor, signal.Reason
	}
	if answers := w.by.Answers; len(answers) > 0 {
		cause.AnsweredBy = answers[len(answers)-1].Actor
	}
	return cause
}

// causes lists the lineage, oldest first, without the writes that left no trace.
func (line *lineage) causes(start any) []Cause {
	var writes []lineage
	for restored := 0; line != nil; line = line.older {
		if line.rewind {
			restored = max(restored, line.cause.Step)
			continue
		}
		writes = append(writes, *line)
		writes[len(writes)-1].cause.RestoredAt = restored
	}
	slices.Reverse(writes)
	if len(writes) > 0 && (writes[0].cause.Overwrite || writes[0].replaces) {
		start = nil
	}
	owners := map[string]int{}
	members, _ := start.([]any)
	for _, member := range members { // no write owns what a union starts with
		owners[fold.Identity(member)] = -1
	}
	for at := range writes {
		writes[at].claim(owners, at)
	}
	owns := map[int]bool{}
	for _, at := range owners {
		owns[at] = true
	}
	causes := []Cause{}
	for at, w := range writes {
		if owns[at] || w.cause.Overwrite || w.replaces || !w.hasParts() {
			causes = append(causes, w.cause)
		}
	}
	return causes
}

// hasParts reports whether the write counts only for the parts that it still owns.
func (line *lineage) hasParts() bool {
	switch line.reducer {
	case graph.Merge, graph.Messages, graph.Union:
		return true
	case graph.Append:
		items, _ := line.cause.Value.([]any)
		return len(items) == 0
	}
	return false
}

// claim makes the write at a position the owner of its keys, messages or new members.
func (line *lineage) claim(owners map[string]int, at int) {
	if keys, isObject := line.cause.Value.(map[string]any); isObject && line.reducer == graph.Merge {
		for key := range keys {
			owners[key] = at
		}
	}
	items, _ := line.cause.Value.([]any)
	for _, item := range items {
		switch message, _ := item.(map[string]any); line.reducer {
		case graph.Messages: // a removal stays, as the reason that a message is gone
			if message["type"] == "remove" && message["id"] == fold.RemoveAllID {
				clear(owners)
			}
			owners[fold.Identity(message["id"])] = at
		case graph.Union:
			if _, known := owners[fold.Identity(item)]; !known {
				owners[fold.Identity(item)] = at
			}
		}
	}
}
