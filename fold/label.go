package fold

import (
	"maps"

	"github.com/foldgraph/foldgraph/events"
)

// Label sets keys of the thread's metadata, and leaves its run as it is. It returns nil if none would change.
func (t *Thread) Label(stamp Stamp, metadata map[string]any) (*Proposal, error) {
	if err := checkArgument("metadata", overlay(t.control.Labels, metadata)); err != nil {
		return nil, err
	}
	r := t.draft(stamp, events.TypeLabel)
	r.Metadata = changedKeys(t.control.Labels, metadata)
	if r.Metadata == nil {
		return nil, nil
	}
	return t.propose(r, nil, nil)
}

// ChangesContext reports whether a resume with these keys would change the context of the current run.
func (t *Thread) ChangesContext(context map[string]any) bool {
	return changedKeys(t.control.Current.Context, context) != nil
}

// overlay returns old with the given keys set, and modifies neither.
func overlay(old, given map[string]any) map[string]any {
	if len(given) == 0 {
		return old
	}
	both := make(map[string]any, len(old)+len(given))
	maps.Copy(both, old)
	maps.Copy(both, given)
	return both
}

// changedKeys returns the part of given that old lacks, or nil.
func changedKeys(old, given map[string]any) map[string]any {
	changed := maps.Clone(given)
	maps.DeleteFunc(changed, func(key string, value any) bool {
		was, present := old[key]
		return present && events.Equal(was, value)
	})
	if len(changed) == 0 {
		return nil
	}
	return changed
}
