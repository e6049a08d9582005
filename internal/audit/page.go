package audit

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// keptPages is how many readers may page at once and still go on where they stopped.
const keptPages = 32

// pageEnd is the last event of a page.
type pageEnd struct {
	thread string
	seq    uint64
}

// EventPage returns up to limit of the events of a thread that follow the sequence
// after, and whether there are more. It ends early past [events.MaxValueBytes].
// A page that follows one of this Log's costs only its own events.
func (l *Log) EventPage(ctx context.Context, thread string, after uint64, limit int) (page []*Event, more bool, _ error) {
	c, key := l.eventReaderAt(pageEnd{thread, after}), events.KeyOf(thread)
	if err := c.readAhead(l.tailOf(ctx, key, c.trackerOf(c.final, key).last, false)); err != nil {
		return nil, false, err
	}
	bytes := 0
	for entry, err := range l.tailOf(ctx, key, c.trackerOf(c.current, key).last, false) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return nil, false, err
		}
		if len(page) == limit || bytes > events.MaxValueBytes {
			l.pages.Add(pageEnd{thread, page[len(page)-1].Seq}, c)
			return page, true, nil
		}
		event := c.next(entry, err)
		if event != nil && event.Seq > after {
			page = append(page, l.checkReference(ctx, event))
			bytes += len(event.Data)
		}
	}
	return page, false, nil
}

// eventReaderAt takes the eventReader that an earlier page has left there, or makes a new one.
func (l *Log) eventReaderAt(end pageEnd) *eventReader {
	c, kept := l.pages.Get(end)
	if kept && l.pages.Remove(end) { // of two readers, only one removes it
		return c
	}
	return l.newEventReader(end.thread)
}
