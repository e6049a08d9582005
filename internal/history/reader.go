// Package history reads threads out of a log and folds them. The fold service
// and every reading command load a thread this way, from a store or a file.
//
// [Reader.Load] and [Reader.At] give a thread as it is or was, from a snapshot if
// there is one. [Reader.Records], [Reader.Follow] and [Reader.EventAt] give what
// its events meant, and [Thread.StepLive] does so for one that came live.
package history

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/streams"
)

const cachedDefinitions = 256

// ErrNoThread means that a thread has never existed, or has been deleted.
var ErrNoThread = errors.New("unknown thread")

// Source is a log to read. A [*streams.Store] is one.
type Source interface {
	Head(ctx context.Context, key events.Key) (streams.Entry, error)
	Read(ctx context.Context, key events.Key, query streams.Query) iter.Seq2[events.Event, error]
	Snapshot(ctx context.Context, key events.Key) ([]byte, error)
	Definition(ctx context.Context, version string) ([]byte, error)
}

// Reader folds the threads of one source. It is safe for concurrent use.
type Reader struct {
	// Ignored, if set before use, hears of each write after a thread's head that
	// does not count. It may hear of one more than once.
	Ignored func(key events.Key, write events.Event, verdict fold.Verdict)

	source Source
	known  *lru.Cache[string, *graph.Graph]
	bound  sync.Map // version to *graph.Graph, for those that hold Go code
	owners *owners
}

// NewReader returns a reader of source.
func NewReader(source Source) *Reader {
	known, _ := lru.New[string, *graph.Graph](cachedDefinitions) // only a size below 1 fails
	return &Reader{source: source, known: known, owners: newOwners()}
}

// Source is the log that r reads.
func (r *Reader) Source() Source { return r.source }

// Know makes g the definition of its version, whether or not it is stored yet.
func (r *Reader) Know(g *graph.Graph) { r.known.Add(g.Version, g) }

// Bind is [Reader.Know] for a graph with Go code, which could not be read back.
func (r *Reader) Bind(g *graph.Graph) { r.bound.Store(g.Version, g) }

// Bound returns the graph that was bound for a version, or nil.
func (r *Reader) Bound(version string) *graph.Graph {
	found, _ := r.bound.Load(version)
	g, _ := found.(*graph.Graph)
	return g
}

// Definition returns the definition with a given hash. It takes no context,
// since the fold calls it; the source bounds its own waits.
func (r *Reader) Definition(version string) (*graph.Graph, error) {
	if g := r.Bound(version); g != nil {
		return g, nil
	}
	if g, found := r.known.Get(version); found {
		return g, nil
	}
	data, err := r.source.Definition(context.Background(), version)
	if err != nil {
		return nil, fmt.Errorf("reading the definition %s: %w", version, err)
	}
	g, err := graph.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("the stored definition %s: %w", version, err)
	}
	if g.Version != version {
		return nil, fmt.Errorf("the stored definition %s has the hash %s: it was edited or damaged", version, g.Version)
	}
	r.Know(g)
	return g, nil
}

// NoThread returns an error that matches [ErrNoThread], and tells of a
// tombstone if last is one.
func NoThread(id string, last *events.Record) error {
	if last != nil && last.IsTombstone() {
		return fmt.Errorf("%w %q: %q deleted it at %v", ErrNoThread, id, last.Actor, last.Time)
	}
	return fmt.Errorf("%w %q; replay threads lists them", ErrNoThread, id)
}
