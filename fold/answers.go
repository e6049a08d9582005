package fold

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	// An interrupt's ID ends with a checksum of its first digits, which tells it from any other hash.
	interruptIDDigits = 24
	// A refusal shows this many of the open questions, and this much of each.
	shownQuestions     = 8
	shownQuestionBytes = 300
)

// questions is what a thread remembers so that an answer reaches only the question
// that its giver saw.
type questions struct {
	// ReplacedBy are those who dropped the last question, or have edited the thread since.
	ReplacedBy []string `json:"replaced_by,omitzero"`
	// AskedSince is set once another question has followed the dropped one.
	AskedSince bool `json:"asked_since,omitzero"`
	// QueuedBy holds the actor of the current run, if that waited behind a question.
	QueuedBy []string `json:"queued_by,omitzero"`
	// Unmarked are the IDs of its questions that have no checksum, which format 1 made.
	Unmarked []string `json:"unmarked,omitzero"`
}

// Interrupts lists the open questions.
func (t *Thread) Interrupts() []events.Interrupt {
	if t.control.Unstarted != nil {
		return nil
	}
	return t.superstep.interrupts()
}

func (t *Thread) hasQuestion() bool {
	return t.control.Unstarted == nil && slices.ContainsFunc(t.superstep.tasks, func(task task) bool {
		return len(task.asks) > 0
	})
}

// interruptID names the question that the task at a position asks in the record r.
func (s *superstep) interruptID(r *events.Record, at int) string {
	if r.Format == 1 {
		return shortHash(fmt.Sprint(s.taskID(at), "/", len(s.tasks[at].answers)))
	}
	return withChecksum(shortHash(fmt.Sprint(s.taskID(at), ".", s.tasks[at].dispatch)))
}

func withChecksum(hash string) string {
	id := hash[:interruptIDDigits]
	return id + shortHash(id)[interruptIDDigits:]
}

var hashPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

func isMarked(id string) bool { return hashPattern.MatchString(id) && withChecksum(id) == id }

// noteAsked follows a record in which the tasks at these positions may have asked.
func (t *Thread) noteAsked(ended []int) {
	q, asked := &t.control.Questions, false
	for _, at := range ended {
		for _, interrupt := range t.superstep.tasks[at].asks {
			asked = true
			if !isMarked(interrupt.ID) {
				// Copies of the thread share the array. If this proposal is dropped, the next overwrites the item.
				q.Unmarked = append(q.Unmarked, interrupt.ID)
			}
		}
	}
	if !asked {
		return
	}
	q.AskedSince = len(q.ReplacedBy) > 0
	t.control.Queue = slices.Clone(t.control.Queue)
	for i := range t.control.Queue {
		t.control.Queue[i].BehindQuestion = true
	}
}

// noteReplaced comes before an actor's new run or edit drops the open superstep.
func (t *Thread) noteReplaced(actor string) {
	reasksDropped := len(t.control.Questions.ReplacedBy) > 0 && !t.control.Questions.AskedSince &&
		t.Header().Status != events.Done
	if t.hasQuestion() || reasksDropped {
		t.noteDropped(actor)
	}
}

// noteDropped remembers who has dropped a question that somebody may be about to answer.
func (t *Thread) noteDropped(actor string) {
	q := &t.control.Questions
	if q.AskedSince {
		q.ReplacedBy, q.AskedSince = nil, false
	}
	if !slices.Contains(q.ReplacedBy, actor) {
		q.ReplacedBy = append(slices.Clip(q.ReplacedBy), actor)
	}
}

// noteAnswered follows a record's answers. A question that expires is dropped like any
// other, since its answer may still be on its way.
func (t *Thread) noteAnswered(answers []events.Answer) {
	if !t.hasQuestion() {
		t.control.Questions = questions{Unmarked: t.control.Questions.Unmarked}
	}
	if slices.ContainsFunc(answers, func(a events.Answer) bool { return a.Actor == expiryActor }) {
		t.noteDropped(expiryActor)
	}
}

// AnswersOf reads a value that names no interrupt. As in LangGraph, an object whose keys are
// interrupts' IDs is a map of answers. That holds for an interrupt that is no longer open
// too, since as one answer {ID: false} would count as a yes.
func (t *Thread) AnswersOf(value any) []events.Answer {
	byID, _ := value.(map[string]any)
	var answers []events.Answer
	isMap := false
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if !hashPattern.MatchString(id) {
			return []events.Answer{{Value: value}}
		}
		isMap = isMap || isMarked(id) || slices.Contains(t.control.Questions.Unmarked, id)
		answers = append(answers, events.Answer{Interrupt: id, Value: byID[id]})
	}
	if !isMap {
		return []events.Answer{{Value: value}}
	}
	return answers
}

