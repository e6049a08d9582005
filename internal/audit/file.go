package audit

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// File is an export held in memory, as a [views.Source]. An event's sequence is its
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
	proof  string
}

// Thread is the ID of the thread that was exported.
func (f *File) Thread() string { return f.thread }

// Threads yields the ID and the last record of each thread, owners before their subgraphs.
func (f *File) Threads() iter.Seq2[string, events.Event] {
	return func(yield func(string, events.Event) bool) {
		for _, t := range f.threads {
			if !yield(t.id, t.head) {
				return
			}
		}
	}
}

// Definitions yields the version and the stored form of each definition.
func (f *File) Definitions() iter.Seq2[string, []byte] { return maps.All(f.definitions) }

// Check fails, with the line, unless the file verifies and holds nothing but one thread and its subgraphs.
func (f *File) Check(ctx context.Context) error {
	report, err := Verify(ctx, f, VerifyRequest{Thread: f.thread})
	switch {
	case err != nil:
		return err
	case !report.OK:
		return fmt.Errorf("%s is damaged: %v", f.name, report.Faults[0])
	case report.Threads != len(f.threads):
		return fmt.Errorf("%s holds threads that are deleted, or are not subgraphs of %q", f.name, f.thread)
	}
	// Verify has not seen a definition that no record names, and a false one would keep out the true.
	reader := history.NewReader(f)
	for version := range f.definitions {
		if _, err := reader.Definition(version); err != nil {
			return fmt.Errorf("%s is damaged: %w", f.name, err)
		}
	}
	for _, t := range f.threads {
		first := events.Decode(t.events[0])
		if first.Record == nil || first.Record.Index != 0 {
			return fmt.Errorf("%s:%d: the thread %q does not begin with its first record", f.name, first.Seq, t.id)
		}
	}
	return nil
}

// Intact fails if lines were edited, removed or added since the export, as far
// as the file itself can tell. Only [Verify] checks the chain.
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

// FirstRecord returns a thread's first record.
func (f *File) FirstRecord(ctx context.Context, key events.Key) (events.Event, error) {
	for first, err := range f.Read(ctx, key, streams.Query{Want: streams.Records}) {
		return first, err
	}
	return events.Event{}, nil
}

// Read yields a thread's events in order.
func (f *File) Read(ctx context.Context, key events.Key, q streams.Query) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		t := f.byKey[key]
		if t == nil {
			return
		}
		for _, e := range t.events {
			wanted := e.Seq > q.AfterRecord && q.Want != streams.Writes
			if e.Write {
				wanted = e.Seq > q.AfterWrite && q.Want != streams.Records
			}
			if err := ctx.Err(); err != nil {
				yield(events.Event{}, err)
				return
			}
			if wanted && !yield(e, nil) {
				return
			}
		}
	}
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
	return func(yield func(streams.Entry, error) bool) {
		if q.New {
			return
		}
		for _, t := range f.threads {
			for event, err := range f.Read(ctx, t.key, streams.Query{}) {
				if !yield(streams.Entry{Event: event, Key: t.key}, err) || err != nil {
					return
				}
			}
		}
	}
}

// noteDamage keeps the first of each thread.
func (f *File) noteDamage(thread string, step int, line uint64, cause string) {
	if !slices.ContainsFunc(f.damage, func(d Finding) bool { return d.Thread == thread }) {
		found := Finding{Thread: thread, Key: events.KeyOf(thread), Step: step, Line: line, Cause: cause}
		f.damage = append(f.damage, found)
	}
}
