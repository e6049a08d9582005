package memory

import (
	"sync/atomic"
	"unique"

	"github.com/foldgraph/foldgraph/events"
)

// entry is an item's last revision in an index: a record made small, with what
// a scan reads at its front. It never changes, but for its words, so searches
// use it without a lock.
type entry struct {
	model  unique.Handle[string]
	vector quantized

	space    *space
	key      string
	revision int64
	unranked bool
	writer   unique.Handle[Writer]
	content  []byte
	blob     *blob

	createdAt, updatedAt, expiresAt events.Time

	words *atomic.Pointer[bag] // counted by the first keyword search
}

func newEntry(s *space, r *record) *entry {
	return &entry{
		model: unique.Make(r.Model), vector: quantize(r.Vector, &s.slab),
		space: s, key: r.Key, revision: r.Revision, unranked: r.Unranked,
		writer: unique.Make(r.Writer), content: r.Content, blob: r.Blob,
		createdAt: r.CreatedAt, updatedAt: r.UpdatedAt, expiresAt: r.ExpiresAt,
		words: new(atomic.Pointer[bag]),
	}
}

// record returns what an [Item] is made of.
func (e *entry) record() *record {
	return &record{
		Model: e.model.Value(), Namespace: e.space.namespace, Key: e.key, Revision: e.revision,
		Writer: e.writer.Value(), Content: e.content, Blob: e.blob,
		CreatedAt: e.createdAt, UpdatedAt: e.updatedAt, ExpiresAt: e.expiresAt,
	}
}

// movedTo returns a copy that has its coarse bytes in another slab.
func (e *entry) movedTo(s *slab) *entry {
	moved := *e
	moved.vector.coarse = s.take(e.vector.length())
	copy(moved.vector.coarse, e.vector.coarse)
	return &moved
}

func (e *entry) hasVector() bool { return e.vector.length() > 0 }
