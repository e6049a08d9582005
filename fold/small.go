package fold

// UpTo returns the fields that take at most so many bytes as JSON, not counting escapes,
// and the names of the others. It does not read those.
func (c *Checkpoint) UpTo(bytes int) (small map[string]any, large []string) {
	small = make(map[string]any, len(c.state.names))
	for at, name := range c.state.names {
		switch held := c.state.contents[at]; {
		case held == nil:
		case held.size().JSON <= bytes:
			small[name] = held.value()
		default:
			large = append(large, name)
		}
	}
	return small, large
}
