package triggers

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/streams"
)

// batch is firings that are acted on together.
type batch struct {
	version  *version
	firings  []firing
	position streams.Position // as it is stored before they act
}

// begin notes in the position which version gives some firings their threads. Only a thread recognises
// a repeat, so firings that were begun keep that version's thread script, and are a batch of their own.
func (t *trigger) begin(ctx context.Context, position streams.Position, firings []firing) (batch, error) {
	current, err := t.deployed(ctx)
	if err != nil {
		return batch{}, err
	}
	begun := position.Begun
	repeats := slices.IndexFunc(firings, func(f firing) bool {
		return f.sequence > begun.Sequence || f.time.After(begun.Time)
	})
	if repeats < 0 {
		repeats = len(firings)
	}
	if repeats == len(firings) || repeats > 0 && begun.Version != current.graph.Version {
		current, err = t.withThreadOf(begun.Version, current)
		return batch{current, firings[:repeats], position}, err
	}
	position.Begun = streams.Begun{Version: current.graph.Version}
	for _, f := range firings {
		position.Begun.Sequence = f.sequence
		if f.time.After(position.Begun.Time) {
			position.Begun.Time = f.time.UTC()
		}
	}
	position, err = t.setPosition(ctx, position)
	return batch{current, firings, position}, err
}

// withThreadOf returns the current version with the thread script of an earlier one.
func (t *trigger) withThreadOf(earlier string, current *version) (*version, error) {
	g, err := t.set.Definition(earlier)
	if streams.IsTransient(err) {
		return nil, err
	}
	if err != nil {
		t.warn("messages that a trigger had begun get their threads from its current script", err)
		return current, nil
	}
	definition := *current.trigger
	if at := slices.IndexFunc(g.Triggers, t.hasSourceOf); at >= 0 {
		definition.Thread = g.Triggers[at].Thread
	}
	return &version{current.graph, &definition}, nil
}
