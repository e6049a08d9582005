package views

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	// SegmentSteps is the least number of steps between two snapshots of a [Timeline].
	SegmentSteps = 128
	// LoadedSegments is how many of a timeline's closed segments keep their steps in memory.
	LoadedSegments = 3
	// stateToLog keeps the snapshots within this multiple of the log's size: a
	// large state makes for longer segments.
	stateToLog = 4
)

// StepDetail is a checkpoint, and what happened to the tasks since the one before.
type StepDetail struct {
	Before, Made *fold.Checkpoint
	Incidents    []Incident
}

// Edits compares the states before and after the step. Unlike [Changes], it shows what a merge replaced.
func (d *StepDetail) Edits() []Change {
	var before events.State = events.Object{}
	if d.Before != nil {
		before = d.Before.State()
	}
	if d.Before != nil && d.Made.Record.Source != events.SourceLoop {
		return Compare(before, d.Made.State())
	}
	var changes []Change
	for _, name := range d.Made.Written() { // no other field can have changed
		changes = append(changes, CompareField(name, valueOf(before, name), valueOf(d.Made.State(), name))...)
	}
	return changes
}

// Incident is an attempt that failed, an attempt that asked, or else an answer.
type Incident struct {
	Time     events.Time
	Position int // of its task in the superstep
	Failure  *events.Failure
	Write    *events.Write // that failed or asked; nil after a timeout
	Answer   *fold.Answer
}

// segment is a range of steps that can be folded without those before it. To keep
// every checkpoint instead would be quadratic under a reducer that copies its list.
type segment struct {
	first    int    // its first step
	snapshot []byte // at the barrier before that; nil for a thread's first segment
	barrier  []byte
	after    uint64 // that barrier's sequence

	steps   []*StepDetail // nil while they are not in memory
	pending StepDetail    // what has happened since the last barrier
	bytes   int           // of its events
}

// take notes an event, and returns the step that it ends, if any.
func (s *segment) take(e *history.Event) *StepDetail {
	s.bytes += len(e.Data)
	for _, attempt := range e.Ended {
		if attempt.Failure != nil || attempt.Outcome == fold.Asked {
			s.note(Incident{
				Time: e.Record.Time, Position: attempt.Position, Failure: attempt.Failure, Write: attempt.Write,
			})
		}
	}
	for _, answer := range e.Answered {
		s.note(Incident{Time: e.Record.Time, Position: answer.Question.Position, Answer: &answer})
	}
	if e.Checkpoint == nil {
		return nil
	}
	step := s.pending
	step.Made = e.Checkpoint
	s.steps, s.pending = append(s.steps, &step), StepDetail{Before: e.Checkpoint}
	return &step
}

func (s *segment) note(incident Incident) {
	s.pending.Incidents = append(s.pending.Incidents, incident)
}

// closeAt returns the next segment, if this one is long enough to end with the barrier.
func (s *segment) closeAt(barrier *history.Event) *segment {
	if len(s.steps) < SegmentSteps || !barrier.NewSuperstep || barrier.Thread.Size() > stateToLog*s.bytes {
		return nil
	}
	snapshot, err := barrier.Thread.Snapshot(barrier.Seq)
	if err != nil {
		return nil // the segment only grows longer
	}
	next := &segment{
		first: s.first + len(s.steps), snapshot: snapshot, barrier: barrier.Data, after: barrier.Seq,
		pending: s.pending,
	}
	s.pending = StepDetail{}
	return next
}

// noteLoaded notes that a closed segment has its steps, and drops those of the oldest.
func (t *Timeline) noteLoaded(s *segment) {
	t.loaded = append(t.loaded, s)
	if len(t.loaded) > LoadedSegments {
		t.loaded[0].steps = nil
		t.loaded = slices.Delete(t.loaded, 0, 1)
	}
}

// Step returns a step, and folds its segment again if that is not in memory.
func (t *Timeline) Step(ctx context.Context, step int) (*StepDetail, error) {
	if step < 0 || step >= len(t.Rows) {
		return nil, refusal.WrongCall("the thread %q has no step %d; its last is %d", t.Thread, step, len(t.Rows)-1)
	}
	at := sort.Search(len(t.segments), func(i int) bool { return t.segments[i].first > step }) - 1
	s := t.segments[at]
	if s.steps == nil {
		steps, err := t.refold(ctx, s, t.segments[at+1].first-s.first)
		if err != nil {
			return nil, fmt.Errorf("thread %q: %w", t.Thread, err)
		}
		s.steps = steps
		t.noteLoaded(s)
	}
	return s.steps[step-s.first], nil
}

func (t *Timeline) refold(ctx context.Context, s *segment, steps int) ([]*StepDetail, error) {
	thread := t.reader.Blank(t.head.Key)
	if s.snapshot != nil {
		snapshot, err := fold.ParseSnapshot(s.snapshot)
		if err != nil {
			return nil, err
		}
		thread.Thread, err = snapshot.Restore(s.barrier, t.reader.Definition)
		if err != nil {
			return nil, err
		}
		thread.Stored(s.after, 0)
	}
	again := segment{pending: StepDetail{Before: thread.Checkpoint()}}
	for e, err := range t.reader.Follow(ctx, thread, history.Range{Last: t.head.RecordSeq}) {
		if err != nil {
			return nil, err
		}
		again.take(e)
		if len(again.steps) == steps {
			return again.steps, nil
		}
	}
	return nil, fmt.Errorf("step %d cannot be read; the thread was deleted meanwhile, or is damaged",
		s.first+len(again.steps))
}
