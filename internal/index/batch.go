package index

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// Batch gathers what some records do to the tables. The zero Batch is empty.
type Batch struct {
	// Restart means that all rows go first, since they are of another log.
	Restart bool
	// Erased means that it deletes a thread whose bytes must not stay.
	Erased bool

	changes  []*Change
	byThread map[string]*Change
}

// Change is what a batch does to one thread's rows. A store first removes all of them if
// Clear is set, and otherwise those of the tables that are [Table.Replaced]. Then it puts
// each of Rows in order, as [Table.Put] does.
type Change struct {
	Thread string
	Clear  bool
	Rows   map[*Table][]Row

	last       *standing // nil if the thread is deleted
	forkedFrom *events.Place
}

// Add takes a record of the thread with the given ID, which t has just folded. It does not keep t.
func (b *Batch) Add(id string, effects fold.Effects, t *fold.Thread) {
	c, r := b.changeOf(id), effects.Record
	forked := effects.Decision.Kind == fold.DecidedFork
	if r.IsTombstone() || r.Index == 0 || forked { // what a fork has copied happened in another thread
		*c = Change{Thread: id, Clear: true, Rows: map[*Table][]Row{}}
	}
	if r.IsTombstone() {
		b.Erased = b.Erased || r.Erased
		return
	}
	if forked {
		c.forkedFrom = effects.Decision.From
	}
	c.last = standingOf(t)
	c.Rows[Runs] = appendRuns(c.Rows[Runs], id, effects)
	c.Rows[Calls] = appendCalls(c.Rows[Calls], id, effects)
	c.Rows[Tasks] = appendTasks(c.Rows[Tasks], id, effects)
	c.Rows[Decisions] = appendDecisions(c.Rows[Decisions], id, effects)
}

// AddDamaged takes a record that cannot be folded. The thread keeps the rows of its earlier
// records, and loses its state. Its header is nil if even that cannot be read.
func (b *Batch) AddDamaged(id string, header *events.Header, cause error) {
	if header == nil {
		header = &events.Header{Step: -1}
	}
	c, damaged := b.changeOf(id), &standing{header: header, damage: cause}
	if c.last != nil {
		damaged.created = c.last.created
	}
	c.last = damaged
}

func (b *Batch) changeOf(id string) *Change {
	c := b.byThread[id]
	if c == nil {
		if b.byThread == nil {
			b.byThread = map[string]*Change{}
		}
		c = &Change{Thread: id, Rows: map[*Table][]Row{}}
		b.byThread[id], b.changes = c, append(b.changes, c)
	}
	return c
}

// Changes returns one for each thread that the batch has a record of.
func (b *Batch) Changes() ([]*Change, error) {
	for _, c := range b.changes {
		if c.last == nil {
			continue
		}
		row, err := c.last.threadRow(c.Thread, c.forkedFrom)
		if err != nil {
			return nil, err
		}
		c.Rows[Threads], c.Rows[Waits] = []Row{row}, c.last.waitRows(c.Thread)
	}
	return b.changes, nil
}
