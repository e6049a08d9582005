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

// ImportRequest restores the threads of an export.
type ImportRequest struct {
	Caller
	File *audit.File
	// RestoreErased imports a thread even if it was erased from this store.
	RestoreErased bool
	// SkipExisting passes over a thread that the store has with the same head, as after an import that was cut short.
	SkipExisting bool
	// Each, if set, is given the result of each thread once that is stored.
	Each func(*events.Result) error
}

// Import stores an export's events byte for byte, so each thread keeps its head. It returns the last
// one's result, or nil. It refuses a damaged file, a thread that exists and one that was erased, before it
// stores any. A failure leaves no event of the thread that it befalls, and the threads before that whole. It
// may leave a definition, which is harmless, since its name is its hash.
func (e *Engine) Import(ctx context.Context, request ImportRequest) (result *events.Result, _ error) {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return nil, err
	}
	if err := request.File.Check(ctx); err != nil {
		return nil, err
	}
	for family, err := range e.toImport(ctx, request) {
		if err == nil {
			_, err = e.planImport(ctx, request, family)
		}
		if err != nil {
			return nil, err
		}
	}
	for family, err := range e.toImport(ctx, request) {
		if err == nil {
			result, err = e.importFamily(ctx, request, family, result == nil)
		}
		if err == nil && request.Each != nil {
			err = request.Each(result)
		}
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

// toImport yields the file's families, but for those that the request skips.
func (e *Engine) toImport(ctx context.Context, request ImportRequest) iter.Seq2[*audit.Family, error] {
	return func(yield func(*audit.Family, error) bool) {
		for family, err := range request.File.Families(ctx) {
			skipped := false
			if err == nil && request.SkipExisting {
				skipped, err = e.hasExportedHead(ctx, request.File, events.KeyOf(family.Thread()))
			}
			if !skipped && !yield(family, err) {
				return
			}
		}
	}
}

func (e *Engine) hasExportedHead(ctx context.Context, file *audit.File, key events.Key) (bool, error) {
	exported, err := file.Head(ctx, key)
	if err != nil {
		return false, err
	}
	stored, err := e.reader.Head(ctx, key)
	return err == nil && slices.Equal(stored.Data, exported.Data), err
}

// importFamily stores the file's definitions with the first family.
func (e *Engine) importFamily(
	ctx context.Context, request ImportRequest, family *audit.Family, isFirst bool,
) (*events.Result, error) {
	thread := family.Thread()
	err := e.store.CopyFamily(ctx, events.KeyOf(thread), func() ([]streams.ThreadCopy, error) {
		copies, err := e.planImport(ctx, request, family)
		if err != nil || !isFirst {
			return copies, err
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
func (e *Engine) planImport(
	ctx context.Context, request ImportRequest, family *audit.Family,
) (copies []streams.ThreadCopy, _ error) {
	note, err := events.Marshal(views.Importer{Actor: request.Actor, Reason: request.Reason, Time: now()})
	if err != nil {
		return nil, err
	}
	for thread, exportedHead := range family.Threads() {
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
		case thread == family.Thread() || !slices.Equal(head.Data, exportedHead.Data):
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
