package foldgraph

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// ErrForeignCursor means that a cursor is of another store, or that this one has since been restored
// or repaired. Drop what was built from the changes, and follow from the start.
var ErrForeignCursor = feed.ErrForeignCursor

// ChangeType says which fields of a [Change] are set. More types may be added.
type ChangeType string

// The types of change.
const (
	ChangeCheckpoint ChangeType = "checkpoint" // Source, Values, Removed and Copied
	ChangeStop       ChangeType = "stop"       // Interrupts or Error: a run, resume, edit or fork has stopped
	ChangeDeletion   ChangeType = "deletion"   // Erased; it may come twice, or for a thread that never came
	ChangeDamage     ChangeType = "damage"     // Cause: the thread cannot be read from here on
)

// Change is one thing that has happened to some thread.
type Change struct {
	Type   ChangeType
	Cursor string // for [FollowQuery]
	Thread string
	Parent string // the thread whose subgraph it is, or empty
	Graph  string
	Run    string
	Step   int
	Status Status
	Time   time.Time
	Actor  string

	Source  string         // as in a [StepInfo]
	Values  map[string]any // the whole new value of each field that has changed, as JSON values
	Removed []string       // the fields that have no value any more
	Copied  bool           // a fork has taken the checkpoint from its original

	Interrupts []Question
	Error      *Error
	Erased     bool
	Cause      string
}

// FollowQuery picks changes. The zero value takes all, from the start of the log.
type FollowQuery struct {
	Graph string // only the threads of this graph
	After string // the cursor of the last change that was handled
	Once  bool   // end at the present end of the log, and do not wait for more
}

// Follow yields each checkpoint, stop and deletion of every thread, in order for a thread. To keep a copy
// of a thread's state, set its Values, drop what is Removed, and forget the thread at its deletion.
// It ends after an error, such as that of ctx.
func (e *Engine) Follow(ctx context.Context, query FollowQuery) iter.Seq2[Change, error] {
	picked := feed.Query{Graph: query.Graph, After: feed.Cursor(query.After), Once: query.Once}
	return func(yield func(Change, error) bool) {
		life, done, err := e.job(ctx)
		if err != nil {
			yield(Change{}, err)
			return
		}
		defer done()
		context.AfterFunc(life, done) // so that the loop's body may close the engine
		for change, err := range e.ops.Follow(life, ops.FollowRequest{Caller: processUser(), Query: picked}) {
			err = cmp.Or(context.Cause(life), err)
			if err != nil {
				yield(Change{}, public(err))
				return
			}
			if !yield(changeOf(change), nil) {
				return
			}
		}
	}
}

func changeOf(c *feed.Change) Change {
	change := Change{
		Type: ChangeType(c.Type), Cursor: string(c.Cursor), Thread: c.Thread, Parent: c.Parent, Graph: c.Graph,
		Run: c.Run, Step: c.Step, Status: Status(c.Status), Time: timeOf(c.Time), Actor: c.Actor,
		Source: string(c.Source), Removed: c.Removed, Copied: c.Copied,
		Error: copyOf(c.Error), Erased: c.Erased, Cause: c.Cause,
	}
	if c.Values != nil {
		change.Values = govalue.Clone(c.Values).(map[string]any)
	}
	for _, ask := range c.Interrupts {
		change.Interrupts = append(change.Interrupts, questionOf(ask))
	}
	return change
}
