package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/streams"
)

// mostOwners is more than subgraphs may nest, so only a log whose threads own each other reaches it.
const mostOwners = 32

// ErrNoOwner means that a subgraph cannot be read since its owner is not there,
// as while a fork or an import is under way.
var ErrNoOwner = errors.New("it does not exist")

// Inherited finds what the thread under a key inherits, if it is a subgraph.
func (r *Reader) Inherited(key events.Key) fold.Inherited { return r.inherited(key, 0) }

// inherited is for a thread that is folded for a subgraph depth levels below it.
func (r *Reader) inherited(key events.Key, depth int) fold.Inherited {
	return func(from *events.Inheritance) (events.State, error) {
		if pinned := r.owners.pinned(from.Checkpoint); pinned != nil {
			return pinned.State(), nil
		}
		ctx := context.Background() // as for a definition
		state, failure := r.fromOwner(ctx, key, from, depth)
		if failure == nil || streams.IsTransient(failure) {
			return state, failure
		}
		if carried, err := r.carried(ctx, key, from); carried != nil || streams.IsTransient(err) {
			return events.Object(carried), err
		}
		return nil, failure
	}
}

// fromOwner asks the thread's last record for its owner, since the first one of a copy names the original's.
func (r *Reader) fromOwner(
	ctx context.Context, key events.Key, from *events.Inheritance, depth int,
) (events.State, error) {
	head, err := r.source.Head(ctx, key)
	if err != nil {
		return nil, err
	}
	header, err := events.ParseHeader(head.Data)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its last record, which names its owner: %w", err)
	case header.Owner == "":
		return nil, errors.New(
			"it is a copy of a subgraph, and the write that holds what it inherited is missing or edited")
	case depth >= mostOwners:
		return nil, errors.New("its owners own each other: a record was forged")
	}
	checkpoint, err := r.ownerAt(ctx, events.KeyOf(header.Owner), from, depth+1)
	if err != nil {
		return nil, fmt.Errorf("it starts from step %d of its owner %q, which cannot be read: %w",
			from.Step, header.Owner, err)
	}
	return checkpoint.State(), nil
}

// carried returns the values that a copy without its owner has among its writes, or nil.
func (r *Reader) carried(ctx context.Context, key events.Key, from *events.Inheritance) (map[string]any, error) {
	for event, err := range r.source.Read(ctx, key, streams.Query{Want: streams.Writes}) {
		if err != nil {
			return nil, err
		}
		write, err := events.ParseWrite(event.Data)
		if err == nil && write.Ticket == events.InheritedTicket && fold.IsInherited(from, write.Update) {
			return write.Update, nil
		}
	}
	return nil, nil
}

// WithoutOwner passes on a thread's events for a copy that is made without its owner.
// If the thread has inherited values, a write that holds them follows its first barrier.
// Where those cannot be read, the copy is as damaged as the thread.
func (r *Reader) WithoutOwner(key events.Key, all iter.Seq2[events.Event, error]) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		var added []byte
		begun := false
		for event, err := range all {
			if err == nil && added != nil && bytes.Equal(event.Data, added) {
				continue // the thread is itself such a copy
			}
			if !yield(event, err) {
				return
			}
			if err != nil || begun || event.Write {
				continue
			}
			record, err := events.ParseRecord(event.Data)
			if err != nil || !record.IsCheckpoint() {
				continue
			}
			begun = true
			added, err = r.inheritedWrite(key, record.Run)
			if added == nil && !streams.IsTransient(err) {
				continue
			}
			if !yield(events.Event{Write: true, Time: event.Time, Data: added}, err) {
				return
			}
		}
	}
}

// inheritedWrite is nil if the run has inherited nothing.
func (r *Reader) inheritedWrite(key events.Key, run *events.Run) ([]byte, error) {
	if run == nil || run.Inherits == nil {
		return nil, nil
	}
	state, err := r.Inherited(key)(run.Inherits)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for _, name := range run.Inherits.Fields {
		values[name], _ = state.Get(name)
	}
	write := events.Write{Format: events.Format, Type: events.TypeWrite, Ticket: events.InheritedTicket, Update: values}
	return events.Marshal(&write)
}
