package views

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
)

// foldTimeout bounds the fold of a timeline, which outlives its request: the next one needs it too.
const foldTimeout = 5 * time.Minute

// Timeline is a thread for one who moves about in it: a row for each step, and
// snapshots from which any step can be folded again quickly.
type Timeline struct {
	Thread string
	timelineState

	mutex  sync.Mutex
	reader *history.Reader
	log    *Log
}

type timelineState struct {
	// FoldID changes when the thread is folded anew. Until then, Rows, Decisions and Origins only grow.
	FoldID    string
	Rows      []Row
	Decisions []Decided
	Tokens    Tokens         // since it began, or was forked
	Origins   []events.Place // the threads that its history was copied from, each up to a step
	Header    *events.Header // of its last record
	// Damage is why the fold stopped short of that.
	Damage error

	chain     []link   // of each record
	abandoned []string // the nodes of the tasks that were given up since the last step
	head      *history.Thread
	segments  []*segment // the last is open
	loaded    []*segment // the closed ones that have their steps, oldest first
}

// link is a record, with the last step up to it.
type link struct {
	digest events.Digest
	step   int
}

// Tokens are those that models have read and written, in failed attempts too.
type Tokens struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// Row sums up a step.
type Row struct {
	Source   events.Source `json:"source"`
	Time     events.Time   `json:"time"`
	Actor    string        `json:"actor,omitzero"` // of a step that no task made, or who answered
	Ran      []NodeCount   `json:"ran,omitempty"`
	Next     []NodeCount   `json:"next,omitempty"`
	Failures int           `json:"failures,omitzero"`
	From     *int          `json:"from,omitzero"` // the step that a rewind copies

	Abandoned []NodeCount `json:"abandoned,omitempty"` // the losers of a race, or what an undo dropped
	Undoes    string      `json:"undoes,omitzero"`     // the node whose work its task reversed
}

// NodeCount is a [Tally] under the keys that the inspector reads.
type NodeCount struct {
	Node  string `json:"node"`
	Tasks int    `json:"count"`
}

// Timeline brings a thread's timeline up to date, and lends it to read.
func (l *Log) Timeline(ctx context.Context, thread string, read func(*Timeline) error) error {
	last, err := l.reader.Header(ctx, thread)
	if errors.Is(err, history.ErrNoThread) {
		l.cache.timelines.Remove(thread)
	}
	if err != nil {
		return err
	}
	t, known := l.cache.timelines.Get(thread)
	if !known {
		t = &Timeline{Thread: thread, reader: l.reader, log: l}
		if raced, found, _ := l.cache.timelines.PeekOrAdd(thread, t); found {
			t = raced
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), foldTimeout)
	defer cancel()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err := t.refresh(ctx, last); err != nil {
		return fmt.Errorf("thread %q: %w", thread, err)
	}
	return read(t)
}

// Head is the thread after its last event, or nil if it is damaged.
func (t *Timeline) Head() *fold.Thread {
	if t.Damage != nil {
		return nil
	}
	return t.head.Thread
}

// StepOfRecord returns the last step up to a record, and whether that record is the thread's last.
func (t *Timeline) StepOfRecord(index int, digest events.Digest) (step int, isLast, found bool) {
	if index < 0 || index >= len(t.chain) || t.chain[index].digest != digest {
		return 0, false, false
	}
	return t.chain[index].step, index == len(t.chain)-1, true
}

// Edited says at which line, and how, a thread of an export has been altered. A store has no such lines.
func (l *Log) Edited(thread string) (line uint64, _ error) {
	file, isFile := l.source.(interface {
		Edited(events.Key) (uint64, error)
	})
	if !isFile {
		return 0, nil
	}
	return file.Edited(events.KeyOf(thread))
}

// Pending is what has happened since the last step. It has no Made.
func (t *Timeline) Pending() *StepDetail { return &t.openSegment().pending }

func (t *Timeline) openSegment() *segment { return t.segments[len(t.segments)-1] }

