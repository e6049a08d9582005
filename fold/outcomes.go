package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// applyOutcomes applies the failures and interrupts of a retry, interrupt or
// pause record.
func (t *Thread) applyOutcomes(r *events.Record) error {
	if r.Run != nil { // the run failed before its first checkpoint
		t.noteReplaced(r.Actor)
		t.begin(r)
		t.control.Unstarted = r.Run
	}
	for i := range r.Failures {
		if err := t.applyFailure(&r.Failures[i]); err != nil {
			return err
		}
		t.superstep.tasks[r.Failures[i].Task].failedAt = r.Time
	}
	for _, ask := range r.Asks {
		if err := t.applyAsk(r, ask); err != nil {
			return err
		}
	}
	if r.Relayed != nil {
		if err := t.applyRelayed(r.Relayed); err != nil {
			return err
		}
	}
	t.noteAsked(askingIn(r))
	return nil
}

func (t *Thread) openTask(at int) (*task, error) {
	if at < 0 || at >= len(t.superstep.tasks) || t.superstep.tasks[at].phase != open {
		return nil, fmt.Errorf("it names task %d, which is not open", at)
	}
	return &t.superstep.tasks[at], nil
}

func (t *Thread) applyFailure(f *events.Failure) error {
	task, err := t.openTask(f.Task)
	switch {
	case err != nil:
		return err
	case f.Write != "" && t.superstep.named(f.Task, f.Write) == nil:
		return t.missingWrite(f.Task, f.Write)
	case f.Handled && task.node.OnError == nil && !task.isCalled():
		return fmt.Errorf("it hands a failure to on_error, which node %q lacks", task.node.Name)
	}
	var stillOpen []events.Interrupt // the questions of a subgraph in which another task has failed
	if found := t.superstep.named(f.Task, f.Write); found != nil {
		task.usedSignals = found.write.Signals
		if !f.Handled {
			stillOpen = task.unanswered(found.write.Interrupts)
		}
	}
	if len(task.asks) > 0 && len(stillOpen) == 0 {
		t.noteDropped(string(f.Error.Code))
	}
	t.noteAttempt(f.Task, f.Write)
	task.voidTicket()
	task.failures++
	task.tries++
	task.failure, task.retryAt, task.asks = &f.Error, f.RetryAt, stillOpen
	t.dropSignal(task)
	switch {
	case f.Handled:
		task.phase = handled
	case f.RetryAt == 0:
		task.phase = failed
	}
	return nil
}

func (t *Thread) applyAsk(r *events.Record, ask events.Ask) error {
	task, err := t.openTask(ask.Task)
	if err != nil {
		return err
	}
	found := t.superstep.named(ask.Task, ask.Write)
	if found == nil || !found.write.Pauses() {
		return t.missingWrite(ask.Task, ask.Write)
	}
	if err := t.auditApproval(ask.Task, found); err != nil {
		return err
	}
	w, outdated := found.write, task.outdated
	t.noteAttempt(ask.Task, ask.Write)
	task.voidTicket()
	if outdated { // its question may show values that a migration has changed since
		task.reopen(r)
		return nil
	}
	task.phase, task.since = asking, r.Time
	t.superstep.relays = t.superstep.relays || task.node.Race != nil
	if w.Interrupt.Present {
		id := t.superstep.interruptID(r, ask.Task)
		task.asks = []events.Interrupt{{
			ID: id, Node: task.node.Name, Value: w.Interrupt.Value, Expires: w.Expires, Default: w.Default,
		}}
		if rules := task.node.Approval; rules != nil {
			task.asks[0] = asApproval(task.asks[0], rules, w, r)
		}
		return nil
	}
	task.asks = task.unanswered(w.Interrupts)
	if len(task.asks) < len(w.Interrupts) {
		task.reopen(r)
	}
	return nil
}

// unanswered leaves out the interrupts that a subgraph reports, though they were answered while it ran.
// An approval gets the answers that the subgraph has not had yet.
func (t *task) unanswered(reported []events.Interrupt) (stillOpen []events.Interrupt) {
	for _, ask := range reported {
		isOpen := true
		for _, answer := range Unseen(t.answers, []events.Interrupt{ask}) {
			ask, isOpen = afterAnswer(ask, answer)
		}
		if isOpen {
			stillOpen = append(stillOpen, ask)
		}
	}
	return stillOpen
}

func (t *Thread) applyResume(r *events.Record) error {
	s := t.superstep
	if len(r.Answers) > 0 {
		asker := map[string]*task{}
		for i := range s.tasks {
			for _, ask := range s.tasks[i].asks {
				asker[ask.ID] = &s.tasks[i]
			}
		}
		for _, answer := range r.Answers {
			task := asker[answer.Interrupt]
			if task == nil || task.askNamed(answer.Interrupt) < 0 {
				return fmt.Errorf("it answers the interrupt %s, which is not open", answer.Interrupt)
			}
			if t.Audit {
				if err := auditAnswer(r, task.asks[task.askNamed(answer.Interrupt)], answer); err != nil {
					return err
				}
			}
			task.answer(r, answer)
			if task.isGated() && len(task.asks) == 0 {
				t.passGate(r, task, answer)
			}
		}
		t.noteAnswered(r.Answers)
	}
	t.control.Current.Context = overlay(t.control.Current.Context, r.Context)
	if t.Header().Status == events.Running {
		return nil
	}
	if t.Undone() {
		return errors.New("it resumes a run that has been undone")
	}
	if len(s.tasks) == 0 && !t.Halted() {
		return errors.New("it resumes a thread that has no task")
	}
	t.begin(r)
	contests := s.contests()
	for i := range s.tasks {
		task := &s.tasks[i]
		switch c := contests.of(task); {
		case c != nil && c.unmet() && task.phase == handled:
			task.reopen(r) // its handler can run only in place of the race's target, or beside it
		case c != nil && !c.unmet() && task.phase == failed:
			continue // the race tolerates it
		}
		task.resume(r, s.started)
	}
	return nil
}

// askNamed is the index of an open question, or -1.
func (t *task) askNamed(id string) int {
	return slices.IndexFunc(t.asks, func(ask events.Interrupt) bool { return ask.ID == id })
}

func (t *task) answer(r *events.Record, answer events.Answer) {
	t.answers = append(slices.Clip(t.answers), answer)
	at := t.askNamed(answer.Interrupt)
	answered, staysOpen := afterAnswer(t.asks[at], answer)
	if staysOpen {
		t.asks = slices.Clone(t.asks)
		t.asks[at] = answered
		return
	}
	if t.node.Approval != nil {
		t.decided = answered.Approval
	}
	t.asks = slices.DeleteFunc(slices.Clone(t.asks), func(ask events.Interrupt) bool {
		return ask.ID == answer.Interrupt
	})
	if t.phase == asking {
		t.reopen(r)
	}
}

// resume gives the task a new set of attempts. One that had begun keeps its deadline, unless it has failed.
func (t *task) resume(r *events.Record, started bool) {
	switch {
	case t.phase == failed, t.phase == asking && len(t.asks) == 0:
		t.reopen(r)
	case t.phase != open:
	case !started, r.Format == 1 && t.node.Wait.Delay == 0: // format 1 kept only the end of a sleep
		t.since = r.Time
	case t.retryAt != 0 && t.node.Wait.Delay == 0: // its next attempt begins now, if it had not
		t.since = min(t.retryAt, r.Time)
	}
	t.tries, t.retryAt = 0, 0
}
