package audit

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"sync/atomic"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/spool"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// File is an export, as a [views.Source]. An event's sequence is its line number. It holds one
// [Family] in memory, and reads the others when they are needed. The zero File is an empty log.
type File struct {
	name        string
	thread      string           // of an export of one thread
	selection   *views.Selection // of any other
	definitions map[string][]byte

	// text is a selection's lines. It is a copy, since the input may be a pipe, or change after it was checked.
	text     *spool.File
	sections []section
	index    map[events.Key]int // each thread's section
	latest   atomic.Pointer[loadedFamily]

	damage   *Finding // the first that a family shows
	miscount *Finding // set if whole families were removed or added
	checked  atomic.Bool
}

// section is where a family's lines are.
type section struct {
	offset, size int64
	linesBefore  uint64
}

type loadedFamily struct {
	*Family
	section int
}

// Thread is the ID of the thread that was exported. It is empty for a selection.
func (f *File) Thread() string { return f.thread }

// Close frees the file's temporary copy.
func (f *File) Close() error {
	if f.text == nil {
		return nil
	}
	return f.text.Close()
}

// Families yields the exported threads in the file's order.
func (f *File) Families(ctx context.Context) iter.Seq2[*Family, error] {
	return func(yield func(*Family, error) bool) {
		for at := range f.sections {
			family, err := f.family(at)
			err = cmp.Or(err, ctx.Err())
			if !yield(family, err) || err != nil {
				return
			}
		}
	}
}

func (f *File) family(at int) (*Family, error) {
	if latest := f.latest.Load(); latest.section == at {
		return latest.Family, nil
	}
	family, err := f.reread(f.sections[at])
	if err != nil {
		return nil, err
	}
	f.latest.Store(&loadedFamily{family, at})
	return family, nil
}

// familyOf returns an empty family for a key that the file lacks.
func (f *File) familyOf(key events.Key) (*Family, error) {
	at, found := f.index[key]
	if !found {
		return new(Family), nil
	}
	return f.family(at)
}

// threadAt returns an empty thread for a key that the file lacks.
func (f *File) threadAt(key events.Key) (*fileThread, error) {
	family, err := f.familyOf(key)
	if err != nil || family.byKey[key] == nil {
		return new(fileThread), err
	}
	return family.byKey[key], nil
}

// Definitions yields the version and the stored form of each definition.
func (f *File) Definitions() iter.Seq2[string, []byte] { return maps.All(f.definitions) }

// Check fails, with the line, unless the file verifies and holds nothing but its threads and their subgraphs.
func (f *File) Check(ctx context.Context) error {
	if f.checked.Load() {
		return nil
	}
	if f.miscount != nil {
		return f.damaged(f.miscount)
	}
	v := newVerifier(f, VerifyRequest{})
	for family, err := range f.Families(ctx) {
		if err == nil {
			err = f.checkFamily(ctx, v, family)
		}
		if err != nil {
			return err
		}
	}
	// Verify has not seen a definition that no record names, and a false one would keep out the true.
	for version := range f.definitions {
		if _, err := v.reader.Definition(version); err != nil {
			return fmt.Errorf("%s is damaged: %w", f.name, err)
		}
	}
	f.checked.Store(true)
	return nil
}

func (f *File) checkFamily(ctx context.Context, v *verifier, family *Family) error {
	v.report, v.Thread = new(Report), family.thread
	err := v.inFamily(family, func() error { return v.named(ctx) })
	switch {
	case err != nil:
		return err
	case len(v.report.Faults) > 0:
		return f.damaged(&v.report.Faults[0])
	case v.report.Threads != len(family.threads):
		return fmt.Errorf("%s holds threads that are deleted, or are not subgraphs of %q", f.name, family.thread)
	}
	for _, t := range family.threads {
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
	if damage := cmp.Or(f.damage, f.miscount); damage != nil {
		return f.damaged(damage)
	}
	return nil
}

// Edited is [File.Intact] for one thread. Nothing from the line on can be relied on.
func (f *File) Edited(key events.Key) (line uint64, _ error) {
	if f.damage == nil {
		return 0, nil
	}
	family, err := f.familyOf(key)
	if err != nil {
		return 0, err
	}
	for _, damage := range family.damage {
		if damage.Key == key {
			return damage.Line, f.damaged(&damage)
		}
	}
	return 0, nil
}

func (f *File) damaged(how *Finding) error { return fmt.Errorf("%s is damaged: %v", f.name, how) }

// Head returns a thread's last record.
func (f *File) Head(_ context.Context, key events.Key) (streams.Entry, error) {
	t, err := f.threadAt(key)
	return streams.Entry{Event: t.head, Key: key}, err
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
		t, err := f.threadAt(key)
		if err != nil {
			yield(events.Event{}, err)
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
func (f *File) Heads(ctx context.Context) iter.Seq2[streams.Entry, error] {
	return f.entries(ctx, func(t *fileThread) []events.Event {
		if t.head.Seq == 0 {
			return nil
		}
		return []events.Event{t.head}
	})
}

// Tail yields every event, thread by thread. A file has no more to wait for.
func (f *File) Tail(ctx context.Context, q streams.TailQuery) iter.Seq2[streams.Entry, error] {
	return f.entries(ctx, func(t *fileThread) []events.Event {
		if q.New {
			return nil
		}
		return t.events
	})
}

// Events is [views.Log.Events] for all threads, on a log of the file. It lists one thread
// after the other, since a listing of them all at once would remember each.
func (f *File) Events(ctx context.Context, log *views.Log) iter.Seq2[*views.Event, error] {
	return func(yield func(*views.Event, error) bool) {
		for family, err := range f.Families(ctx) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, t := range family.threads {
				if len(t.events) == 0 {
					continue
				}
				for event, err := range log.Events(ctx, views.EventQuery{Thread: t.id}) {
					if !yield(event, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

// entries yields the events that pick gives of each thread.
func (f *File) entries(ctx context.Context, pick func(*fileThread) []events.Event) iter.Seq2[streams.Entry, error] {
	return func(yield func(streams.Entry, error) bool) {
		for family, err := range f.Families(ctx) {
			if err != nil {
				yield(streams.Entry{}, err)
				return
			}
			for _, t := range family.threads {
				for _, event := range pick(t) {
					if !yield(streams.Entry{Event: event, Key: t.key}, nil) {
						return
					}
				}
			}
		}
	}
}
