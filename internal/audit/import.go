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

// Import stores an export's events byte for byte, so the thread keeps its head.
// It refuses a thread that exists. After a failure nothing of it is left.
func Import(ctx context.Context, stack *service.Stack, file *File, by service.Caller) (*events.Result, error) {
	if err := file.Check(ctx); err != nil {
		return nil, err
	}
	note, err := events.Marshal(Importer{by.Actor, by.Reason, now()})
	if err != nil {
		return nil, refusal.WrongCall("the actor or the reason: %w", err)
	}
	copies, err := reserve(ctx, stack, file)
	if err != nil {
		return nil, err
	}
	if err := withDefinitions(ctx, stack, file.definitions, func() error { return copyAll(ctx, stack.Store, file, copies, string(note)) }); err != nil {
		return nil, err
	}
	return stack.State(context.WithoutCancel(ctx), file.thread) // it is too late to stop
}

// copyAll stores the subgraphs first, so that a thread that is visible is whole.
func copyAll(ctx context.Context, store *streams.Store, file *File, copies []*threadCopy, note string) (err error) {
	for at, c := range slices.Backward(copies) {
		if c.stored, err = store.Copy(ctx, c.key, c.vacancy.Seq, c.noted(file.Read(ctx, c.key, streams.Query{}), note)); err != nil {
			if errors.Is(err, streams.ErrConflict) {
				err = refusal.Refused("it %w", service.ErrExists)
			}
			return errors.Join(fmt.Errorf("importing the thread %q: %w", c.id, err), undo(context.WithoutCancel(ctx), store, file, copies[at+1:]))
		}
	}
	return nil
}

// threadCopy is one thread of an import.
type threadCopy struct {
	*fileThread
	vacancy streams.Entry // a tombstone, or nothing
	stored  uint64        // the sequence of its head, once it is copied
}

// noted puts the import's note on the thread's last record.
func (c *threadCopy) noted(all iter.Seq2[events.Event, error], note string) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		all(func(event events.Event, err error) bool {
			if event.Seq == c.head.Seq {
				event.Imported = note
			}
			return yield(event, err)
		})
	}
}

// reserve checks that every ID is free. It leaves out the subgraphs that an
// import has stored before it was killed.
func reserve(ctx context.Context, stack *service.Stack, file *File) (copies []*threadCopy, err error) {
	for _, t := range file.threads {
		_, taken := stack.Vacancy(ctx, t.id)
		if taken != nil && !errors.Is(taken, service.ErrExists) {
			return nil, taken
		}
		head, err := stack.Store.Head(ctx, t.key)
		if err != nil {
			return nil, err
		}
		h, _ := events.ParseHeader(head.Data)
		switch {
		case head.Seq == 0 || head.Staged || h != nil && h.Type == events.TypeDelete:
			copies = append(copies, &threadCopy{fileThread: t, vacancy: head})
		case t.id == file.thread || !slices.Equal(head.Data, t.head.Data):
			return nil, refusal.Refused("the thread %q %w; delete it first, or import into another store", t.id, service.ErrExists)
		}
	}
	return copies, nil
}

// undo removes the subgraphs of an import that has failed, and puts back the
// tombstones that they followed.
func undo(ctx context.Context, store *streams.Store, file *File, copies []*threadCopy) error {
	// The same file may have come in after all, or from another process, and then needs them.
	if head, err := store.Head(ctx, file.threads[0].key); err != nil || slices.Equal(head.Data, file.threads[0].head.Data) {
		return err
	}
	for _, c := range copies {
		trailing := uint64(len(c.events) - 1 - slices.IndexFunc(c.events, func(e events.Event) bool { return e.Seq == c.head.Seq }))
		err := store.Purge(ctx, c.key, c.stored+trailing+1, false)
		if err == nil && c.vacancy.Seq != 0 && !c.vacancy.Staged {
			_, err = store.Commit(ctx, c.key, streams.Commit{Record: c.vacancy.Data})
		}
		if err != nil {
			return fmt.Errorf("the subgraph %q remains; import the file again, or delete it: %w", c.id, err)
		}
	}
	return nil
}
