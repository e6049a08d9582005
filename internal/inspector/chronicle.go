package inspector

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/streams"
)

// foldTimeout bounds a fold, which outlives its request: the next one needs it too.
const foldTimeout = 5 * time.Minute

// chronicle is what the inspector remembers of one thread: a row for each step,
// and marks from which any step can be folded again.
type chronicle struct {
	sync.Mutex
	thread string
	reader *history.Reader
	folded
}

type folded struct {
	id       string // changes when the thread is folded anew, so that the page drops its rows
	head     *history.Thread
	rows     []row
	chapters []*chapter // the last is open
	loaded   []*chapter // the closed ones that have their moments, oldest first
	origins  []origin

	damage    error          // why the fold stopped short, which leaves head unfit for use
	damagedAt *events.Header // the thread's last record then
}

// row is a step as the timeline shows it.
type row struct {
	Source   events.Source `json:"source"`
	Time     events.Time   `json:"time"`
	Actor    string        `json:"actor,omitzero"` // of a step that no task made, or who answered
	Ran      []tally       `json:"ran,omitempty"`
	Next     []tally       `json:"next,omitempty"`
	Failures int           `json:"failures,omitzero"`
	From     *int          `json:"from,omitzero"` // the step that a rewind copies
}

type tally struct {
	Node  string `json:"node"`
	Count int    `json:"count"`
}

// origin says that the history up to a step was copied from another thread.
type origin struct {
	Thread string `json:"thread"`
	Step   int    `json:"step"`
}

// lock returns a thread's chronicle, up to date. The caller unlocks it.
func (in *inspector) lock(ctx context.Context, thread string) (*chronicle, error) {
	last, err := in.reader.Header(ctx, thread)
	if errors.Is(err, history.ErrNoThread) {
		in.chronicles.Remove(thread)
	}
	if err != nil {
		return nil, err
	}
	c, known := in.chronicles.Get(thread)
	if !known {
		c = &chronicle{thread: thread, reader: in.reader}
		if raced, found, _ := in.chronicles.PeekOrAdd(thread, c); found {
			c = raced
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), foldTimeout)
	defer cancel()
	c.Lock()
	if err := c.refresh(ctx, last); err != nil {
		c.Unlock()
		return nil, fmt.Errorf("thread %q: %w", thread, err)
	}
	return c, nil
}

func (c *chronicle) refresh(ctx context.Context, last *events.Header) error {
	switch {
	case c.damage != nil && c.damagedAt.ID == last.ID:
		return nil
	case c.head != nil && c.damage == nil:
		if last.Status != events.Running && c.head.Header().ID == last.ID || c.catchUp(ctx) == nil {
			return nil
		}
	}
	c.reset(c.reader.Blank(events.KeyOf(c.thread)))
	err := c.catchUp(ctx)
	if isDamage(err) {
		c.damage, c.damagedAt = err, last
		return nil
	}
	if err != nil {
		c.folded = folded{}
	}
	return err
}

// isDamage is false for a fault that only comes of a definition being out of reach for now.
func isDamage(err error) bool {
	_, faulty := errors.AsType[*fold.Fault](err)
	return faulty && !errors.Is(err, streams.ErrUnavailable) || errors.Is(err, streams.ErrDamaged)
}

func (c *chronicle) reset(head *history.Thread) {
	c.folded = folded{id: events.NewID(), head: head, chapters: []*chapter{{}}}
}

func (c *chronicle) catchUp(ctx context.Context) error {
	if err := c.reader.CatchUp(ctx, c.head, c.take); err != nil {
		return err
	}
	if !c.head.Exists() {
		return history.NoThread(c.thread, c.head.Record())
	}
	return nil
}

// take notes an event that the head has just folded.
func (c *chronicle) take(event events.Event) {
	record := c.head.Record()
	if !event.Write && record.Type == events.TypeDelete {
		c.reset(c.head)
		return
	}
	if !event.Write && record.Type == events.TypeFork && record.From != nil {
		c.origins = append(c.origins, origin{record.From.Thread, record.From.Step})
	}
	open := c.open()
	made := open.take(event, c.head.Thread)
	if made == nil {
		return
	}
	c.rows = append(c.rows, c.rowOf(made))
	if next := open.close(event, c.head.Thread); next != nil {
		c.chapters = append(c.chapters, next)
		c.keep(open)
	}
}

func (c *chronicle) open() *chapter { return c.chapters[len(c.chapters)-1] }

func (c *chronicle) rowOf(m *moment) row {
	record := m.made.Record
	r := row{Source: record.Source, Time: record.Time, Actor: record.Actor, Next: tallies(record.Next)}
	if record.Source == events.SourceLoop {
		r.Actor, r.Ran = "", c.rows[len(c.rows)-1].Next
	} else if len(m.made.Contributions) > 0 && m.made.Contributions[0].Node != "" {
		r.Ran = []tally{{m.made.Contributions[0].Node, 1}}
	}
	for _, note := range m.notes {
		r.Failures += len(note.Failures)
		if len(note.Answers) > 0 && record.Source == events.SourceLoop {
			r.Actor = note.Answers[0].Actor
		}
	}
	if record.From != nil {
		r.From = new(record.From.Step)
	}
	return r
}

// tallies counts targets by node, in the order in which the nodes first appear.
func tallies(targets events.Targets) (counted []tally) {
	index := map[string]int{}
	for _, target := range targets {
		at, seen := index[target.Node]
		if !seen {
			at, index[target.Node], counted = len(counted), len(counted), append(counted, tally{Node: target.Node})
		}
		counted[at].Count++
	}
	return counted
}