func (t *Timeline) refresh(ctx context.Context, last *events.Header) error {
	if t.head != nil {
		// A running thread also gets writes, which leave its last record as it is.
		unchanged := t.Header.ID == last.ID && (t.Damage != nil || last.Status != events.Running)
		if unchanged || t.Damage == nil && t.catchUp(ctx, history.Range{}) == nil {
			return nil
		}
	}
	t.reset(t.reader.Blank(events.KeyOf(t.Thread)))
	// No later record vouches for the last one, so the fold alone would take a forged one.
	var sound history.Range
	line, edited := t.log.Edited(t.Thread)
	if line > 0 {
		sound.Last = line - 1
	}
	err := t.catchUp(ctx, sound)
	if edited != nil || history.IsDamage(err) {
		t.Damage, t.Header = cmp.Or(edited, err), last
		return nil
	}
	if err != nil {
		t.timelineState = timelineState{}
	}
	return err
}

func (t *Timeline) reset(head *history.Thread) {
	t.timelineState = timelineState{FoldID: events.NewID(), head: head, segments: []*segment{{}}}
}

func (t *Timeline) catchUp(ctx context.Context, within history.Range) error {
	for e, err := range t.reader.Follow(ctx, t.head, within) {
		if err != nil {
			return err
		}
		t.take(e)
	}
	if !t.head.Exists() {
		return history.NoThread(t.Thread, t.head.Record())
	}
	t.Header = t.head.Header()
	return nil
}

func (t *Timeline) take(e *history.Event) {
	switch e.Decision.Kind {
	case fold.DecidedDelete:
		t.reset(t.head)
		return
	case fold.DecidedFork:
		t.Origins = append(t.Origins, *e.Decision.From)
		t.Tokens = Tokens{}
	}
	if e.Record != nil {
		t.chain = append(t.chain, link{e.Digest, e.Record.Step})
		t.Decisions = append(t.Decisions, decisionsOf(e.Effects)...)
	}
	for _, attempt := range e.Ended {
		t.count(attempt)
	}
	open := t.openSegment()
	step := open.take(e)
	if step == nil {
		return
	}
	t.Rows, t.abandoned = append(t.Rows, t.rowOf(step)), nil
	if next := open.closeAt(e); next != nil {
		t.segments = append(t.segments, next)
		t.noteLoaded(open)
	}
}

func (t *Timeline) count(attempt fold.Attempt) {
	if attempt.ForGood {
		t.abandoned = append(t.abandoned, attempt.Node.Name)
	}
	if w := attempt.Write; w != nil && w.Usage != nil {
		t.Tokens.Input += w.Usage.InputTokens
		t.Tokens.Output += w.Usage.OutputTokens
	}
}

func (t *Timeline) rowOf(step *StepDetail) Row {
	record, contributions := step.Made.Record, step.Made.Contributions
	byTasks, next := record.Source == events.SourceLoop, Count(NodesOf(record.Next))
	row := Row{Source: record.Source, Time: record.Time, Actor: record.Actor, Next: nodeCounts(next)}
	row.Abandoned = nodeCounts(Count(t.abandoned))
	if byTasks {
		row.Actor, row.Ran = "", nodeCounts(Ran(step.Made))
		row.Undoes = step.Before.Record.Undoes.Node
	} else if len(contributions) > 0 && contributions[0].Node != "" {
		row.Ran = []NodeCount{{contributions[0].Node, 1}}
	}
	for _, incident := range step.Incidents {
		if incident.Failure != nil {
			row.Failures++
		}
		if incident.Answer != nil && byTasks {
			row.Actor = incident.Answer.Actor
		}
	}
	if record.From != nil {
		row.From = new(record.From.Step)
	}
	return row
}

func nodeCounts(tallies []Tally) (counts []NodeCount) {
	for _, tally := range tallies {
		counts = append(counts, NodeCount(tally))
	}
	return counts
}
