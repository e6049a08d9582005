// Package watch follows one thread live, from any process.
//
// A watcher has a fold of its own. It feeds it from the store's live subjects,
// reads the log whenever those leave a gap, and polls in case they fall silent.
// A run sends nothing for a watcher's sake but its chunks, and waits for none.
//
// Events come in this order: a checkpoint; for each of its tasks the start, the
// chunks and the end, with a subgraph's events in place of chunks; then the next
// checkpoint, or a stop. A watcher that falls behind loses chunks, says so, and
// reads the rest from the log.
package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// eventsAhead is how far a watcher works ahead of its reader.
const eventsAhead = 16

// ErrClosed is what a watcher returns after [Watcher.Close].
var ErrClosed = errors.New("the watcher is closed")

// Live is a store's live subjects, and its blobs. A [*streams.Store] is one.
type Live interface {
	history.Blobs
	Follow(
		key events.Key, onEvent func(events.Event), onChunk func(ticket string, data []byte),
	) (streams.Subscription, error)
}

// Options say where a watcher starts, and what it includes.
type Options struct {
	// After is nil to start from now, the zero Cursor to start from the thread's
	// first event, or else an earlier event's cursor. No checkpoint or stop of the
	// thread is then missed or repeated. The task and subgraph events of the
	// superstep that was open may be repeated.
	After *Cursor
	// Recent, if set, also gives the past chunks that it has heard Since some time.
	Recent *streams.RecentChunks
	Since  time.Time
	// Subgraphs includes the events of subgraphs, at any depth.
	Subgraphs bool
	// Admit, if set, sees the record that the watcher starts from, and each later one. Its error is final.
	Admit func(context.Context, *events.Header) error
}

// Origin is where the thread stood at the point that a watcher started from.
type Origin struct {
	Cursor     Cursor
	Status     events.Status    // empty if it did not exist
	Call       string           // its latest
	Checkpoint *fold.Checkpoint // its last, or nil
}

// Watcher follows one thread until it is closed. It is safe for concurrent use.
type Watcher struct {
	Origin Origin

	out    chan Event
	err    error // why out is closed
	cancel context.CancelFunc
}

// Open starts to follow a thread, which need not exist yet. Nothing that happens
// after it returns is missed. Tasks that are in flight get a [TaskStart] first.
// The context bounds only the opening.
func Open(ctx context.Context, live Live, reader *history.Reader, thread string, options Options) (*Watcher, error) {
	if err := events.CheckThreadID(thread); err != nil {
		return nil, refusal.WrongCall("%w", err)
	}
	out := make(chan Event, eventsAhead)
	f := newFamily(live, reader, options.Subgraphs, out)
	f.admit, f.recent, f.since = options.Admit, options.Recent, options.Since
	err := f.open(ctx, thread, options.After)
	if err == nil {
		err = f.root.checkAdmitted(ctx)
	}
	if err != nil {
		f.close()
		return nil, fmt.Errorf("watching the thread %q: %w", thread, err)
	}
	t := f.root.thread
	origin := Origin{Cursor: f.cursor, Status: t.Header().Status, Call: t.Call(), Checkpoint: t.Checkpoint()}
	w := &Watcher{out: out, Origin: origin}
	life, cancel := context.WithCancel(context.Background())
	w.cancel = cancel
	go func() {
		defer close(out)
		defer f.close()
		w.err = fmt.Errorf("watching the thread %q: %w", thread, f.run(life))
		if life.Err() != nil {
			w.err = ErrClosed
		}
	}()
	return w, nil
}

// Next waits for the next event. If ctx ends first, no event is lost, and Next
// may be called again. Any other error is final.
func (w *Watcher) Next(ctx context.Context) (Event, error) {
	select {
	case event, open := <-w.out:
		if !open {
			return Event{}, w.err
		}
		return event, nil
	case <-ctx.Done():
		return Event{}, ctx.Err()
	}
}

// Close stops the watcher, and waits for its goroutine.
func (w *Watcher) Close() {
	w.cancel()
	for open := true; open; {
		_, open = <-w.out
	}
}
