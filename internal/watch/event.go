package watch

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Kind says what an event tells of, and so which of its fields are set.
type Kind string

// The kinds of event.
const (
	// Checkpoint is a step. It has Checkpoint and Record.
	Checkpoint Kind = "checkpoint"
	// Record is any other record, such as a resume or a signal. It has Record.
	Record Kind = "record"
	// TaskStart is an attempt that is due to run. It has Task.
	TaskStart Kind = "task_start"
	// Chunk is a value that a running task emitted. It has Task and Value.
	Chunk Kind = "chunk"
	// TaskEnd is an attempt's outcome. It has Task, and Write or Error or both. A
	// write that the fold then refuses is followed by a second end, with the Error.
	// A task in a race succeeds only once it has won. One that is abandoned ends with [events.Abandoned].
	// A Write that has an UpdateRef has the Update that it names too.
	TaskEnd Kind = "task_end"
	// Stop ends a run, a resume or an edit. It has Status and Record, and Result
	// unless the thread was deleted.
	Stop Kind = "stop"
	// Dropped says that Count chunks were lost, because the watcher fell behind.
	Dropped Kind = "dropped"
)

// Event is one thing that happened. It is the receiver's to keep, but not to modify.
type Event struct {
	Kind   Kind
	Cursor Cursor // for [Options.After]
	Thread string
	Path   []fold.Subgraph // from the watched thread down to Thread; empty for its own events
	Call   string          // the run, resume or edit that it is part of, as [fold.Thread.Call]

	// Checkpoint has the state, which costs nothing until it is read, and the
	// updates by node in fold order, as its Contributions.
	Checkpoint *fold.Checkpoint
	Record     *events.Record
	Effects    *fold.Effects // of that record

	Task  Task
	Value any
	Past  bool // the chunk was emitted before the watcher began
	Write *events.Write
	Error *events.Error

	Status events.Status
	Result *events.Result
	Count  int
}

// Task is one attempt of a task.
type Task struct {
	ID, Node string
	Step     int // that its superstep will write
	Attempt  int
	State    events.State // what it is given; nil for a Send
	Input    any          // a Send's
}

// Cursor is a place in a thread's events. The zero Cursor is before the first.
// A thread's cursors sort as text, and several events may share one.
type Cursor struct {
	seq      uint64 // of the last record that has been reported
	step     int    // of the checkpoint at that record
	stopping bool   // that record's Stop is still to come
}

func (c Cursor) String() string {
	phase := 1
	if c.stopping {
		phase = 0
	}
	return fmt.Sprintf("%016x-%d-%d", c.seq, phase, c.step+1)
}

// Step is that of the thread's last checkpoint at this place, or -1.
func (c Cursor) Step() int { return c.step }

// ParseCursor reads what [Cursor.String] wrote. Its error matches [fold.ErrWrongCall].
func ParseCursor(text string) (Cursor, error) {
	if parts := strings.Split(text, "-"); len(parts) == 3 {
		seq, _ := strconv.ParseUint(parts[0], 16, 64) // what does not parse does not print the same
		steps, _ := strconv.Atoi(parts[2])
		if c := (Cursor{seq: seq, step: steps - 1, stopping: parts[1] == "0"}); c.String() == text {
			return c, nil
		}
	}
	return Cursor{}, refusal.WrongCall("%.64q is not a cursor; give that of an earlier event, unchanged", text)
}

// CursorOf is the place just after a folded thread's last record, and its stop.
func CursorOf(t *history.Thread) Cursor { return Cursor{seq: t.RecordSeq, step: t.Header().Step} }
