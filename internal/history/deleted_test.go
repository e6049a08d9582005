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
		"Records": func(r *history.Reader) (last error) {
			for _, err := range r.Records(t.Context(), "t") {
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

// records is a log of one thread, as one server shows it.
type records struct {
	history.Source
	all []events.Event
}

func (r records) Head(context.Context, events.Key) (streams.Entry, error) {
	if len(r.all) == 0 {
		return streams.Entry{}, nil
	}
	return streams.Entry{Event: r.all[len(r.all)-1]}, nil
}

func (r records) Read(_ context.Context, _ events.Key, q streams.Query) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for _, event := range r.all {
			if event.Seq > q.AfterRecord && !yield(event, nil) {
				return
			}
		}
	}
}

func TestOnlyATombstoneMeansDeleted(t *testing.T) {
	const wanted = 5
	create := func(seq uint64) events.Event {
		return events.Event{Seq: seq, Data: []byte(`{"v":1,"type":"create","n":0,"thread":"t","step":-1,"status":"done"}`)}
	}
	tombstone := events.Event{Seq: 6, Data: []byte(`{"v":1,"type":"delete","n":2,"thread":"t","step":0,"status":"deleted"}`)}
	for _, c := range []struct {
		name string
		log  []events.Event
		want error
	}{
		{"the leader shows nothing yet", nil, history.ErrBehind},
		{"the leader shows an earlier record", []events.Event{create(1)}, history.ErrBehind},
		{"the record is lost", []events.Event{create(7)}, streams.ErrDamaged},
		{"the thread is deleted", []events.Event{tombstone}, history.ErrNoThread},
		{"its ID is used again", []events.Event{tombstone, create(7)}, history.ErrNoThread},
	} {
		reader, key := history.NewReader(records{all: c.log}), events.KeyOf("t")
		if err := reader.Outlived(t.Context(), key, wanted); !errors.Is(err, c.want) {
			t.Errorf("%s: Outlived gives %v, want %v", c.name, err, c.want)
		}
		if _, err := reader.EventAt(t.Context(), nil, &events.Header{Thread: "t"}, wanted); !errors.Is(err, c.want) {
			t.Errorf("%s: EventAt gives %v, want %v", c.name, err, c.want)
		}
		_, err := reader.RecordAt(t.Context(), key, wanted)
		if deleted := errors.Is(c.want, history.ErrNoThread); deleted && err != nil || !deleted && !errors.Is(err, c.want) {
			t.Errorf("%s: RecordAt gives %v", c.name, err)
		}
	}
}
