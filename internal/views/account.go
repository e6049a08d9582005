package views

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// Account is a thread's history for someone who is no engineer: who decided and answered, and
// what was done, given up and undone. It leaves out retries, runners and what tasks wrote.
type Account struct{ Entries []Entry }

// Entry is one thing that happened. It has one of Decision, Asked, Answer, Work and Stop.
type Entry struct {
	Index int // of its record in the chain
	Time  events.Time

	Decision *fold.Decision
	Input    map[string]any // of a decision to run
	Changes  []Change       // that any other decision has made

	Asked  *fold.Question
	Answer *fold.Answer
	Work   *Work
	Stop   *fold.RunChange // that nobody decided: a failure, or a breakpoint
}

// Work is how some tasks ended.
type Work struct {
	Outcome  fold.Outcome
	Nodes    []Tally
	ForGood  bool          // they were abandoned for good
	LostRace bool          // as others had won
	Undoes   string        // the node whose work they were to undo
	Error    *events.Error // of the first, if they failed
}

// IsRoutine reports whether the tasks simply finished.
func (w *Work) IsRoutine() bool { return w.Outcome == fold.Finished && w.Undoes == "" }

// Take adds what a thread's next record meant.
func (a *Account) Take(e fold.Effects) {
	if e.Decision.Kind == fold.DecidedHandover {
		return
	}
	add := func(entry Entry) {
		entry.Index, entry.Time = e.Record.Index, e.Record.Time
		a.Entries = append(a.Entries, entry)
	}
	for _, attempt := range e.Ended {
		work := workOf(attempt, len(e.Won) > 0)
		if work != nil && !a.extend(work, e.Record) {
			add(Entry{Work: work})
		}
	}
	if isTold(e) {
		add(decisionEntry(e))
	}
	for _, answer := range e.Answered {
		add(Entry{Answer: &answer})
	}
	for _, question := range e.Asked {
		add(Entry{Asked: &question})
	}
	for _, run := range e.Runs {
		if run.Error != nil || run.Breakpoint {
			add(Entry{Stop: &run})
		}
	}
}

// isTold leaves out the decisions that other entries tell of.
func isTold(e fold.Effects) bool {
	kind := e.Decision.Kind
	return e.Decision.Override || kind != "" && kind != fold.DecidedAnswer && kind != fold.DecidedUndo
}

func decisionEntry(e fold.Effects) Entry {
	decision := e.Decision // a copy, which does not keep the checkpoint
	entry := Entry{Decision: &decision}
	for _, run := range e.Runs {
		if run.Request != nil {
			entry.Input = run.Request.Input
		}
	}
	if decision.Kind != fold.DecidedRun {
		entry.Changes = Changes(e)
	}
	return entry
}

// workOf is nil for an attempt that another follows.
func workOf(attempt fold.Attempt, raceIsWon bool) *Work {
	failure := attempt.Failure
	if attempt.Outcome == fold.Asked || failure != nil && failure.RetryAt != 0 {
		return nil
	}
	work := &Work{Outcome: attempt.Outcome, Nodes: []Tally{{attempt.Node.Name, 1}}, ForGood: attempt.ForGood}
	work.LostRace = attempt.ForGood && raceIsWon
	if attempt.Undoes != nil {
		work.Undoes = attempt.Undoes.Node
	}
	if failure != nil {
		work.Error = &failure.Error
	}
	return work
}

// extend counts a task in the last entry if that is of its sort, so that a loop or a fan-out takes one entry.
func (a *Account) extend(work *Work, r *events.Record) bool {
	if len(a.Entries) == 0 {
		return false
	}
	entry := &a.Entries[len(a.Entries)-1]
	last := entry.Work
	switch {
	case last == nil || last.Outcome != work.Outcome || last.ForGood != work.ForGood || last.Undoes != work.Undoes:
		return false
	case !work.IsRoutine() && entry.Index != r.Index:
		return false
	case work.Error != nil && last.Nodes[0].Node != work.Nodes[0].Node:
		return false
	}
	entry.Index, entry.Time = r.Index, r.Time
	at := slices.IndexFunc(last.Nodes, func(t Tally) bool { return t.Node == work.Nodes[0].Node })
	if at < 0 {
		last.Nodes = append(last.Nodes, work.Nodes[0])
	} else {
		last.Nodes[at].Tasks++
	}
	return true
}
