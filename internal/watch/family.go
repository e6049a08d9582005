package watch

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// The log is polled less often while nothing happens.
const (
	minPoll = time.Second
	maxPoll = 4 * time.Second
	// polledSubgraphs is how many subgraphs, picked at random, one poll reads.
	polledSubgraphs = 16
)

// family follows a thread and its open subgraphs, all on one goroutine.
type family struct {
	admit     func(context.Context, *events.Header) error // may be nil
	live      Live
	reader    *history.Reader
	subgraphs bool
	recent    *streams.RecentChunks // may be nil
	since     time.Time
	inbox     *inbox
	out       chan<- Event

	ctx     context.Context
	root    *follower
	members map[*follower]bool
	timed   map[*follower]events.Time // those with a task that starts later
	running map[string]*attempt       // by ticket
	relays  map[events.Key]*relay
	past    map[string][][]byte // the chunks from before it began, by ticket
	cursor  Cursor
	busy    bool // it has emitted something since the last poll

	pendingStop *Event // a stop that it starts just before
}

// relay listens for the chunks that are sent under another thread's key.
type relay struct {
	streams.Subscription
	users int
}

func newFamily(live Live, reader *history.Reader, subgraphs bool, out chan<- Event) *family {
	return &family{
		live: live, reader: reader, subgraphs: subgraphs, inbox: newInbox(), out: out,
		members: map[*follower]bool{}, timed: map[*follower]events.Time{},
		running: map[string]*attempt{}, relays: map[events.Key]*relay{}, past: map[string][][]byte{},
	}
}

func (f *family) open(ctx context.Context, id string, after *Cursor) (err error) {
	f.ctx = ctx
	f.root, err = f.follow(id, nil)
	if err != nil {
		return err
	}
	if after == nil {
		err = f.root.load()
		f.cursor = CursorOf(f.root.thread)
		return err
	}
	err = f.root.seek(*after)
	f.cursor = *after
	return err
}

// followChunks listens for the chunks that are sent under a key.
func (f *family) followChunks(key events.Key) (streams.Subscription, error) {
	if f.recent == nil {
		return f.live.Follow(key, nil, f.inbox.putChunk)
	}
	past, subscription := f.recent.Follow(key, f.since, f.inbox.putChunk)
	maps.Copy(f.past, past)
	return subscription, nil
}

func (f *family) close() {
	if f.root != nil {
		f.root.close()
	}
}

// run emits events until ctx ends, or the log cannot be read.
func (f *family) run(ctx context.Context) error {
	f.ctx = ctx
	if f.pendingStop != nil {
		f.cursor.stopping = false
		f.emit(f.root, *f.pendingStop)
	}
	err := f.root.startTasks()
	pollAt, interval := time.Now(), minPoll
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil && (err == nil || errors.Is(err, streams.ErrUnavailable)) { // a closed store stays closed
		timer.Reset(time.Until(f.wakeAt(pollAt)))
		select {
		case <-f.inbox.ready:
		case <-timer.C:
		case <-ctx.Done():
		}
		err = f.turn()
		if err != nil || time.Now().Before(pollAt) && !f.inbox.crowded() {
			continue
		}
		err = f.poll()
		interval = min(2*interval, maxPoll)
		if f.busy {
			interval = minPoll
		}
		pollAt, f.busy = time.Now().Add(interval), false
	}
	return errors.Join(err, ctx.Err())
}

func (f *family) wakeAt(at time.Time) time.Time {
	for _, due := range f.timed {
		if due.Std().Before(at) {
			at = due.Std()
		}
	}
	return at
}

// turn takes what has been heard, and what has become due.
func (f *family) turn() error {
	for _, h := range f.inbox.takeEvents() {
		if f.members[h.by] {
			if err := h.by.onLive(h.event); err != nil {
				return err
			}
		}
	}
	for member, due := range f.timed {
		if due <= now() {
			if err := member.startTasks(); err != nil {
				return err
			}
		}
	}
	for _, ticket := range f.inbox.takeFresh() {
		if a := f.running[ticket]; a != nil {
			f.emitChunks(a)
		}
	}
	return nil
}

func (f *family) poll() error {
	f.inbox.beginRound()
	if err := f.root.catchUp(); err != nil {
		return err
	}
	left := polledSubgraphs
	for member := range f.members {
		if member == f.root || member.paused {
			continue
		}
		left--
		if left < 0 {
			break
		}
		if err := member.catchUp(); err != nil {
			return err
		}
	}
	f.inbox.endRound(func(ticket string) bool { return f.running[ticket] != nil })
	_, dropped := f.inbox.takeChunks("")
	f.emitDropped(dropped)
	return nil
}

// emit waits until the reader takes the event.
func (f *family) emit(by *follower, event Event) {
	if f.ctx.Err() != nil {
		return
	}
	event.Cursor, event.Thread, event.Path, f.busy = f.cursor, by.id, by.path, true
	if event.Call == "" {
		event.Call = by.thread.Call()
	}
	select {
	case f.out <- event:
	case <-f.ctx.Done():
	}
}

func (f *family) emitChunks(a *attempt) {
	for _, data := range f.past[a.ticket] {
		f.emit(a.of, Event{Kind: Chunk, Task: a.Task, Value: chunkValue(data), Past: true})
	}
	delete(f.past, a.ticket)
	chunks, dropped := f.inbox.takeChunks(a.ticket)
	for _, data := range chunks {
		f.emit(a.of, Event{Kind: Chunk, Task: a.Task, Value: chunkValue(data)})
	}
	f.emitDropped(dropped)
}

func (f *family) emitDropped(count int) {
	if count > 0 {
		f.emit(f.root, Event{Kind: Dropped, Count: count})
	}
}

// chunkValue reads a chunk as JSON, or else as text.
func chunkValue(data []byte) any {
	if value, err := events.ParseValue(data); err == nil {
		return value
	}
	return strings.ToValidUTF8(string(data), "\uFFFD")
}

func now() events.Time { return events.TimeOf(time.Now()) }
