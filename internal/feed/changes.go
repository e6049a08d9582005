package feed

import (
	"context"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// ChangeType says which fields of a [Change] are set.
type ChangeType string

// The types of change.
const (
	Checkpoint ChangeType = "checkpoint"
	Stop       ChangeType = "stop"
	Deletion   ChangeType = "deletion"
	Damage     ChangeType = "damage"
)

// Change is what a program outside is told, to keep its own copy of threads' states.
type Change struct {
	Type   ChangeType    `json:"type"`
	Cursor Cursor        `json:"cursor"`
	Thread string        `json:"thread"`
	Parent string        `json:"parent,omitzero"` // the thread whose subgraph it is
	Graph  string        `json:"graph,omitzero"`
	Run    string        `json:"run,omitzero"`
	Step   int           `json:"step"`
	Status events.Status `json:"status,omitzero"`
	Time   events.Time   `json:"time,omitzero"`
	Actor  string        `json:"actor,omitzero"`

	// A checkpoint has the whole new value of each field that has changed, and the names of those that are gone.
	Source  events.Source  `json:"source,omitzero"`
	Values  map[string]any `json:"values,omitzero"`
	Removed []string       `json:"removed,omitzero"`
	Copied  bool           `json:"copied,omitzero"` // by a fork, from its original

	Interrupts []events.Interrupt `json:"interrupts,omitempty"` // of a stop
	Error      *events.Error      `json:"error,omitzero"`       // of a stop
	Erased     bool               `json:"erased,omitzero"`      // of a deletion
	Cause      string             `json:"cause,omitzero"`       // of damage
}

// Query picks changes.
type Query struct {
	Graph string // or empty, for all
	After Cursor
	Once  bool // end at the present end of the log
}

// Changes yields each checkpoint, stop and deletion after a cursor. It ends after an error.
func Changes(ctx context.Context, store *streams.Store, q Query) iter.Seq2[*Change, error] {
	return func(yield func(*Change, error) bool) {
		if err := yieldChanges(ctx, store, q, yield); err != nil {
			yield(nil, err)
		}
	}
}

func yieldChanges(ctx context.Context, store *streams.Store, q Query, yield func(*Change, error) bool) error {
	f, err := Open(store, q.After)
	if err != nil {
		return err
	}
	owed, err := f.owedStop(ctx)
	if err != nil {
		return err
	}
	if owed != nil && q.wants(owed) && !yield(f.stopOf(owed), nil) {
		return nil
	}
	entries := f.Follow(ctx)
	if q.Once {
		entries = f.CatchUp(ctx)
	}
	for e, err := range entries {
		if err != nil {
			return err
		}
		if !q.wants(e) {
			continue
		}
		for _, change := range f.changesOf(e) {
			if !yield(change, nil) {
				return nil
			}
		}
	}
	return nil
}

// wants takes any graph's deletion of an ID that was used before. That has removed the
// earlier tombstone, which may have been of the graph that is wanted.
func (q Query) wants(e *Entry) bool {
	return q.Graph == "" || e.Record == nil || e.Record.Graph == q.Graph || e.Deleted() && e.Record.Reused
}

func (f *Feed) changesOf(e *Entry) (changes []*Change) {
	switch {
	case e.Err != nil:
		damage := f.changeOf(Damage, e)
		damage.Cause = e.Err.Error()
		return []*Change{damage}
	case e.Deleted():
		deletion := f.changeOf(Deletion, e)
		deletion.Erased = e.Record.Erased
		return []*Change{deletion}
	}
	stops := !e.Copied() && slices.ContainsFunc(e.Runs, isStop)
	if e.Checkpoint != nil {
		if stops {
			f.stop = recordRef{e.Key, e.Seq}
		}
		c := f.changeOf(Checkpoint, e)
		c.Source, c.Copied = e.Record.Source, e.Copied()
		c.Values, c.Removed = e.Checkpoint.Since(e.Previous)
		changes, f.stop = append(changes, c), recordRef{}
	}
	if stops {
		changes = append(changes, f.stopOf(e))
	}
	return changes
}

func isStop(run fold.RunChange) bool {
	return run.Event == fold.RunStopped || run.Event == fold.RunEdited && run.Status != events.Running
}

func (f *Feed) changeOf(kind ChangeType, e *Entry) *Change {
	c := &Change{Type: kind, Cursor: f.Cursor(), Thread: e.ID, Run: e.Run, Step: -1}
	if r := e.Record; r != nil {
		c.Graph, c.Step, c.Status, c.Time, c.Actor = r.Graph, r.Step, r.Status, r.Time, r.Actor
		if !e.Copied() { // a copy names the original's
			c.Parent = r.Owner
		}
	}
	return c
}

func (f *Feed) stopOf(e *Entry) *Change {
	stop := f.changeOf(Stop, e)
	stop.Interrupts, stop.Error = e.Thread.Interrupts(), e.Record.Error
	return stop
}

// owedStop reads a record again if the cursor lies between its checkpoint and its stop.
// It returns nil if it does not, or the record has since been deleted or damaged.
func (f *Feed) owedStop(ctx context.Context) (*Entry, error) {
	owed := f.stop
	if owed.seq == 0 {
		return nil, nil
	}
	f.stop = recordRef{}
	if err := f.checkCursor(ctx); err != nil {
		return nil, err
	}
	data, err := f.reader.RecordAt(ctx, owed.key, owed.seq)
	var entry *Entry
	if err == nil && data != nil {
		event := history.Decode(streams.Entry{Event: events.Event{Seq: owed.seq, Data: data}, Key: owed.key}, nil)
		if event.Err == nil {
			entry, err = f.load(ctx, &thread{id: event.Record.Thread}, &event)
		}
	}
	if streams.IsTransient(err) {
		return nil, err
	}
	return entry, nil
}
