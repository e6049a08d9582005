package audit

import (
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// Family is one exported thread with its subgraphs, in memory.
type Family struct {
	thread  string
	threads []*fileThread // owners before their subgraphs
	byKey   map[events.Key]*fileThread
	// damage is what the file's own digests and lists show, at most one a thread.
	damage []Finding
}

type fileThread struct {
	id     string
	key    events.Key
	events []events.Event
	head   events.Event
	proof  string
}

func newFamily(thread string) *Family {
	return &Family{thread: thread, byKey: map[events.Key]*fileThread{}}
}

// Thread is the ID of the thread that was exported.
func (f *Family) Thread() string { return f.thread }

// Threads yields the ID and the last record of each thread, owners before their subgraphs.
func (f *Family) Threads() iter.Seq2[string, events.Event] {
	return func(yield func(string, events.Event) bool) {
		for _, t := range f.threads {
			if !yield(t.id, t.head) {
				return
			}
		}
	}
}

// noteDamage keeps the first of each thread.
func (f *Family) noteDamage(thread string, step int, line uint64, cause string) {
	if !slices.ContainsFunc(f.damage, func(d Finding) bool { return d.Thread == thread }) {
		found := Finding{Thread: thread, Key: events.KeyOf(thread), Step: step, Line: line, Cause: cause}
		f.damage = append(f.damage, found)
	}
}
