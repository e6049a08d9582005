package history

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// UndoableKeys lists, in order, the idempotency keys of all the tasks with an undo that a thread, its subgraphs
// and the source of its fork have started. With an error, it lists those that it could read.
func (r *Reader) UndoableKeys(ctx context.Context, thread string, now events.Time) ([]string, error) {
	keys := map[string]bool{}
	err := r.addUndoableKeys(ctx, keys, thread, now)
	delete(keys, "") // the debt of a subgraph has none
	return slices.Sorted(maps.Keys(keys)), err
}

func (r *Reader) addUndoableKeys(ctx context.Context, keys map[string]bool, thread string, now events.Time) error {
	for event, err := range r.source.Read(ctx, events.KeyOf(thread), streams.Query{Want: streams.Records}) {
		if err != nil {
			return err
		}
		record, err := events.ParseRecord(event.Data)
		if err != nil {
			return err
		}
		for _, debt := range record.Owes {
			keys[debt.Key] = true
		}
		for _, key := range record.SourceKeys {
			keys[key] = true
		}
	}
	whole, err := r.Open(ctx, thread)
	if errors.Is(err, ErrNoThread) { // a subgraph that never started
		return nil
	}
	if err != nil {
		return err
	}
	for _, debt := range whole.OpenDebts(now) {
		keys[debt.Key] = true
	}
	subgraphs, err := r.Subgraphs(ctx, whole.Key, math.MaxUint64)
	for _, subgraph := range subgraphs {
		err = errors.Join(err, r.addUndoableKeys(ctx, keys, subgraph.Thread(thread), now))
	}
	return err
}
