package foldgraph

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
)

type reducer struct {
	of     *govalue.Plan
	reduce func(old any, writes []any) (any, error)
}

// Reducer adds a function that folds a write into a field tagged
// `fold:"func=name"`. It must be pure, and may change and return old. A field
// with no default takes its first write as it is.
//
// The log records what the function changed, so any reader can show every state
// without it.
func Reducer[S, T any](b *Builder[S], name string, reduce func(old, next T) T) {
	switch {
	case reduce == nil:
		b.draft.fault("reducer %q: its function is nil", name)
	case b.draft.reducers[name] != nil:
		b.draft.fault("reducer %q: another has this name", name)
	}
	b.draft.reducers[name] = &reducer{planOf[T](), func(old any, writes []any) (result any, err error) {
		defer contain(&err)
		value, err := govalue.Decode[T](old)
		if err != nil {
			return nil, badValue("the old value", err)
		}
		for _, write := range writes {
			next, err := govalue.Decode[T](write)
			if err != nil {
				return nil, badValue("the write", err)
			}
			value = reduce(value, next)
		}
		result, err = govalue.Encode(value)
		if err == nil {
			err = events.CheckValue(result)
		}
		if err != nil {
			return nil, badValue("its result", err)
		}
		return result, nil
	}}
}

type router struct {
	in    *govalue.Plan
	route func(events.State) (events.Targets, error)
}

// Route adds a router: after each task of the node from, route says what runs
// next. The nodes to are all that it may name, with [End] if it names that.
//
// The router must be pure. It is given the fields that In has, as they were at
// the start of the superstep with that task's own writes applied. In may be the
// state, but a small struct costs less.
func Route[S, In any](b *Builder[S], from Target, route func(In) Next, to ...Target) {
	if route == nil {
		b.draft.fault("edge %d: its router is nil", len(b.draft.edges)+1)
	}
	b.draft.edge(edge{router: &router{planOf[In](), func(state events.State) (_ events.Targets, err error) {
		defer contain(&err)
		in, err := govalue.DecodeState[In](state)
		if err != nil {
			return nil, badValue("the state", err)
		}
		return route(in).encode()
	}}}, Next{from}, to)
}
