package audit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// Check fails, with the line, unless the file verifies and holds nothing but one
// thread and its subgraphs. [Import] calls it; a front may do so before it opens a store.
func (f *File) Check(ctx context.Context) error {
	log := New(f)
	report, err := log.Verify(ctx, VerifyRequest{Thread: f.thread})
	switch {
	case err != nil:
		return err
	case !report.OK:
		return fmt.Errorf("%s is damaged: %v", f.name, report.Faults[0])
	case report.Threads != len(f.threads):
		return fmt.Errorf("%s holds threads that are deleted, or are not subgraphs of %q", f.name, f.thread)
	}
	// Verify has not seen a definition that no record names, and a false one would keep out the true.
	for version := range f.definitions {
		if _, err := log.reader.Definition(version); err != nil {
			return fmt.Errorf("%s is damaged: %w", f.name, err)
		}
	}
	for _, t := range f.threads {
		if first, err := events.ParseHeader(t.events[0].Data); err != nil || first.Index != 0 {
			return fmt.Errorf("%s:%d: the thread %q does not begin with its first record", f.name, t.events[0].Seq, t.id)
		}
	}
	return nil
}

// Importer is who imported a thread, when and why.
type Importer struct {
	Actor  string      `json:"actor,omitzero"`
	Reason string      `json:"reason,omitzero"`
	Time   events.Time `json:"time"`
}

// ErrErased means that a thread was erased from the store that it is to be imported into.
var ErrErased = errors.New("was erased")

// Import stores an export's events byte for byte, so the thread keeps its head. It refuses
// a thread that exists, and with [ErrErased] one that was erased. A failure leaves nothing.
func Import(ctx context.Context, stack *service.Stack, file *File, by service.Caller) (*events.Result, error) {
	return (&importing{stack: stack, file: file}).run(ctx, by)
}

// ImportEvenIfErased is [Import] for a caller who means to undo an erasure.
func ImportEvenIfErased(ctx context.Context, stack *service.Stack, file *File, by service.Caller) (*events.Result, error) {
	return (&importing{stack: stack, file: file, evenIfErased: true}).run(ctx, by)
}

// importing is one import.
type importing struct {
	stack        *service.Stack
	file         *File
	evenIfErased bool
}

func (in *importing) run(ctx context.Context, by service.Caller) (*events.Result, error) {
	if err := in.file.Check(ctx); err != nil {
		return nil, err
	}
	note, err := events.Marshal(Importer{by.Actor, by.Reason, now()})
	if err != nil {
		return nil, refusal.WrongCall("the actor or the reason: %w", err)
	}
	thread := in.file.thread
	err = in.stack.Store.CopyFamily(ctx, events.KeyOf(thread), func() ([]streams.ThreadCopy, error) {
		copies, err := in.plan(ctx, string(note))
		if err != nil {
			return nil, err
		}
		// If the copy fails these stay, which does no harm: each is addressed by its hash.
		for version, definition := range in.file.definitions {
			if err := in.stack.Store.PutDefinition(ctx, version, definition); err != nil {
				return nil, err
			}
		}
		return copies, nil
	})
	if errors.Is(err, streams.ErrConflict) {
		return nil, taken(thread)
	}
	if err != nil {
		return nil, fmt.Errorf("importing the thread %q: %w", thread, err)
	}
	return in.stack.State(context.WithoutCancel(ctx), thread) // it is too late to stop
}

func taken(thread string) error {
	return refusal.Refused("the thread %q %w; delete it first, or import into another store", thread, service.ErrExists)
}

// plan checks that every ID is free, and lists the subgraphs before their owners. It leaves
// out a subgraph that the store has already, as after an import of that alone.
func (in *importing) plan(ctx context.Context, note string) ([]streams.ThreadCopy, error) {
	var copies []streams.ThreadCopy
	for _, t := range in.file.threads {
		if _, err := in.stack.Vacancy(ctx, t.id); err != nil && !errors.Is(err, service.ErrExists) {
			return nil, err
		}
		head, err := in.stack.Store.Head(ctx, t.key)
		if err != nil {
			return nil, err
		}
		last, _ := events.ParseRecord(head.Data) // one that cannot be read is no tombstone
		deleted := last != nil && last.Type == events.TypeDelete
		switch {
		case deleted && last.Erased && !in.evenIfErased:
			return nil, refusal.Refused("%q %w from this store by %q at %v", t.id, ErrErased, last.Actor, last.Time)
		case deleted || head.Seq == 0 || head.Staged:
			copies = append(copies, streams.ThreadCopy{Thread: t.id, Expect: head.Seq, Events: in.noted(ctx, t, note)})
		case t.id == in.file.thread || !slices.Equal(head.Data, t.head.Data):
			return nil, taken(t.id)
		}
	}
	slices.Reverse(copies)
	return copies, nil
}

// noted yields a thread's events, with the import's note on its last record.
func (in *importing) noted(ctx context.Context, t *fileThread, note string) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for event, err := range in.file.Read(ctx, t.key, streams.Query{}) {
			if event.Seq == t.head.Seq {
				event.Imported = note
			}
			if !yield(event, err) {
				return
			}
		}
	}
}
