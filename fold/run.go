package fold

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const maxQueuedRuns = 10_000

// Start begins a run now. It drops an unfinished superstep, so the caller
// enqueues instead if the thread is busy.
func (t *Thread) Start(stamp Stamp, run *events.Run) (*Proposal, error) {
	before, input, err := t.admit(run, stamp.Stops)
	if err != nil {
		return nil, err
	}
	return t.start(stamp, run, before, input)
}

// admit checks a run against the thread and its definition.
func (t *Thread) admit(run *events.Run, stops events.Stops) (*state, *Contribution, error) {
	g, err := t.definitions(run.Version)
	if err != nil {
		return nil, nil, err
	}
	if err := CheckGraph(t.Header().Thread, t.Header().Graph, g.Name); err != nil {
		return nil, nil, err
	}
	for _, argument := range []struct {
		name  string
		value map[string]any
	}{{"input", run.Input}, {"context", run.Context}, {"metadata", run.Metadata}} {
		if err := checkArgument(argument.name, argument.value); err != nil {
			return nil, nil, err
		}
	}
	if err := checkStops(g, stops); err != nil {
		return nil, nil, err
	}
	before, err := t.state().under(g)
	if err != nil {
		return nil, nil, refusal.Refused(
			"the state of the thread %q does not fit this definition of %q: %v; move the thread with engine migrate",
			t.record.Thread, g.Name, err)
	}
	before, err = t.inherit(before, run)
	if err != nil {
		return nil, nil, err
	}
	input := before.contribute(graph.Start, run.ID, run.Input)
	if failure := before.checkContribution(input); failure != nil {
		return nil, nil, refusal.WrongCall("%w", failure)
	}
	return before, input, nil
}

// checkArgument holds a caller's value to the limits.
func checkArgument(name string, v any) error {
	if err := events.CheckValue(v); err != nil {
		return refusal.WrongCall("%w", events.Errorf(events.BadValue, "the %s: %v", name, err))
	}
	if size := events.JSONSize(v); size > events.MaxValueBytes {
		return refusal.WrongCall("%w", events.Errorf(events.TooLarge, "the %s has %d bytes, and the limit is %d MiB",
			name, size, events.MaxValueBytes>>20))
	}
	return nil
}

func (t *Thread) start(stamp Stamp, run *events.Run, before *state, input *Contribution) (*Proposal, error) {
	failure := before.route(input)
	if failure != nil {
		return t.failToStart(stamp, run, before.graph.Name, failure)
	}
	contributions := []*Contribution{input}
	changed, next, failure := before.step(plan{}, contributions)
	if failure != nil {
		return t.failToStart(stamp, run, before.graph.Name, failure)
	}
	r := t.draft(stamp, events.TypeBarrier)
	r.Source, r.Run, r.Runner, r.Warnings = events.SourceInput, run, stamp.Runner, t.dropsSuperstep()
	return t.proposeBarrier(r, changed, contributions, next)
}

func (t *Thread) dropsSuperstep() []string {
	dropped := slices.Compact(t.forwardPlan().nodes())
	if len(dropped) == 0 {
		return nil
	}
	return []string{"this run dropped the unfinished superstep of " + listOf(dropped) + ", which stays in the log; " +
		"give no input to resume a thread"}
}

// failToStart keeps the run, so that a resume tries it again.
func (t *Thread) failToStart(stamp Stamp, run *events.Run, graphName string, failure *events.Error) (*Proposal, error) {
	r := t.draft(stamp, events.TypePause)
	r.Run, r.Graph = run, graphName
	r.Warnings = append(t.dropsSuperstep(), t.dropsUnstarted(r)...)
	return t.fail(r, failure)
}

// Enqueue makes a run wait for its turn.
func (t *Thread) Enqueue(stamp Stamp, run *events.Run) (*Proposal, error) {
	before, _, err := t.admit(run, stamp.Stops)
	if err != nil {
		return nil, err
	}
	if len(t.control.Queue) >= maxQueuedRuns {
		return nil, refusal.Refused(
			"the thread %q has %d queued runs, which is the limit; try again when some have run",
			t.record.Thread, maxQueuedRuns)
	}
	r := t.draft(stamp, events.TypeEnqueue)
	r.Run, r.Graph = run, before.graph.Name
	if t.overrules(run) {
		r.Warnings = t.dropsSuperstep()
	}
	return t.propose(r, nil, nil)
}

