package fold

import "github.com/foldgraph/foldgraph/events"

// Since returns the fields that have another value than at an earlier checkpoint,
// which may be nil, and the sorted names of those that are gone.
func (c *Checkpoint) Since(earlier *Checkpoint) (changed map[string]any, removed []string) {
	if earlier == nil {
		return events.Values(c.state), nil
	}
	changed = map[string]any{}
	for at, name := range c.state.names {
		now, before := c.state.contents[at], earlier.state.content(name)
		if now != nil && now != before && (before == nil || !events.Equal(now.value(), before.value())) {
			changed[name] = now.value()
		}
	}
	for _, name := range earlier.state.Names() {
		if c.state.content(name) == nil {
			removed = append(removed, name)
		}
	}
	return changed, removed
}

// content is nil for a field that is absent, or not declared.
func (s *state) content(name string) content {
	if at, declared := s.index[name]; declared {
		return s.contents[at]
	}
	return nil
}
