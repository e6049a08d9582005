package fold

import (
	"cmp"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// Effects is what one event meant. Readers of the log are views of it, and none
// of them looks at a record's type. It may be kept, but not modified.
type Effects struct {
	// Write is set for a write, which has no other effect until a record names it.
	Write *WriteStatus

	// Record and Digest are set for a record.
	Record *events.Record
	Digest events.Digest
	// Run and Call are the thread's latest after the record; see [RunChange].
	// A tombstone has those of the thread that it deletes.
	Run, Call string
	// Decision is what a person, a caller or a runner decided, if anything.
	Decision Decision
	// Runs are the changes to the thread's runs, in order.
	Runs []RunChange

	// Checkpoint is set for a step. Previous is the one before it, or nil.
	Checkpoint, Previous *Checkpoint
	// NewSuperstep means that the tasks which were open are gone, with their tickets.
	NewSuperstep bool
	// Children are the subgraph tasks of the new superstep.
	Children []Subgraph

	// Ended are the attempts that are over. A finished one ends with the step that folds its write.
	Ended []Attempt
	// Started are the attempts that the run waits for from here on. A delay or a
	// limit may still hold them back; see [Thread.NextDue].
	Started []Attempt

	// Won are the attempts that a race has chosen, with their writes. Its losers are among Ended.
	Won []Attempt

	Asked    []Question
	Answered []Answer
	// Unused are the signals that no run can take from here on.
	Unused []*Signal
}

// WriteStatus says what became of a write when it came.
type WriteStatus struct {
	Verdict Verdict
	Why     error // of a malformed one
	// Attempt is the one whose ticket it has, if that is open. Its Write is this one.
	Attempt *Attempt
}

// Question is an interrupt, with the task that it holds up.
type Question struct {
	events.Interrupt
	Task     string
	Position int // of that task in its superstep
}

// Answer is who answered a question, and with what.
type Answer struct {
	Question Question
	// Answer is complete: what the stored one leaves to its record is filled in.
	events.Answer
	// Approved is the yes or no of an answer to an approval, and nil for any other.
	Approved *bool
}

func answerOf(r *events.Record, question Question, stored events.Answer) Answer {
	a := Answer{Question: question, Answer: stored}
	a.Actor = cmp.Or(a.Actor, r.Actor)
	if a.Time == 0 {
		a.Reason, a.Time = r.Reason, r.Time
		if a.Actor == r.Actor {
			a.Credentials = r.Credentials
		}
	}
	a.Grade = a.Known()
	if isApproval(question.Interrupt) {
		approved, _, _ := readBallot(a.Value)
		a.Approved = &approved
	}
	return a
}

// Step is [Thread.Apply] for a reader that wants to know what the event meant.
func (t *Thread) Step(event events.Decoded) (Effects, error) {
	if event.Write {
		return Effects{Write: t.stepWrite(event)}, nil
	}
	if event.Err != nil {
		return Effects{}, &Fault{Step: t.Header().Step + 1, Cause: event.Err}
	}
	before := t.beforeRecord(event.Record)
	if err := t.ApplyParsed(event.Record, event.Digest); err != nil {
		return Effects{}, err
	}
	return t.effectsSince(before), nil
}

// Effects is what [Thread.Step] gives for the proposed record. It is worked out on demand,
// so call it before the proposal's thread, or the one that proposed it, takes another event.
func (p *Proposal) Effects() Effects {
	return p.Thread.effectsSince(p.proposer.beforeRecord(p.Record))
}

func (t *Thread) stepWrite(event events.Decoded) *WriteStatus {
	if event.Err != nil {
		return &WriteStatus{Verdict: Malformed, Why: event.Err}
	}
	status := &WriteStatus{Verdict: t.OfferParsed(event.Output, event.Digest, event.Time)}
	at, verdict := t.superstep.find(event.Output.Ticket)
	if verdict != Accepted {
		return status
	}
	if status.Verdict == Malformed {
		status.Why = t.superstep.checkWrite(at, event.Output)
	}
	attempt := t.attemptAt(at)
	attempt.Write = t.superstep.tasks[at].shown(event.Output)
	status.Attempt = &attempt
	return status
}

// priorState is what the effects of a record need from the thread that it has not been applied to yet.
type priorState struct {
	status     events.Status
	run, call  string
	checkpoint *Checkpoint
	ended      []Attempt
	questions  map[string]Question // the open ones that the record may answer or repeat
}

// beforeRecord runs before r is checked, so it must not trust the positions that r names.
func (t *Thread) beforeRecord(r *events.Record) priorState {
	before := priorState{
		status: t.Header().Status, run: t.runID(), call: t.Call(),
		checkpoint: t.checkpoint, ended: t.endedBy(r),
	}
	if len(r.Answers)+len(r.Asks)+len(r.Failures) == 0 && r.Relayed == nil {
		return before
	}
	before.questions = map[string]Question{}
	note := func(at int) {
		for _, question := range t.superstep.questionsAt(at) {
			before.questions[question.ID] = question
		}
	}
	for _, at := range askingIn(r) {
		note(at)
	}
	if len(r.Answers) > 0 { // an answer does not name its task
		for at := range t.superstep.tasks {
			note(at)
		}
	}
	return before
}

// effectsSince describes the thread's last record.
func (t *Thread) effectsSince(before priorState) Effects {
	r := t.record
	e := Effects{
		Record: r, Digest: t.head, Run: t.runID(), Call: t.Call(),
		Decision: DecisionOf(r), Runs: t.runChanges(before),
		NewSuperstep: r.OpensSuperstep() || r.IsTombstone(),
		Ended:        before.ended, Started: t.startedSince(before),
		Asked: t.newlyAsked(before), Unused: t.unused,
	}
	if r.IsTombstone() {
		e.Run, e.Call = before.run, before.call
	}
	if r.IsCheckpoint() {
		e.Checkpoint, e.Previous = t.checkpoint, before.checkpoint
	}
	if r.OpensSuperstep() {
		e.Children = t.superstep.subgraphs()
	}
	for _, winner := range r.Won {
		attempt := t.attemptAt(winner.Task)
		attempt.Write = t.superstep.named(winner.Task, winner.Write).write
		e.Won = append(e.Won, attempt)
	}
	for _, answer := range r.Answers {
		e.Answered = append(e.Answered, answerOf(r, before.questions[answer.Interrupt], answer))
	}
	return e
}

// newlyAsked leaves out the open questions that a subgraph reports again.
func (t *Thread) newlyAsked(before priorState) (asked []Question) {
	for _, at := range askingIn(t.record) {
		asked = append(asked, t.superstep.questionsAt(at)...)
	}
	return slices.DeleteFunc(asked, func(question Question) bool {
		_, wasOpen := before.questions[question.ID]
		return wasOpen
	})
}

func (s *superstep) questionsAt(at int) (questions []Question) {
	if !s.has(at) {
		return nil
	}
	for _, ask := range s.tasks[at].asks {
		questions = append(questions, Question{ask, s.taskID(at), at})
	}
	return questions
}

func (s *superstep) subgraphs() (tasks []Subgraph) {
	for at := range s.tasks {
		node := cmp.Or(s.tasks[at].node.Guards, s.tasks[at].node)
		if node.Subgraph != nil && !s.tasks[at].undoesChild() {
			tasks = append(tasks, Subgraph{node.Name, s.taskID(at)})
		}
	}
	return tasks
}

func (s *superstep) has(at int) bool { return at >= 0 && at < len(s.tasks) }

// IsReadyFor reports whether the thread has a record's parent, and the writes that it names.
func (t *Thread) IsReadyFor(r *events.Record) bool {
	ready := r.Parent == t.head
	needs := func(at int, write events.Digest) {
		ready = ready && (write == "" || t.superstep.has(at) && t.superstep.named(at, write) != nil)
	}
	for at, write := range r.Writes {
		needs(at, write)
	}
	for _, failure := range r.Failures {
		needs(failure.Task, failure.Write)
	}
	for _, ask := range r.Asks {
		needs(ask.Task, ask.Write)
	}
	for _, winner := range r.Won {
		needs(winner.Task, winner.Write)
	}
	return ready
}