func (t *Thread) startQueued(stamp Stamp) (*Proposal, error) {
	at := t.nextQueued(stamp.Now)
	if at < 0 {
		return nil, nil
	}
	queued := t.control.Queue[at]
	stamp.Actor, stamp.Reason, stamp.Trace, stamp.Stops = queued.Actor, queued.Reason, queued.Trace, queued.Stops
	stamp.Credentials = queued.Credentials
	if queued.Run.Input == nil && len(t.superstep.tasks) > 0 && t.control.Unstarted == nil && !t.Undone() {
		r := t.draft(stamp, events.TypeResume)
		r.Run, r.Status = queued.Run, events.Running
		return t.propose(r, nil, nil)
	}
	return t.startAccepted(stamp, t.versioned(queued))
}

// startAccepted starts a run that has been acknowledged, so a refusal is its failure.
func (t *Thread) startAccepted(stamp Stamp, run *events.Run) (*Proposal, error) {
	if _, err := t.definitions(run.Version); err != nil {
		return nil, err
	}
	before, input, err := t.admit(run, stamp.Stops)
	if err != nil {
		return t.failToStart(stamp, run, t.record.Graph, events.Errorf(events.BadValue, "%v", err))
	}
	return t.start(stamp, run, before, input)
}

// Resume goes on with an unfinished thread. An answer with no interrupt is for the only one
// that is open, or is a map; see [Thread.AnswersOf]. It returns nil if there is nothing to record.
func (t *Thread) Resume(stamp Stamp, answers []events.Answer, metadata map[string]any) (*Proposal, error) {
	if t.Undone() {
		return nil, refusal.Refused("the run of the thread %q %w; start a new one with an input",
			t.record.Thread, ErrUndone)
	}
	answers, err := t.place(stamp, answers)
	if err != nil {
		return nil, err
	}
	if t.control.Unstarted != nil {
		return t.startAccepted(stamp, t.control.Unstarted)
	}
	answers = append(answers, t.expiredAnswers(stamp.Now)...)
	status := t.Header().Status
	waits := status == events.Interrupted && t.superstep.onlyAsks() && stamp.Ticket == ""
	if len(answers) == 0 && (status == events.Running || status == events.Done || waits) {
		return nil, nil
	}
	if status == events.Running {
		stamp.Stops = events.Stops{} // the answers join a run, which has its own
	} else if err := checkStops(t.state().graph, stamp.Stops); err != nil {
		return nil, err
	}
	r := t.draft(stamp, events.TypeResume)
	r.Status, r.Answers, r.Metadata = events.Running, answers, metadata
	r.Context = changedKeys(t.control.Current.Context, stamp.Context)
	if r.Context != nil {
		if err := checkArgument("context", overlay(t.control.Current.Context, r.Context)); err != nil {
			return nil, err
		}
	}
	return t.propose(r, nil, nil)
}

// onlyAsks reports whether no task can go on without an answer.
func (s *superstep) onlyAsks() (asks bool) {
	for i := range s.tasks {
		t := &s.tasks[i]
		if t.phase == asking && len(t.asks) > 0 {
			asks = true
		} else if !t.over() && !t.finished() {
			return false
		}
	}
	return asks
}

// Dequeue cancels a run that waits for its turn, and leaves the thread as it is.
func (t *Thread) Dequeue(stamp Stamp, run string) (*Proposal, error) {
	r := t.draft(stamp, events.TypeDequeue)
	r.Run = &events.Run{ID: run}
	return t.propose(r, nil, nil)
}

// Claim names the stamp's runner as the one that drives the thread. With none,
// it says that the last one has left, and has not crashed.
func (t *Thread) Claim(stamp Stamp) (*Proposal, error) {
	r := t.draft(stamp, events.TypeClaim)
	r.Runner = stamp.Runner
	return t.propose(r, nil, nil)
}

// Create makes a thread that has had no run.
func (t *Thread) Create(stamp Stamp, metadata map[string]any) (*Proposal, error) {
	if t.Exists() {
		return nil, refusal.Refused("the thread %q exists", t.record.Thread)
	}
	if err := checkArgument("metadata", metadata); err != nil {
		return nil, err
	}
	r := t.draft(stamp, events.TypeCreate)
	r.Metadata = metadata
	return t.propose(r, nil, nil)
}

// Delete returns the tombstone, whose parent is the head that it replaces.
func (t *Thread) Delete(stamp Stamp) (*Proposal, error) {
	r := t.draft(stamp, events.TypeDelete)
	r.Status, r.Positions, r.Undoing = events.Deleted, t.control.Positions, false
	r.Reused = stamp.Reused
	return t.propose(r, nil, nil)
}

// Salvage returns a thread that knows only its last record. It is for deleting
// a thread whose log is damaged, and for nothing else.
func Salvage(head []byte) (*Thread, error) {
	r, err := events.ParseRecord(head)
	if err != nil {
		return nil, err
	}
	return &Thread{record: r, head: events.DigestOf(head), superstep: &superstep{}}, nil
}
