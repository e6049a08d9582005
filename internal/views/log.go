// Package views answers questions about a log, in a store or in an exported file:
// which threads it has, their steps, what changed and why, and their raw events.
// Each answer is made from the effects that the fold reports, and nothing here writes.
//
// An iterator ends after an error, unless its comment says otherwise.
package views

import (
	"context"
	"iter"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// Source is a log to read. A [*streams.Store] is one, and so is an exported file.
type Source interface {
	history.Source
	FirstRecord(ctx context.Context, key events.Key) (events.Event, error)
	Heads(ctx context.Context) iter.Seq2[streams.Entry, error]
	Tail(ctx context.Context, query streams.TailQuery) iter.Seq2[streams.Entry, error]
}

// Log reads one source. It is safe for concurrent use, and caches definitions.
type Log struct {
	source Source
	reader *history.Reader
	pages  *lru.Cache[pageEnd, *eventLister] // see [Log.EventPage]
	cache  *cache
}

// New returns a reader of source.
func New(source Source) *Log {
	pages, _ := lru.New[pageEnd, *eventLister](keptPages) // only a size below 1 fails
	return &Log{source: source, reader: history.NewReader(source), pages: pages, cache: newCache()}
}

// Source is what the log reads.
func (l *Log) Source() Source { return l.source }

// Reader folds the source's threads.
func (l *Log) Reader() *history.Reader { return l.reader }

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
