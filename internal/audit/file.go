package audit

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// File is an export held in memory, as a [Source]. An event's sequence is its
// line number. The zero File is an empty log.
type File struct {
	name        string
	thread      string
	threads     []*fileThread // owners before their subgraphs
	byKey       map[events.Key]*fileThread
	definitions map[string][]byte
	// damage is what the file's own digests and trailer show, at most one a thread.
	damage []Finding
}

type fileThread struct {
	id     string
	key    events.Key
	events []events.Event
	head   events.Event
}

// Thread is the ID of the thread that was exported.
func (f *File) Thread() string { return f.thread }

// Intact fails if lines were edited, removed or added since the export, as far
// as the file itself can tell. Only [Log.Verify] checks the chain.
func (f *File) Intact() error {
	if len(f.damage) == 0 {
		return nil
	}
	return fmt.Errorf("%s is damaged: %v", f.name, f.damage[0])
}

// Head returns a thread's last record.
func (f *File) Head(_ context.Context, key events.Key) (streams.Entry, error) {
	if t := f.byKey[key]; t != nil {
		return streams.Entry{Event: t.head, Key: key}, nil
	}
	return streams.Entry{Key: key}, nil
}

// Read yields a thread's events in order.
func (f *File) Read(ctx context.Context, key events.Key, q streams.Query) iter.Seq2[events.Event, error] {
	return sequence(func(emit func(events.Event) bool) error {
		t := f.byKey[key]
		if t == nil {
			return nil
		}
		for _, e := range t.events {
			wanted := e.Seq > q.AfterRecord && q.Want != streams.Writes
			if e.Write {
				wanted = e.Seq > q.AfterWrite && q.Want != streams.Records
			}
			if wanted && (ctx.Err() != nil || !emit(e)) {
				break
			}
		}
		return ctx.Err()
	})
}

// Snapshot returns none.
func (f *File) Snapshot(context.Context, events.Key) ([]byte, error) { return nil, nil }

// Definition returns the stored form of a version.
func (f *File) Definition(_ context.Context, version string) ([]byte, error) {
	if data, found := f.definitions[version]; found {
		return data, nil
	}
	return nil, fmt.Errorf("%w in %s", streams.ErrNotFound, f.name)
}

// Heads yields each thread's last record.
func (f *File) Heads(context.Context) iter.Seq2[streams.Entry, error] {
	return func(yield func(streams.Entry, error) bool) {
		for _, t := range f.threads {
			if t.head.Seq != 0 && !yield(streams.Entry{Event: t.head, Key: t.key}, nil) {
				return
			}
		}
	}
}

// Tail yields every event, thread by thread. A file has no more to wait for.
func (f *File) Tail(ctx context.Context, q streams.TailQuery) iter.Seq2[streams.Entry, error] {
	return sequence(func(emit func(streams.Entry) bool) error {
		for _, t := range f.threads {
			for _, e := range t.events {
				if q.New || ctx.Err() != nil || !emit(streams.Entry{Event: e, Key: t.key}) {
					return ctx.Err()
				}
			}
		}
		return nil
	})
}

// noteDamage keeps the first of each thread.
func (f *File) noteDamage(thread string, step int, line uint64, cause string) {
	if !slices.ContainsFunc(f.damage, func(d Finding) bool { return d.Thread == thread }) {
		f.damage = append(f.damage, Finding{Thread: thread, Key: events.KeyOf(thread), Step: step, Line: line, Cause: cause})
	}
}
