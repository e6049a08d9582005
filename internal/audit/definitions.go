package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// loan is the definitions that an import has stored before it is known to succeed.
type loan struct {
	*service.Stack
	layout  layout.Layout
	reached map[string]uint64 // how far each event stream is known not to name them
}

// withDefinitions stores definitions, by version, and calls use. If that fails, it takes
// back those that it has added and that no record or deployment has named meanwhile.
func withDefinitions(ctx context.Context, stack *service.Stack, definitions map[string][]byte, use func() error) error {
	l, err := newLoan(ctx, stack)
	if err != nil {
		return err
	}
	added, err := l.add(ctx, definitions)
	if err == nil {
		err = use()
	}
	if err == nil { // another import may have taken one back
		if _, err = l.add(context.WithoutCancel(ctx), definitions); err != nil {
			return fmt.Errorf("the events are stored, but a definition may not be; run replay verify: %w", err)
		}
		return nil
	}
	if left := l.takeBack(context.WithoutCancel(ctx), added); left != nil {
		return errors.Join(err, fmt.Errorf("a graph's definition may remain: %w", left))
	}
	return err
}

func newLoan(ctx context.Context, stack *service.Stack) (*loan, error) {
	found, err := layout.Load(ctx, stack.StoreLog.Link, stack.StoreLog.Names)
	if err != nil {
		return nil, err
	}
	l := &loan{Stack: stack, layout: found, reached: map[string]uint64{}}
	for _, stream := range found.EventStreams() {
		state, err := stack.StoreLog.Link.State(ctx, stream)
		if err != nil {
			return nil, err
		}
		l.reached[stream] = state.LastSeq
	}
	return l, nil
}

// add returns those that the store lacked, even if it fails.
func (l *loan) add(ctx context.Context, definitions map[string][]byte) (map[string][]byte, error) {
	added := map[string][]byte{}
	for version, data := range definitions {
		_, err := l.Store.Definition(ctx, version)
		if errors.Is(err, streams.ErrNotFound) {
			added[version], err = data, l.Store.PutDefinition(ctx, version, data)
		}
		if err != nil {
			return added, err
		}
	}
	return added, nil
}

// takeBack looks for users again after the removal. One who comes later finds the
// definition gone, since each stores it again after first naming it.
func (l *loan) takeBack(ctx context.Context, added map[string][]byte) error {
	if len(added) == 0 {
		return nil
	}
	if _, err := l.takeNamed(ctx, added); err != nil {
		return err
	}
	removed := maps.Clone(added)
	var err error
	for version := range removed {
		err = errors.Join(err, l.StoreLog.Link.Purge(ctx, l.layout.DataStream(), l.layout.Definition(layout.Token(version)), link.Everything))
	}
	needed, unsure := l.takeNamed(ctx, added)
	if unsure != nil {
		needed = removed
	}
	_, lost := l.add(ctx, needed)
	return errors.Join(err, unsure, lost)
}

// takeNamed moves out of definitions those that a deployment names, or a new record.
func (l *loan) takeNamed(ctx context.Context, definitions map[string][]byte) (map[string][]byte, error) {
	named := map[string][]byte{}
	note := func(data []byte) {
		for version, definition := range definitions {
			if bytes.Contains(data, []byte(version)) {
				named[version] = definition
				delete(definitions, version)
			}
		}
	}
	for stream, after := range l.reached {
		for m, err := range l.StoreLog.Link.Messages(ctx, stream, l.layout.BarriersIn("*"), after) {
			if key := l.layout.ThreadOf(m.Subject); key != "" && layout.IsPointer(m.Header) {
				m.Data, err = l.Reader().RecordAt(ctx, key, m.Seq)
			}
			if err != nil {
				return nil, err
			}
			note(m.Data)
			l.reached[stream] = m.Seq
		}
	}
	for m, err := range l.StoreLog.Link.Messages(ctx, l.layout.DataStream(), l.layout.Deployment("*"), 0) {
		if err != nil {
			return nil, err
		}
		note(m.Data)
	}
	return named, nil
}
