package inspector

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	chapterSteps   = 128
	loadedChapters = 3
	narrowTasks    = 256
	// stateToLog keeps the snapshots within this multiple of the log's size: a
	// large state makes for longer chapters.
	stateToLog = 4
)

// chapter is a run of steps that can be folded without those before it. Keeping
// every checkpoint instead would be quadratic under a reducer that copies its list.
type chapter struct {
	first    int    // its first step
	snapshot []byte // at the barrier before that; nil for a thread's first chapter
	barrier  []byte
	after    uint64 // that barrier's sequence

	moments []*moment // nil once the chapter is dropped
	pending moment    // what has happened since the last barrier
	bytes   int
}

// moment is a checkpoint, and all that happened since the one before.
type moment struct {
	before, made *fold.Checkpoint
	notes        []*events.Record                // the records that are not barriers
	setbacks     map[events.Digest]*events.Write // the writes that failed or asked
	askers       map[string]int                  // the position of the task that asked, by interrupt
}

// take notes an event that t has just folded, and returns the moment that it ends, if any.
func (ch *chapter) take(event events.Event, t *fold.Thread) *moment {
	ch.bytes += len(event.Data)
	switch {
	case event.Write:
		ch.pending.noteWrite(event.Data)
	case t.Record().Type != events.TypeBarrier:
		ch.pending.noteRecord(t)
	default:
		m := ch.pending
		m.made = t.Checkpoint()
		ch.moments, ch.pending = append(ch.moments, &m), moment{before: m.made}
		return &m
	}
	return nil
}

func (m *moment) noteRecord(t *fold.Thread) {
	record := t.Record()
	m.notes = append(m.notes, record)
	// A wide superstep is searched only when it stops, and not after each of its tasks.
	if record.Type != events.TypePause && (len(record.Asks) == 0 || len(m.before.Record.Next) > narrowTasks) {
		return
	}
	for at, task := range t.Tasks() {
		for _, ask := range task.Interrupts {
			if m.askers == nil {
				m.askers = map[string]int{}
			}
			m.askers[ask.ID] = at
		}
	}
}

func (m *moment) noteWrite(data []byte) {
	if !bytes.Contains(data, []byte(`"error"`)) && !bytes.Contains(data, []byte(`"interrupt`)) {
		return // most writes need no second decoding
	}
	if write, err := events.ParseWrite(data); err == nil && (write.Error != nil || write.Pauses()) {
		if m.setbacks == nil {
			m.setbacks = map[events.Digest]*events.Write{}
		}
		m.setbacks[events.DigestOf(data)] = write
	}
}

// close returns the chapter that follows, if the barrier that t has just folded should end this one.
func (ch *chapter) close(barrier events.Event, t *fold.Thread) *chapter {
	if len(ch.moments) < chapterSteps || t.Size() > stateToLog*ch.bytes {
		return nil
	}
	snapshot, err := t.Snapshot(barrier.Seq)
	if err != nil {
		return nil // the chapter only grows longer
	}
	next := &chapter{first: ch.first + len(ch.moments), snapshot: snapshot, barrier: barrier.Data, after: barrier.Seq, pending: ch.pending}
	ch.pending = moment{}
	return next
}

// keep notes that a closed chapter has its moments, and drops those of the oldest.
func (c *chronicle) keep(ch *chapter) {
	if c.loaded = append(c.loaded, ch); len(c.loaded) > loadedChapters {
		c.loaded[0].moments = nil
		c.loaded = slices.Delete(c.loaded, 0, 1)
	}
}

// moment returns a step, and folds its chapter again if that has been dropped.
func (c *chronicle) moment(ctx context.Context, step int) (*moment, error) {
	if step < 0 || step >= len(c.rows) {
		return nil, refusal.WrongCall("the thread %q has no step %d; its last is %d", c.thread, step, len(c.rows)-1)
	}
	at := sort.Search(len(c.chapters), func(i int) bool { return c.chapters[i].first > step }) - 1
	ch := c.chapters[at]
	if ch.moments == nil {
		moments, err := c.refold(ctx, ch, c.chapters[at+1].first-ch.first)
		if err != nil {
			return nil, fmt.Errorf("thread %q: %w", c.thread, err)
		}
		ch.moments = moments
		c.keep(ch)
	}
	return ch.moments[step-ch.first], nil
}

func (c *chronicle) refold(ctx context.Context, ch *chapter, steps int) ([]*moment, error) {
	t := c.reader.Blank(c.head.Key).Thread
	if ch.snapshot != nil {
		snapshot, err := fold.ParseSnapshot(ch.snapshot)
		if err != nil {
			return nil, err
		}
		if t, err = snapshot.Restore(ch.barrier, c.reader.Definition); err != nil {
			return nil, err
		}
	}
	again := chapter{pending: moment{before: t.Checkpoint()}}
	query := streams.Query{AfterRecord: ch.after, AfterWrite: ch.after, Want: streams.Everything}
	for event, err := range c.reader.Source().Read(ctx, c.head.Key, query) {
		if err == nil {
			err = t.Apply(event)
		}
		if err != nil {
			return nil, err
		}
		if !event.Write && !t.Exists() {
			again = chapter{} // the tombstone of an earlier thread of this ID
		} else if again.take(event, t); len(again.moments) == steps {
			return again.moments, nil
		}
	}
	return nil, fmt.Errorf("step %d cannot be read; the thread was deleted meanwhile, or is damaged", ch.first+len(again.moments))
}
