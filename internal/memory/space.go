package memory

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// space holds the items of one namespace in an index.
type space struct {
	namespace Namespace
	entries   []*entry
	position  map[string]int // by key
	expiry    events.Time    // no entry expires sooner; 0 if none does

	slab   slab
	wasted int // bytes of the slab whose entries have gone
}

func (s *space) put(r *record) {
	s.remove(r.Key)
	e := newEntry(s, r)
	s.position[e.key] = len(s.entries)
	s.entries = append(s.entries, e)
	s.noteExpiry(e)
}

// remove fills the gap with the last entry.
func (s *space) remove(key string) {
	i, ok := s.position[key]
	if !ok {
		return
	}
	s.wasted += cap(s.entries[i].vector.coarse)
	last := len(s.entries) - 1
	s.entries[i] = s.entries[last]
	s.position[s.entries[i].key] = i
	s.entries = slices.Delete(s.entries, last, last+1)
	delete(s.position, key)
	if s.wasted > s.slab.taken/4+len(s.entries) {
		s.repack()
	}
}

// repack frees the wasted bytes, and puts the rest back in the order of a scan.
func (s *space) repack() {
	s.slab, s.wasted = slab{}, 0
	for i, e := range s.entries {
		if e.hasVector() {
			s.entries[i] = e.movedTo(&s.slab)
		}
	}
}

func (s *space) noteExpiry(e *entry) {
	if e.expiresAt != 0 && (s.expiry == 0 || e.expiresAt < s.expiry) {
		s.expiry = e.expiresAt
	}
}

func (s *space) expire(now events.Time) {
	if s.expiry == 0 || now < s.expiry {
		return
	}
	s.expiry = 0
	for _, e := range slices.Backward(s.entries) {
		if e.expiresAt != 0 && e.expiresAt <= now {
			s.remove(e.key)
		} else {
			s.noteExpiry(e)
		}
	}
}
