package fold

import (
	"regexp"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// Subgraph is a task that runs a subgraph.
type Subgraph struct{ Node, Task string }

// Thread returns the ID of the child thread that does the task for owner. A
// fork has copies of its children under its own ID.
func (s Subgraph) Thread(owner string) string {
	if id := owner + "/" + s.Node + ":" + s.Task; len(id) <= events.MaxThreadIDBytes {
		return id
	}
	return shortHash(owner) + "/" + s.Task
}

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
