package ops

import (
	"context"
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
)

// The wrong calls among requests that go on with a thread.
var (
	ErrOtherContext = errors.New("only a run that has stopped, with none queued behind it, takes another context")
	ErrNamedAnswer  = errors.New("an answer from an earlier checkpoint cannot name its interrupt, whose ID changes")
)

// starter takes one [RunRequest] to its records.
type starter struct {
	RunRequest
	engine   *Engine
	run      *events.Run
	prelude  prelude
	warnings []string

	// A rewind drops the open interrupts. So a request with an answer first runs the task of the step
	// askedAt up to its question again, and sets asksAgain. The answer follows in a second operation.
	asksAgain bool
	askedAt   int
	answer    any
	repeated  bool // an earlier try of the request got that far
}

func (e *Engine) newStarter(request RunRequest) *starter {
	st := &starter{RunRequest: request, engine: e, run: request.run(e.runner.NewID())}
	if request.Alone {
		st.run.ID = request.Thread
	}
	st.prelude = prelude{
		engine: e, by: request.Caller, ifBusy: request.IfBusy, from: request.From, joins: request.Answers != nil,
		checkEdit: st.checkEdit, finish: st.finish,
	}
	if request.Delay > 0 {
		st.run.NotBefore = now().Add(request.Delay)
	}
	if request.Update != nil || request.Goto != nil {
		st.prelude.update = &UpdateRequest{Values: request.Update, Graph: request.Graph, goTo: request.Goto}
	}
	return st
}

func (st *starter) decide(ctx context.Context, t *service.Turn) (*fold.Proposal, error) {
	st.warnings, st.asksAgain = nil, false
	switch {
	case st.Alone && t.Exists():
		return nil, exists(st.Thread)
	case st.Alone && t.Record() != nil:
		return nil, refusal.Refused(
			"a request with this ID has run already, and its thread is deleted; use a new ID to run again")
	case st.IfBusy == OnlyNew && t.Exists():
		return nil, nil
	}
	if err := fold.CheckGraph(st.Thread, t.Header().Graph, st.Graph.Name); err != nil {
		return nil, err
	}
	if st.Reentry != nil && !st.edits() && len(t.Interrupts()) > 0 {
		return st.reenter(ctx, t)
	}
	if st.Answers != nil {
		st.answer = st.answers(t)[0].Value // without the ID of an interrupt that an edit may drop
	}
	if _, err := st.engine.identify(ctx, t, st.Answers); err != nil {
		return nil, err
	}
	if call, repeated := t.Repeats(partOrigin(t, askAgainSuffix)); repeated {
		st.repeated, st.asksAgain, st.askedAt = true, t.Call() == call, t.StepBefore()
		t.WaitFor(call)
		return nil, nil
	}
	return st.prelude.decide(ctx, t)
}

// reenter leaves out the answers that are for the caller's other questions.
func (st *starter) reenter(ctx context.Context, t *service.Turn) (*fold.Proposal, error) {
	var answers []events.Answer
	for _, ask := range t.Interrupts() {
		if value, given := st.Reentry[ask.ID]; given {
			answers = append(answers, events.Answer{Interrupt: ask.ID, Value: value})
		}
	}
	if _, err := st.engine.identify(ctx, t, answers); err != nil {
		return nil, err
	}
	return t.ResumeRun(answers, st.Metadata)
}

// finish proposes the record that starts, enqueues or resumes the run.
func (st *starter) finish(t *service.Turn, edited bool) (*fold.Proposal, error) {
	h, c := t.Header(), t.Checkpoint()
	continues := st.Continue && st.Input == nil && c != nil
	if continues && st.Delay == 0 {
		if err := st.setContext(t); err != nil {
			return nil, err
		}
	}
	switch {
	case st.Delay > 0:
		return st.engine.startOrEnqueue(t, st.run, true)
	case st.Answers != nil && edited && len(t.Interrupts()) == 0:
		st.asksAgain, st.askedAt = true, h.Step
		t.SetOrigin(partOrigin(t, askAgainSuffix))
		return t.ResumeRun(nil, st.Metadata)
	case st.Answers != nil && st.IfBusy == Reject && h.Status == events.Running:
		return nil, busyError(h.Thread)
	case st.Answers != nil:
		return t.ResumeRun(st.answers(t), st.Metadata)
	case st.Input == nil && edited, continues && h.Status == events.Done && h.Queued == 0:
		return t.ResumeRun(nil, st.Metadata)
	}
	proposal, warnings, err := st.engine.decideRun(t, &st.RunRequest, st.run)
	st.warnings = warnings
	return proposal, err
}

// setContext makes the resume that follows set the request's keys in the context of its run.
func (st *starter) setContext(t *service.Turn) error {
	if !t.ChangesContext(st.run.Context) {
		return nil
	}
	if st.prelude.sawRunning || t.NextRun() != nil || t.FailedStart() != nil {
		return refusal.WrongCall("%w", ErrOtherContext)
	}
	t.SetContext(st.run.Context)
	return permit(st.Caller, editThreads)
}

// answers reads the request's answers. To name the last checkpoint is to name its only question.
func (st *starter) answers(t *service.Turn) []events.Answer {
	answers := st.Answers
	if len(answers) == 1 && answers[0].Interrupt == "" {
		answers = t.AnswersOf(answers[0].Value)
	}
	if st.From != nil && *st.From == t.Header().Step {
		return forOnly(t.Interrupts(), answers)
	}
	return answers
}

// forOnly gives an answer that names no interrupt to the only open one, if there is just one.
// An approval takes only an answer whose giver has named it.
func forOnly(open []events.Interrupt, answers []events.Answer) []events.Answer {
	if len(open) != 1 || answers[0].Interrupt != "" || open[0].Approval != nil {
		return answers
	}
	named := slices.Clone(answers)
	named[0].Interrupt = open[0].ID
	return named
}

// checkEdit refuses an edit after which the request's answer could reach another question.
func (st *starter) checkEdit(t *service.Turn, rewinds bool) error {
	if st.Answers == nil {
		return nil
	}
	if slices.ContainsFunc(t.Interrupts(), func(ask events.Interrupt) bool { return ask.Approval != nil }) {
		return refusal.WrongCall("an edit makes the open approval ask anew, so no answer can come with it; " +
			"edit first, and then answer the new question by its ID")
	}
	answers := st.answers(t)
	if rewinds {
		if len(answers) > 1 || answers[0].Interrupt != "" {
			return refusal.WrongCall("%w", ErrNamedAnswer)
		}
		return nil
	}
	_, err := t.Resume(t.Stamp(), answers, nil)
	return err
}

// answerAgain waits until the call asking has reached its question, and answers that.
// If the call goes past its step, stops without a question or asks for an approval, its outcome is the request's.
func (st *starter) answerAgain(ctx context.Context, asking string) (*Outcome, error) {
	asked, err := st.engine.Await(ctx, AwaitRequest{Caller: st.Caller, Thread: st.Thread, Call: asking})
	if err != nil || asked.Step != st.askedAt || len(asked.Interrupts) == 0 || asked.Interrupts[0].Approval != nil {
		return asked, err
	}
	return st.engine.Resume(ctx, ResumeRequest{
		Caller: st.Caller, Thread: st.Thread, Metadata: st.Metadata, Stops: st.Stops, Wait: st.Wait,
		Answers: forOnly(asked.Interrupts, []events.Answer{{Value: st.answer}}), accepted: st.accepted,
	})
}
