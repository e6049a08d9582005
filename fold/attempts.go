package fold

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// Outcome says how an attempt ended.
type Outcome string

// The outcomes of an attempt.
const (
	Finished  Outcome = "finished"  // a step has folded its write
	Failed    Outcome = "failed"    // with its write's error, or the fold's refusal of that write
	TimedOut  Outcome = "timed_out" // no write came in time
	Asked     Outcome = "asked"     // it waits for an answer, or its subgraph for a resume
	Abandoned Outcome = "abandoned" // the run stopped waiting for it; a resume may start it again, unless ForGood
	Discarded Outcome = "discarded" // it had finished, and its superstep was dropped
)

// Attempt is one try of a task.
type Attempt struct {
	Task     string // its task's ID
	Position int    // of that task in its superstep
	Node     *graph.Node
	Step     int // that its superstep writes
	Number   int // from 1
	Began    events.Time
	Undoes   *Debt        // set if it is an undo
	Call     *events.Call // set if another node has called it

	// The rest is set once it has ended.
	Outcome Outcome
	Ended   events.Time
	// Write is the one that it ended with, or nil. If a step has folded one that
	// has an UpdateRef, it has the Update that this names too. A call's has the Update that it is folded as.
	Write *events.Write
	// Failure is set if it failed or timed out, and says what follows.
	Failure *events.Failure
	// ForGood is set if its whole task is abandoned. That task may have been waiting to start, or for an answer.
	ForGood bool

	secret   string
	dispatch int
	input    events.Optional
	from     *state
}

// Ticket is what the attempt's write must carry.
func (a *Attempt) Ticket() string { return ticketOf(a.secret, a.Task, a.dispatch) }

// Given returns what the task works on: the state, or else the input of its Send.
func (a *Attempt) Given() (state events.State, input any) {
	if a.input.Present {
		return nil, a.input.Value
	}
	return a.from.seenBy(a.Node), nil
}

// GivenUnder is [Attempt.Given] for the node of the same name in another definition, which must have one.
func (a *Attempt) GivenUnder(g *graph.Graph) (state events.State, input any, _ error) {
	if a.input.Present {
		return nil, a.input.Value, nil
	}
	moved, err := a.from.under(g)
	if err != nil {
		return nil, nil, err
	}
	return moved.seenBy(g.Nodes[a.Node.Name]), nil, nil
}

// Graph is the definition that the attempt ran under.
func (a *Attempt) Graph() *graph.Graph { return a.from.graph }

// MessageOf describes an attempt that the thread's last record has started, as its node sees it.
func (t *Thread) MessageOf(a *Attempt) events.Task { return t.messageAt(a.Position) }

func (t *Thread) attemptAt(at int) Attempt {
	s := t.superstep
	task := &s.tasks[at]
	return Attempt{
		Task: s.taskID(at), Position: at, Node: task.node, Step: t.record.Step + 1, Number: task.failures + 1,
		Began: max(task.since, task.retryAt, task.sentAt), Undoes: task.undoes, Call: task.called.by,
		secret: s.secret, dispatch: task.dispatch, input: task.input, from: t.state(),
	}
}

