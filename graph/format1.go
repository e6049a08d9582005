package graph

// Scripts under format 1 printed floats in Starlark's way, and rounded long
// decimals. The fold replays a barrier of that format with these copies.

// InFormat1 returns the field with its script reducer, if any, as format 1 ran it.
func (f *Field) InFormat1() *Field {
	if f.script == nil {
		return f
	}
	old := *f
	old.Reduce = f.script.code().InFormat1().Reduce
	return &old
}

// InFormat1 returns the edge with its script router, if any, as format 1 ran it.
func (e *Edge) InFormat1() *Edge {
	if e.script == nil {
		return e
	}
	old := *e
	old.Route = e.script.code().InFormat1().Route
	return &old
}

// InFormat1 returns the handler with its when script, if any, as format 1 ran it.
func (h *Handler) InFormat1() *Handler {
	if h == nil || h.script == nil {
		return h
	}
	old := *h
	old.When = h.script.code().InFormat1().Test
	return &old
}
