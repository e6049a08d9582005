package streams

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// dumpTries bounds how often a dump repeats a short read that a removal has overtaken.
const dumpTries = 1000

var errOvertaken = errors.New("messages are removed faster than they can be read; try again under less load")

// logCut is where a dump ends.
type logCut struct {
	events Offsets
	data   uint64
}

// takeCut also finds the forks and imports that are under way at the cut. It tries
// again if one may have both begun and ended between its two looks at the journals.
func (d *dumping) takeCut(ctx context.Context) error {
	data := []string{d.names.DataStream()}
	for range dumpTries {
		dataBefore, err := d.ends(ctx, data)
		if err != nil {
			return err
		}
		before, err := d.Journals(ctx)
		if err != nil {
			return err
		}
		cut, err := d.ends(ctx, d.streams)
		if err != nil {
			return err
		}
		after, err := d.Journals(ctx)
		if err != nil {
			return err
		}
		dataAfter, err := d.ends(ctx, data)
		if err != nil {
			return err
		}
		whole, err := d.readPass(ctx, data, dataBefore, dataAfter, func(*link.Message) error { return nil })
		if err != nil || whole {
			d.cut, d.copies = logCut{cut, dataAfter[0]}, newUnfinishedCopies(append(before, after...))
			return err
		}
	}
	return errOvertaken
}

// ends returns the last sequences that streams had at one instant, or 0 for one that does not exist.
//
// They cannot be asked at once, so one may have a message whose cause another has not shown. Each
// therefore goes on to the time of the latest message that any has shown.
func (s *Store) ends(ctx context.Context, streams []string) (Offsets, error) {
	ends := make(Offsets, len(streams))
	var instant time.Time
	for i, stream := range streams {
		info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: stream}, false)
		if link.IsNoStream(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		ends[i] = info.State.LastSeq
		if info.State.LastTime.After(instant) {
			instant = info.State.LastTime
		}
	}
	if len(streams) == 1 {
		return ends, nil
	}
	for i, stream := range streams {
		for m, err := range s.messages(ctx, stream, ">", ends[i]) {
			if err != nil {
				return nil, err
			}
			if m.Time.After(instant) {
				break
			}
			ends[i] = m.Seq
		}
	}
	return ends, nil
}

// between yields the messages of streams after some offsets and up to others, merged by time.
func (s *Store) between(ctx context.Context, streams []string, after, upTo Offsets) iter.Seq2[link.Message, error] {
	var sources []pages
	for i, stream := range streams {
		sources = append(sources, s.scan(stream, ">", after[i], upTo[i]))
	}
	return merge(ctx, func(a, b *link.Message) bool { return a.Time.Before(b.Time) }, sources...)
}

// readPass passes on the messages between offsets, and reports whether none had been removed.
func (s *Store) readPass(
	ctx context.Context, streams []string, after, upTo Offsets, take func(*link.Message) error,
) (whole bool, _ error) {
	var missing uint64
	for i := range streams {
		if upTo[i] < after[i] {
			return false, fmt.Errorf("the stream %s has gone back, or was deleted meanwhile", streams[i])
		}
		missing += upTo[i] - after[i]
	}
	err := eachMessage(s.between(ctx, streams, after, upTo), func(m *link.Message) error {
		missing--
		return take(m)
	})
	return missing == 0, err
}

// catchUp passes on what streams have after reached, which it moves on, until one pass lacks no message.
// A removal follows the message that says why, so all that is missing then has its reason among those read.
func (s *Store) catchUp(ctx context.Context, streams []string, reached Offsets, take func(*link.Message) error) error {
	for range dumpTries {
		ends, err := s.ends(ctx, streams)
		if err != nil {
			return err
		}
		whole, err := s.readPass(ctx, streams, reached, ends, take)
		copy(reached, ends)
		if err != nil || whole {
			return err
		}
	}
	return errOvertaken
}

// unfinishedCopies finds the threads of the forks and imports that had not ended at a cut.
type unfinishedCopies struct {
	journals []*Journal
	roots    map[events.Key]uint64 // of the journals, with their last record that is not staged
	staged   map[events.Key]uint64 // the threads whose last record is, with their head before the copy
}

func newUnfinishedCopies(journals []*Journal) unfinishedCopies {
	c := unfinishedCopies{journals: journals, roots: map[events.Key]uint64{}, staged: map[events.Key]uint64{}}
	for _, j := range journals {
		c.roots[j.Root] = 0
	}
	return c
}

func (c unfinishedCopies) noteRecord(m *link.Message) {
	key := events.Key(layout.LastToken(m.Subject))
	if layout.IsStaged(m.Header) {
		c.staged[key] = baseOf(*m)
		return
	}
	delete(c.staged, key)
	if _, isRoot := c.roots[key]; isRoot {
		c.roots[key] = m.Seq
	}
}

// bases returns, for each thread of an unfinished copy, its head before that.
func (c unfinishedCopies) bases() map[events.Key]uint64 {
	for _, j := range c.journals {
		if len(j.threads) == 0 {
			continue
		}
		root := j.threads[len(j.threads)-1] // nothing is stored before the root is listed
		if root.Key != j.Root || c.roots[root.Key] > root.Base {
			continue
		}
		for _, thread := range j.threads {
			c.staged[thread.Key] = thread.Base
		}
	}
	return c.staged
}

func (d *dumping) emitUnfinishedCopies(context.Context) error {
	for key, base := range d.copies.bases() {
		end := d.cut.events[d.StreamIndex(key)]
		if err := d.Each(Item{Type: ItemOmit, Name: string(key), After: base, Below: end + 1}); err != nil {
			return err
		}
	}
	return nil
}
