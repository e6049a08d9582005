package views

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	followPoll = 50 * time.Millisecond
	// keptPages is how many readers may page at once and still go on where they stopped.
	keptPages = 32
)

// EventQuery picks events.
type EventQuery struct {
	Thread string // or empty, for those of all threads
	// Follow waits for more until the context ends, which is then the last error.
	// A write that comes meanwhile is judged by what is known at that moment.
	Follow bool
}

// Events yields events in the order of the log. Of a deleted thread it yields only the tombstone.
func (l *Log) Events(ctx context.Context, query EventQuery) iter.Seq2[*Event, error] {
	read := func(follow bool) iter.Seq2[streams.Entry, error] {
		if query.Thread == "" {
			return l.source.Tail(ctx, streams.TailQuery{Follow: follow})
		}
		return l.tailOf(ctx, events.KeyOf(query.Thread), 0, follow)
	}
	return sequence(func(emit func(*Event) bool) error {
		lister := l.newEventLister(query.Thread)
		if err := lister.readAhead(read(false)); err != nil {
			return err
		}
		if query.Thread != "" && len(lister.ahead) == 0 && !query.Follow {
			return history.NoThread(query.Thread, nil)
		}
		for entry, err := range read(query.Follow) {
			if err != nil && !errors.Is(err, streams.ErrDamaged) {
				return err
			}
			event := lister.describe(entry, err)
			if event != nil && !emit(l.checkReference(ctx, event)) {
				break
			}
		}
		return nil
	})
}

// pageEnd is the last event of a page.
type pageEnd struct {
	thread string
	seq    uint64
}

// EventPage is some of a thread's events.
type EventPage struct {
	Events []*Event
	More   bool
}

// EventPage returns up to limit of the events of a thread that follow the sequence
// after. It ends early past [events.MaxValueBytes]. A page that follows one of this
// Log's costs only its own events.
func (l *Log) EventPage(ctx context.Context, thread string, after uint64, limit int) (page EventPage, _ error) {
	lister, key := l.listerAt(pageEnd{thread, after}), events.KeyOf(thread)
	unread := l.tailOf(ctx, key, lister.trackerOf(lister.ahead, key).last, false)
	if err := lister.readAhead(unread); err != nil {
		return EventPage{}, err
	}
	bytes := 0
	for entry, err := range l.tailOf(ctx, key, lister.trackerOf(lister.current, key).last, false) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return EventPage{}, err
		}
		if len(page.Events) == limit || bytes > events.MaxValueBytes {
			l.pages.Add(pageEnd{thread, page.Events[len(page.Events)-1].Seq}, lister)
			page.More = true
			break
		}
		event := lister.describe(entry, err)
		if event != nil && event.Seq > after {
			page.Events = append(page.Events, l.checkReference(ctx, event))
			bytes += len(event.Data)
		}
	}
	return page, nil
}

// listerAt takes the lister that an earlier page has left there, or makes a new one.
func (l *Log) listerAt(end pageEnd) *eventLister {
	lister, kept := l.pages.Get(end)
	if kept && l.pages.Remove(end) { // of two readers, only one removes it
		return lister
	}
	return l.newEventLister(end.thread)
}

// checkReference looks at the blob of a pending write, as a fold service would.
// A file has no blobs to look at.
func (l *Log) checkReference(ctx context.Context, e *Event) *Event {
	blobs, hasBlobs := l.source.(history.Blobs)
	if !hasBlobs || !e.Pending || e.Output.UpdateRef == "" {
		return e
	}
	if _, err := history.FetchUpdate(ctx, blobs, e.Output.UpdateRef); errors.Is(err, fold.ErrWrongCall) {
		e.WriteStatus = statuses[fold.Unreadable]
	}
	return e
}

// tailOf is [Source.Tail] for one thread, after a sequence.
func (l *Log) tailOf(ctx context.Context, key events.Key, start uint64, follow bool) iter.Seq2[streams.Entry, error] {
	return func(yield func(streams.Entry, error) bool) {
		for after := start; ; {
			damaged := false // a read ends at such an event, and the next goes on behind it
			for event, err := range l.source.Read(ctx, key, streams.Query{AfterRecord: after, AfterWrite: after}) {
				damaged = errors.Is(err, streams.ErrDamaged) && event.Seq > after
				if !yield(streams.Entry{Event: event, Key: key}, err) || err != nil && !damaged {
					return
				}
				after = event.Seq
			}
			if damaged {
				continue
			}
			if !follow {
				return
			}
			if !clock.Sleep(ctx, followPoll) {
				yield(streams.Entry{}, ctx.Err())
				return
			}
		}
	}
}

// eventLister reads the events twice, since later records decide a write's status.
type eventLister struct {
	thread      string // or empty, for all
	definitions fold.Definitions
	ahead       map[events.Key]*writeTracker // at the end of the first reading
	current     map[events.Key]*writeTracker // at the event that the second has reached
}

func (l *Log) newEventLister(thread string) *eventLister {
	return &eventLister{
		thread: thread, definitions: l.reader.Definition,
		ahead: map[events.Key]*writeTracker{}, current: map[events.Key]*writeTracker{},
	}
}

func (l *eventLister) trackerOf(among map[events.Key]*writeTracker, key events.Key) *writeTracker {
	if among[key] == nil {
		among[key] = &writeTracker{outline: fold.NewOutline(l.definitions)}
	}
	return among[key]
}

// readAhead is the first reading.
func (l *eventLister) readAhead(entries iter.Seq2[streams.Entry, error]) error {
	for e, err := range history.DecodeAhead(entries) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return err
		}
		l.trackerOf(l.ahead, e.Key).take(e)
	}
	return nil
}

// describe takes the next event of the second reading. It returns nil for one that is not to be shown.
func (l *eventLister) describe(entry streams.Entry, damage error) *Event {
	e := &Event{Decoded: history.Decode(entry, damage)}
	current, final := l.trackerOf(l.current, e.Key), l.ahead[e.Key]
	e.Node = current.take(&e.Decoded)
	if final == nil || e.Seq > final.last {
		final = current
	}
	deleted := e.Seq < final.tombstone || e.Write && current.tombstone != 0 && !current.outline.Exists()
	ofUnfinishedCopy := final != current && final.staged != 0 && e.Seq >= final.staged
	if deleted || ofUnfinishedCopy {
		return nil
	}
	e.Thread, e.WriteStatus = cmp.Or(l.thread, final.thread), final.uncounted[e.Seq]
	if e.Err != nil {
		e.WriteStatus = malformed(e.Err)
	}
	if !current.uncounted[e.Seq].Pending {
		delete(current.uncounted, e.Seq) // so that a follower does not grow
	}
	return e
}
