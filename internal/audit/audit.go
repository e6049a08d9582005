// Package audit holds the operations that read a log: listing, history, events,
// diff, blame, verify, try and export. Every front calls them, on a store or on
// an exported file. [Import] is the only one that writes.
//
// An iterator ends after an error, unless its comment says otherwise.
package audit

import (
	"context"
	"iter"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// Source is a log to read. A [*streams.Store] is one, and so is a [*File].
type Source interface {
	history.Source
	Heads(ctx context.Context) iter.Seq2[streams.Entry, error]
	Tail(ctx context.Context, query streams.TailQuery) iter.Seq2[streams.Entry, error]
}

// Log reads one source. It is safe for concurrent use, and caches definitions.
type Log struct {
	source Source
	reader *history.Reader
	pages  *lru.Cache[pageEnd, *eventReader] // see [Log.EventPage]
}

// New returns a reader of source.
func New(source Source) *Log {
	pages, _ := lru.New[pageEnd, *eventReader](keptPages) // only a size below 1 fails
	return &Log{source: source, reader: history.NewReader(source), pages: pages}
}

// Reader folds the source's threads.
func (l *Log) Reader() *history.Reader { return l.reader }

func now() events.Time { return events.TimeOf(time.Now()) }

// entries yields a thread's events as [Source.Tail] would.
func (l *Log) entries(ctx context.Context, key events.Key, query streams.Query) iter.Seq2[streams.Entry, error] {
	return entriesOf(key, l.source.Read(ctx, key, query))
}

func entriesOf(key events.Key, stored iter.Seq2[events.Event, error]) iter.Seq2[streams.Entry, error] {
	return func(yield func(streams.Entry, error) bool) {
		for event, err := range stored {
			if !yield(streams.Entry{Event: event, Key: key}, err) {
				return
			}
		}
	}
}

// sequence makes an iterator of a function that emits values and may fail.
// Emit reports whether to go on.
func sequence[T any](produce func(emit func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		wanted := true
		err := produce(func(v T) bool {
			wanted = wanted && yield(v, nil)
			return wanted
		})
		if err != nil && wanted {
			var none T
			yield(none, err)
		}
	}
}
