package ops

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// ImportRequest restores a thread from an export.
type ImportRequest struct {
	Caller
	File *audit.File
	// RestoreErased imports the thread even if it was erased from this store.
	RestoreErased bool
}

// Import stores an export's events byte for byte, so the thread keeps its head. It refuses a
// damaged file, a thread that exists and one that was erased. A failure leaves no event. It
// may leave a definition, which is harmless, since its name is its hash.
func (e *Engine) Import(ctx context.Context, request ImportRequest) (*events.Result, error) {
	thread := request.File.Thread()
	if err := e.admitWrite(ctx, request.Caller, administer, thread); err != nil {
		return nil, err
	}
	if err := request.File.Check(ctx); err != nil {
		return nil, err
	}
	err := e.store.CopyFamily(ctx, events.KeyOf(thread), func() ([]streams.ThreadCopy, error) {
		copies, err := e.planImport(ctx, request)
		if err != nil {
			return nil, err
		}
		for version, definition := range request.File.Definitions() {
			if err := e.store.PutDefinition(ctx, version, definition); err != nil {
				return nil, err
			}
		}
		return copies, nil
	})
	if errors.Is(err, streams.ErrConflict) {
		return nil, existsForImport(thread)
	}
	if err != nil {
		return nil, fmt.Errorf("importing the thread %q: %w", thread, err)
	}
	return e.reader.Result(context.WithoutCancel(ctx), thread, now()) // it is too late to stop
}

func existsForImport(thread string) error {
	return refusal.Refused("the thread %q %w; delete it first, or import into another store", thread, ErrExists)
}

// planImport checks that every ID is free, and lists the subgraphs before their owners. It
// leaves out a subgraph that the store has already, as after an import of that alone.
func (e *Engine) planImport(ctx context.Context, request ImportRequest) (copies []streams.ThreadCopy, _ error) {
	note, err := events.Marshal(views.Importer{Actor: request.Actor, Reason: request.Reason, Time: now()})
	if err != nil {
		return nil, err
	}
	for thread, exportedHead := range request.File.Threads() {
		if _, err := e.reserveID(ctx, thread); err != nil && !errors.Is(err, ErrExists) {
			return nil, err
		}
		head, err := e.store.Head(ctx, events.KeyOf(thread))
		if err != nil {
			return nil, err
		}
		last := history.Decode(head, nil).Record
		deleted := last != nil && last.IsTombstone()
		switch {
		case deleted && last.Erased && !request.RestoreErased:
			erased := refusal.Refused("%q was erased from this store by %q at %v", thread, last.Actor, last.Time)
			return nil, refusal.WithFix(refusal.RestoreErased, erased)
		case deleted || head.Seq == 0 || head.Staged:
			exported := request.File.Read(ctx, events.KeyOf(thread), streams.Query{})
			noted := withImportNote(exported, exportedHead.Seq, string(note))
			copies = append(copies, streams.ThreadCopy{Thread: thread, Expect: head.Seq, Events: noted})
		case thread == request.File.Thread() || !slices.Equal(head.Data, exportedHead.Data):
			return nil, existsForImport(thread)
		}
	}
	slices.Reverse(copies)
	return copies, nil
}

// withImportNote puts a note on the event at seq.
func withImportNote(exported iter.Seq2[events.Event, error], seq uint64, note string) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for event, err := range exported {
			if event.Seq == seq {
				event.Imported = note
			}
			if !yield(event, err) {
				return
			}
		}
	}
}