// endedBy lists the attempts that the thread's next record ends.
func (t *Thread) endedBy(r *events.Record) (ended []Attempt) {
	s, forGood := t.superstep, setOf(r.Abandoned)
	byUndo := r.Source == events.SourceUndo || r.Undo != nil // which no resume follows
	end := func(at int, outcome Outcome, write events.Digest, failure *events.Failure) {
		if !s.has(at) {
			return
		}
		a := t.attemptAt(at)
		a.Outcome, a.Failure, a.Ended = outcome, failure, r.Time
		a.ForGood = outcome == Abandoned && forGood[at] || (outcome == Abandoned || outcome == Discarded) && byUndo
		if found := s.named(at, write); found != nil {
			a.Write, a.Ended = s.tasks[at].shown(withFetched(found.write, r.Fetched[write])), found.time
		}
		if a.Ended == 0 {
			a.Ended = r.Time
		}
		a.Ended = max(a.Ended, a.Began) // the clocks may be of two machines
		ended = append(ended, a)
	}
	for at, write := range r.Writes {
		if write != "" { // a failure that on_error took over has ended before
			end(at, Finished, write, nil)
		}
	}
	for _, ask := range r.Asks {
		end(ask.Task, Asked, ask.Write, nil)
	}
	for i, failure := range r.Failures {
		outcome := Failed
		if failure.Write == "" {
			outcome = TimedOut
		}
		end(failure.Task, outcome, failure.Write, &r.Failures[i])
	}
	for _, at := range slices.Concat(r.Abandoned, t.stoppedByUnmetRace(r)) {
		end(at, Abandoned, "", nil)
	}
	drops := dropsTasks(r)
	if !drops && r.Type != events.TypeCancel {
		return ended
	}
	for at := range s.tasks {
		switch task := &s.tasks[at]; {
		case forGood[at]:
		case task.finished() && drops:
			end(at, Discarded, task.results[0].digest, nil)
		case task.phase == open && !task.finished() && t.Header().Status == events.Running:
			end(at, Abandoned, "", nil)
		}
	}
	return ended
}

// Restarted reports whether a runner may have begun the attempt with this ticket, and then
// crashed, left or was cancelled.
func (t *Thread) Restarted(ticket string) bool {
	at, verdict := t.superstep.find(ticket)
	return verdict == Accepted && t.superstep.tasks[at].restarted
}

// noteRunnerStopped marks the open attempts if r ends their runner's turn, since their requests may still be at work.
func (t *Thread) noteRunnerStopped(r *events.Record) {
	runner := t.Header().Runner
	replaced := r.Runner != runner && r.Status == events.Running
	stopped := r.Type == events.TypeCancel || len(t.stoppedByUnmetRace(r)) > 0
	if runner == "" || r.OpensSuperstep() || !replaced && !stopped {
		return
	}
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		task.restarted = task.phase == open
	}
}

func setOf(positions []int) map[int]bool {
	if len(positions) == 0 {
		return nil
	}
	set := make(map[int]bool, len(positions))
	for _, at := range positions {
		set[at] = true
	}
	return set
}

// dropsTasks reports whether a record ends the open superstep without folding it.
// A fork does not: the tasks that it follows are another thread's.
func dropsTasks(r *events.Record) bool {
	return r.IsTombstone() || r.IsCheckpoint() && r.OpensSuperstep() && r.Source != events.SourceLoop
}

func withFetched(write *events.Write, update map[string]any) *events.Write {
	if update == nil {
		return write
	}
	whole := *write
	whole.Update = update
	return &whole
}

// startedSince lists the attempts that the thread's last record has started.
func (t *Thread) startedSince(before priorState) (started []Attempt) {
	r, s := t.record, t.superstep
	if r.Status != events.Running || t.Halted() {
		return nil
	}
	all := r.OpensSuperstep() || before.status != events.Running
	ended := map[int]bool{}
	for _, at := range r.FailedOrAsked() {
		ended[at] = true
	}
	for at := range s.tasks {
		task := &s.tasks[at]
		if task.phase == open && !task.finished() && (all || ended[at] || task.reopened == r.Index) {
			started = append(started, t.attemptAt(at))
		}
	}
	return started
}

// NextDue is [Thread.NextTask] for a reader: it takes an attempt that nothing holds back
// any more, as far as the writes show without being checked. After each record it gives
// them all again. With none, it says when a timer may free one, or zero.
func (t *Thread) NextDue(now events.Time) (due *Attempt, again events.Time) {
	if t.Header().Status != events.Running || t.Halted() {
		return nil, 0
	}
	a := t.superstep.currentForecast()
	at, found := a.next(now)
	for found && a.tasks[at].heldByLimit() {
		at, found = a.next(now)
	}
	if !found {
		return nil, a.due()
	}
	return new(t.attemptAt(at)), 0
}
