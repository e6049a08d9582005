package audit

import (
	"context"
	"encoding/base64"
	"errors"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

const followPoll = 50 * time.Millisecond

// Event is a stored event, and what the log makes of it.
type Event struct {
	streams.Entry
	Thread string // empty if no record says whose the key is
	Digest events.Digest

	Record *events.Record // if it is a record that can be read
	Output *events.Write  // if it is a write that is not malformed
	Node   string         // of a write whose ticket was open
	Fate
}

// Type is "write", the type of a record, or "unreadable".
func (e *Event) Type() string {
	switch {
	case e.Write:
		return events.TypeWrite
	case e.Record != nil:
		return string(e.Record.Type)
	}
	return "unreadable"
}

// Object returns the event's own keys, with the log's in place of any that a
// worker may have claimed. Bytes that are no JSON object are "text" or "base64".
func (e *Event) Object() map[string]any {
	var object map[string]any
	switch {
	case events.Unmarshal(e.Data, &object) == nil && object != nil && (e.Record != nil || events.CheckValue(object) == nil || e.Output != nil):
	case utf8.Valid(e.Data):
		object = map[string]any{"text": string(e.Data)}
	default:
		object = map[string]any{"base64": base64.StdEncoding.EncodeToString(e.Data)}
	}
	object["type"], object["seq"], object["digest"] = e.Type(), int64(e.Seq), string(e.Digest)
	if e.Record != nil && e.Record.Thread != e.Thread {
		object["thread"], object["copied_from"] = e.Thread, e.Record.Thread
	}
	if e.Imported != "" {
		object["imported"], _ = events.ParseValue([]byte(e.Imported)) // null if it was damaged
	}
	if e.Record != nil {
		return object
	}
	for _, key := range []string{"thread", "key", "imported", "ignored", "why", "pending"} {
		delete(object, key)
	}
	object["time"] = e.Time.String()
	if e.Thread != "" {
		object["thread"] = e.Thread
	} else {
		object["key"] = string(e.Key)
	}
	if e.Node != "" {
		object["node"] = e.Node
	}
	if e.Pending {
		object["pending"] = true
	}
	if e.Ignored != "" {
		object["ignored"], object["why"] = string(e.Ignored), strings.ToValidUTF8(e.Why, "\uFFFD")
	}
	return object
}

// MarshalJSON writes [Event.Object].
func (e *Event) MarshalJSON() ([]byte, error) { return events.AppendValue(nil, e.Object()) }

// EventQuery picks events.
type EventQuery struct {
	Thread string // or empty, for those of all threads
	// Follow waits for more until the context ends, which is then the last error.
	// A write that comes meanwhile is judged by what is known at that moment.
	Follow bool
}

// Events yields events in the order of the log. Of a deleted thread it yields
// only the tombstone. It reads twice, since later records decide a write's fate.
func (l *Log) Events(ctx context.Context, query EventQuery) iter.Seq2[*Event, error] {
	return sequence(func(emit func(*Event) bool) error {
		read := func(follow bool) iter.Seq2[streams.Entry, error] {
			return l.source.Tail(ctx, streams.TailQuery{Follow: follow})
		}
		if query.Thread != "" {
			if err := events.CheckThreadID(query.Thread); err != nil {
				return refusal.WrongCall("%w", err)
			}
			read = func(follow bool) iter.Seq2[streams.Entry, error] {
				return l.tailOf(ctx, events.KeyOf(query.Thread), 0, follow)
			}
		}
		c := l.newEventReader(query.Thread)
		if err := c.readAhead(read(false)); err != nil {
			return err
		}
		if query.Thread != "" && len(c.final) == 0 && !query.Follow {
			return history.NoThread(query.Thread, nil)
		}
		for entry, err := range read(query.Follow) {
			if err != nil && !errors.Is(err, streams.ErrDamaged) {
				return err
			}
			if event := c.next(entry, err); event != nil && !emit(l.checkReference(ctx, event)) {
				break
			}
		}
		return nil
	})
}

// checkReference looks at the blob of a pending write, as a fold service would.
// A file has no blobs to look at.
func (l *Log) checkReference(ctx context.Context, e *Event) *Event {
	blobs, hasBlobs := l.source.(history.Blobs)
	if !hasBlobs || !e.Pending || e.Output.UpdateRef == "" {
		return e
	}
	if _, err := history.FetchUpdate(ctx, blobs, e.Output.UpdateRef); errors.Is(err, fold.ErrWrongCall) {
		e.Fate = ignored(UnreadableRef)
	}
	return e
}

// tailOf is [Source.Tail] for one thread, after a sequence.
func (l *Log) tailOf(ctx context.Context, key events.Key, start uint64, follow bool) iter.Seq2[streams.Entry, error] {
	return func(yield func(streams.Entry, error) bool) {
		for after := start; ; {
			damaged := false // a read ends at such an event, and the next goes on behind it
			for entry, err := range l.entries(ctx, key, streams.Query{AfterRecord: after, AfterWrite: after}) {
				damaged = errors.Is(err, streams.ErrDamaged) && entry.Seq > after
				if !yield(entry, err) || err != nil && !damaged {
					return
				}
				after = entry.Seq
			}
			if damaged {
				continue
			}
			if !follow {
				return
			}
			select {
			case <-time.After(followPoll):
			case <-ctx.Done():
				yield(streams.Entry{}, ctx.Err())
				return
			}
		}
	}
}

type writeTrackers map[events.Key]*writeTracker

// eventReader has each thread's tracker as at the end of the first reading, and as at
// the event that the second has reached.
type eventReader struct {
	thread         string
	definitions    fold.Definitions
	final, current writeTrackers
}

func (l *Log) newEventReader(thread string) *eventReader {
	return &eventReader{thread: thread, definitions: l.reader.Definition, final: writeTrackers{}, current: writeTrackers{}}
}

func (c *eventReader) trackerOf(among writeTrackers, key events.Key) *writeTracker {
	if among[key] == nil {
		among[key] = &writeTracker{Outline: fold.NewOutline(c.definitions)}
	}
	return among[key]
}

// readAhead is the first reading.
func (c *eventReader) readAhead(entries iter.Seq2[streams.Entry, error]) error {
	for e, err := range decodeAhead(entries) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return err
		}
		c.trackerOf(c.final, e.Key).take(e)
	}
	return nil
}

// next returns nil for an event that is not to be shown.
func (c *eventReader) next(entry streams.Entry, damage error) *Event {
	e := new(newDecoded(entry, damage))
	e.decode()
	if damage != nil {
		e.Err = damage
	}
	current := c.trackerOf(c.current, e.Key)
	event := &Event{Entry: entry, Digest: e.Digest, Record: e.Record, Output: e.Output, Node: current.take(e)}
	final := c.final[e.Key]
	if final == nil || e.Seq > final.last {
		final = current
	}
	late := e.Write && current.tombstone != 0 && !current.Exists()
	abandoned := final != current && final.staged != 0 && e.Seq >= final.staged
	if e.Seq < final.tombstone || late || abandoned {
		return nil
	}
	event.Thread, event.Fate = final.thread, final.uncounted[e.Seq]
	if c.thread != "" {
		event.Thread = c.thread
	}
	if !e.Write && e.Record == nil {
		event.Fate = Fate{Ignored: Malformed, Why: e.Err.Error()}
	}
	if !current.uncounted[e.Seq].Pending {
		delete(current.uncounted, e.Seq) // so that a follower does not grow
	}
	return event
}
