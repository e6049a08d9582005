package fold

import "github.com/foldgraph/foldgraph/events"

// Erase is [Thread.Delete] for a deletion that erases. Predecessor is the tombstone that the
// thread's log begins with, or nil. If the thread is deleted already, the new tombstone takes
// the place of that one, and names the same last head.
func (t *Thread) Erase(stamp Stamp, predecessor *events.Record) (*Proposal, error) {
	r := t.draft(stamp, events.TypeDelete)
	r.Reused = stamp.Reused
	if last := t.record; last != nil && !t.Exists() {
		r.Index, r.Parent, r.Owner, r.Graph, r.Step = last.Index, last.Parent, last.Owner, last.Graph, last.Step
		r.User, r.Time, predecessor = last.User, max(r.Time, last.Time), last
		r.Reused = last.Reused
	}
	r.Status, r.Positions, r.Erased = events.Deleted, t.control.Positions, true
	r.Residue = predecessor != nil && (!predecessor.Erased || predecessor.Residue)
	return t.propose(r, nil, nil)
}
