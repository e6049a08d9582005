package fold

import (
	"regexp"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// IsReadyFor reports whether the thread has a record's parent, and the writes that it names.
func (t *Thread) IsReadyFor(r *events.Record) bool {
	ready := r.Parent == t.head
	needs := func(at int, write events.Digest) {
		ready = ready && (write == "" || t.superstep.has(at) && t.superstep.named(at, write) != nil)
	}
	for at, write := range r.Writes {
		needs(at, write)
	}
	for _, failure := range r.Failures {
		needs(failure.Task, failure.Write)
	}
	for _, ask := range r.Asks {
		needs(ask.Task, ask.Write)
	}
	return ready
}

// InterruptsAt returns the open questions of the task at a position.
func (t *Thread) InterruptsAt(at int) []events.Interrupt { return t.superstep.tasks[at].asks }

// The two forms of [Subgraph.Thread].
var (
	namedChild  = regexp.MustCompile(`(?s)^(.+)/[^/]+:[0-9a-f]{24}-[0-9]+$`)
	hashedChild = regexp.MustCompile(`^([0-9a-f]{32})/[0-9a-f]{24}-[0-9]+$`)
)

// ChunkKey returns the key that a thread's chunks are sent under. A subgraph
// uses that of the outermost owner that its ID shows, so whoever watches that
// owner hears it from its first chunk.
func ChunkKey(thread string) events.Key {
	if !strings.Contains(thread, "/") {
		return events.KeyOf(thread)
	}
	for parts := namedChild.FindStringSubmatch(thread); parts != nil; parts = namedChild.FindStringSubmatch(thread) {
		thread = parts[1]
	}
	if parts := hashedChild.FindStringSubmatch(thread); parts != nil {
		return events.Key(parts[1])
	}
	return events.KeyOf(thread)
}