// place gives each answer its interrupt and its actor.
func (t *Thread) place(stamp Stamp, answers []events.Answer) ([]events.Answer, error) {
	if len(answers) == 0 {
		return nil, nil
	}
	if len(answers) == 1 && answers[0].Interrupt == "" {
		answers = t.AnswersOf(answers[0].Value)
	}
	asks := t.Interrupts()
	if len(asks) == 0 {
		return nil, t.nothingAsked()
	}
	open := make(map[string]events.Interrupt, len(asks))
	for _, ask := range asks {
		open[ask.ID] = ask
	}
	placed := slices.Clone(answers)
	for i := range placed {
		answer := &placed[i]
		if answer.Actor == "" {
			answer.Actor = stamp.Actor
		}
		if answer.Interrupt == "" {
			if err := t.checkUnnamed(answer.Actor, asks); err != nil {
				return nil, err
			}
			answer.Interrupt = asks[0].ID
		}
		ask, isOpen := open[answer.Interrupt]
		if !isOpen {
			return nil, refusal.WrongCall("the interrupt %q is not open; these are: %s",
				answer.Interrupt, showQuestions(asks))
		}
		if err := checkArgument("answer", answer.Value); err != nil {
			return nil, err
		}
		if stamp.Ticket == "" && (isApproval(ask) || answer.Signature != nil) {
			*answer = withGiver(*answer, stamp)
		}
		if isApproval(ask) {
			if err := t.checkGiven(ask, *answer); err != nil {
				return nil, err
			}
		} else if ask.Expires != 0 && ask.Expires <= stamp.Now && t.record.Owner == "" {
			return nil, refusal.WrongCall(
				"the interrupt %s expired at %v; resume without an answer to go on with its default",
				ask.ID, ask.Expires)
		}
		if stamp.Ticket == "" {
			if err := t.checkDecision(*answer); err != nil {
				return nil, err
			}
		}
		open[ask.ID], isOpen = afterAnswer(ask, *answer)
		if !isOpen {
			delete(open, ask.ID)
		}
	}
	return placed, nil
}

func (t *Thread) nothingAsked() error {
	h := t.Header()
	switch {
	case t.control.Unstarted != nil:
		return refusal.WrongCall("the thread %q has no open interrupt, since a later run has failed to start; "+
			"resume it without an answer to try that again, or rewind it to be asked again", h.Thread)
	case h.Status == events.Done:
		return refusal.WrongCall("the thread %q is done, and has no open interrupt to take an answer; "+
			"fork or rewind it to answer again", h.Thread)
	case h.Status == events.Running:
		return refusal.WrongCall("the thread %q is running, and has no open interrupt, so this answer was not taken; "+
			"its history shows whether someone else has answered first", h.Thread)
	}
	return refusal.WrongCall("the thread %q has no open interrupt to take an answer; "+
		"resume it without one, which asks again after an update, fork or rewind", h.Thread)
}

// checkUnnamed refuses an answer without an interrupt's ID, if its giver may mean another question.
func (t *Thread) checkUnnamed(giver string, asks []events.Interrupt) error {
	if len(asks) > 1 {
		return refusal.WrongCall("%d interrupts are open, so name the one to answer: %s",
			len(asks), showQuestions(asks))
	}
	if isApproval(asks[0]) {
		return refusal.WrongCall("an answer to an approval must name its interrupt's ID: %s", showQuestions(asks))
	}
	other := func(actor string) bool { return actor != giver }
	q := t.control.Questions
	var cause string
	if at := slices.IndexFunc(q.QueuedBy, other); at >= 0 {
		cause = fmt.Sprintf("%q queued this run behind the last question", q.QueuedBy[at])
	} else if at := slices.IndexFunc(q.ReplacedBy, other); at >= 0 {
		cause = fmt.Sprintf("the last question was dropped by %q", q.ReplacedBy[at])
	} else {
		return nil
	}
	return refusal.WrongCall(
		"%s, so this answer may be meant for that one; to answer the new one, name its interrupt: %s",
		cause, showQuestions(asks))
}

func showQuestions(asks []events.Interrupt) string {
	var shown []string
	for _, ask := range asks[:min(len(asks), shownQuestions)] {
		value, _ := events.Marshal(ask.Value) // stored values always encode
		shown = append(shown,
			fmt.Sprintf("%s (%s) asks %s", ask.ID, ask.Node, phrase.Clip(string(value), shownQuestionBytes)))
	}
	if len(asks) > len(shown) {
		shown = append(shown, "…")
	}
	return strings.Join(shown, ", ")
}
