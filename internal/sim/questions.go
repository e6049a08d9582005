package sim

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// givenAnswer is what a caller saw when it gave an answer.
type givenAnswer struct {
	question string
	named    bool
	to       *thread
	settled  int // of that thread
}

// checkAnswers lets an answer without a name reach a later question only if the one
// that its giver saw may have had an answer from someone else.
func (t *thread) checkAnswers(r *events.Record) {
	settles := r.Type == events.TypeDelete || r.Index == 0
	for _, answer := range r.Answers {
		given, byCaller := t.m.given[answer.Value]
		settles = settles || byCaller || isDecision(answer)
		unsettled := given.to == t && given.settled == t.settled // a subgraph takes what its owner has taken
		if byCaller && answer.Interrupt != given.question && (given.named || unsettled) {
			t.violate(checkAnswers, "the answer %v to %s is recorded for %s",
				answer.Value, given.question, answer.Interrupt)
		}
	}
	if settles {
		t.settled++
	}
}

// checkQueue requires that queued runs wait while the thread is paused, unless a new run has come.
func (t *thread) checkQueue(r *events.Record) {
	if r.Run != nil {
		if _, known := t.accepted[r.Run.ID]; !known {
			t.accepted[r.Run.ID] = r.Index
		}
	}
	starts := r.Run != nil && (r.Source == events.SourceInput || r.Type == events.TypePause)
	mustWait := func(run *events.Run) bool { return run.ID == r.Run.ID && !t.mayStart(run) }
	if starts && slices.ContainsFunc(t.queued, mustWait) {
		t.violate(checkAnswers, "the queued run %s drops a run that waits for a person", r.Run.ID)
	}
	switch {
	case r.Type == events.TypeEnqueue:
		t.overruled = t.overruled || t.paused() && r.Run.Input != nil && !r.Run.AfterDone && !t.replay.HoldsQueue()
	case r.Type == events.TypeDequeue:
		overrules := func(run *events.Run) bool { return run.ID != r.Run.ID && !run.AfterDone }
		t.overruled = t.overruled && slices.ContainsFunc(t.queued, overrules)
	case starts || r.Type == events.TypeBarrier || r.Type == events.TypeResume:
		t.overruled = false
	}
}

func (t *thread) paused() bool {
	if !t.exists() {
		return false
	}
	return t.last.Status == events.Interrupted || t.last.Status == events.Failed && len(t.told[t.head].Interrupts) > 0
}

// mayStart reports whether a queued run is free to start on a thread that is not running.
func (t *thread) mayStart(run *events.Run) bool {
	if run.AfterDone {
		return t.last.Status == events.Done
	}
	return run.Input == nil || (t.overruled || !t.paused()) && !t.replay.HoldsQueue()
}
