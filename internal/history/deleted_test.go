package history_test

import (
	"context"
	"errors"
	"iter"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// overtaken is a log whose first read finds a gap. If it has a tombstone, that is its head from then on.
type overtaken struct {
	history.Source
	head, tombstone events.Event
}

func (o *overtaken) Head(context.Context, events.Key) (streams.Entry, error) {
	return streams.Entry{Event: o.head}, nil
}

func (o *overtaken) Read(context.Context, events.Key, streams.Query) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		left := o.head
		if o.tombstone.Seq != 0 {
			o.head = o.tombstone
		}
		yield(left, nil)
	}
}

func TestAReadThatADeletionOvertakesIsNotDamage(t *testing.T) {
	head := events.Event{Seq: 2, Data: []byte(`{"v":1,"type":"claim","n":1,"thread":"t","step":0,"status":"running"}`)}
	tombstone := events.Event{Seq: 3, Data: []byte(`{"v":1,"type":"delete","n":2,"thread":"t","step":0,"status":"deleted"}`)}
	for name, read := range map[string]func(*history.Reader) error{
		"Open": func(r *history.Reader) error { _, err := r.Open(t.Context(), "t"); return err },
		"At":   func(r *history.Reader) error { _, err := r.At(t.Context(), "t", 0); return err },
		"Walk": func(r *history.Reader) (last error) {
			for _, err := range r.Walk(t.Context(), "t") {
				last = err
			}
			return last
		},
	} {
		if err := read(history.NewReader(&overtaken{head: head, tombstone: tombstone})); !errors.Is(err, history.ErrNoThread) {
			t.Errorf("%s of a thread that is being deleted: %v", name, err)
		}
		if err := read(history.NewReader(&overtaken{head: head})); !errors.As(err, new(*fold.Fault)) {
			t.Errorf("%s of a damaged thread: %v", name, err)
		}
	}
}
