package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// subgraphRetry is the pause before a subgraph that could not be run is tried again.
const subgraphRetry = 250 * time.Millisecond

// runSubgraph starts, resumes or finds the child thread that does a task, and
// turns its outcome into the task's write. It may be called any number of times.
func (s *Service) runSubgraph(ctx context.Context, task *fold.Task) (*events.Write, error) {
	g, owner := task.Node.Subgraph, task.Message.Thread
	s.reader.Know(g)
	if _, isObject := task.Input.(map[string]any); task.State == nil && !isObject {
		failure := events.Errorf(events.BadValue,
			"a Send to the subgraph %q needs an object as its input, not a value of type %s",
			g.Name, events.Kind(task.Input))
		return &events.Write{Error: failure}, nil
	}
	unpin := s.reader.Pin(task.Checkpoint)
	defer unpin()
	child := task.Child.Thread(owner)
	outcome, err := s.Do(ctx, Operation{
		Thread: child, owner: owner, Wait: untilParked, Target: ExistingOrNew, OnSubgraph: true,
		Decide: func(t *Turn) (*fold.Proposal, error) {
			t.Then(func() {}) // until the subgraph needs nothing more
			return t.ensureSubgraph(task)
		},
	})
	refused, hasCode := errors.AsType[*events.Error](err)
	if hasCode && errors.Is(err, fold.ErrWrongCall) {
		failure := events.Errorf(refused.Code, "the subgraph %q: %s", g.Name, refused.Message)
		return &events.Write{Error: failure}, nil
	}
	switch {
	case err != nil:
	case task.Halts && outcome.Status != events.Done:
		return nil, halted{outcome.owes}
	case task.Undoes != nil && task.Undoes.Child != nil:
		if write := undoWrite(outcome); write != nil {
			return write, nil
		}
	case outcome.Status != events.Cancelled:
		return subgraphWrite(outcome), nil
	}
	if !errors.Is(err, errParked) {
		clock.Sleep(ctx, subgraphRetry) // its owner is probably being cancelled or deleted too
	}
	return nil, err
}

// ensureSubgraph proposes the next record that a subgraph needs to do its owner's task, if any.
func (t *Turn) ensureSubgraph(task *fold.Task) (*fold.Proposal, error) {
	t.stamp.Owner, t.stamp.Ticket, t.stamp.User = task.Message.Thread, task.Message.Ticket, task.Message.User
	t.stamp.SourceKeys = task.SourceKeys()
	if !task.Node.Subgraph.HasApproval() { // one that has keeps the context that it started with
		t.SetContext(task.Message.Context)
	}
	if proposal, decided, err := t.proposeForUndo(task); decided {
		return proposal, err
	}
	ranFor, _ := t.SubgraphResult()
	answers := fold.Unseen(task.Answers, t.Interrupts())
	switch status := t.Header().Status; {
	case !t.Exists():
		if err := t.mayReplaceTombstone(task); err != nil {
			return nil, err
		}
		return t.startSubgraph(task)
	case status == events.Done:
		return nil, nil
	case status == events.Running && len(answers) > 0: // to an approval that it has relayed
		return t.ResumeRun(answers, nil)
	case status == events.Running || ranFor == task.Message.Ticket && status != events.Cancelled:
		return t.forward(task.Forward)
	case task.Message.Attempt > 1 && t.Version() != task.Node.Subgraph.Version:
		return t.migrateSubgraph(task)
	}
	return t.ResumeRun(answers, nil)
}

func (t *Turn) startSubgraph(task *fold.Task) (*fold.Proposal, error) {
	t.TakeOver(task.Node.Subgraph.Version)
	return t.Start(t.stamp, task.SubgraphRun(t.actor.s.NewID()))
}

// migrateSubgraph moves a subgraph that has failed to the definition which its owner's migration has given it.
func (t *Turn) migrateSubgraph(task *fold.Task) (*fold.Proposal, error) {
	if t.Checkpoint() == nil {
		return t.startSubgraph(task)
	}
	t.stamp.Ticket = "" // it has not run for that yet, so a resume follows
	proposal, err := t.Migrate(t.stamp, fold.Migration{Graph: task.Node.Subgraph})
	if err != nil {
		return nil, refusal.WrongCall("%w", events.Errorf(events.BadValue,
			"its thread cannot move to the new definition, so rewind the owner to start it anew: %v", err))
	}
	return proposal, nil
}

// mayReplaceTombstone lets a deleted subgraph start only if its owner waits for
// it now, as one does that was deleted and then imported.
func (t *Turn) mayReplaceTombstone(task *fold.Task) error {
	if t.Record() == nil {
		return nil
	}
	owner, err := t.actor.s.reader.Open(t.actor.s.ctx, task.Message.Thread)
	if err == nil && !owner.Awaits(task.Message.Ticket) {
		err = history.NoThread(t.stamp.Thread, t.Record())
	}
	return err
}

// forward passes on the first of its owner's signals that a subgraph has not had.
func (t *Turn) forward(signals []*fold.Signal) (*fold.Proposal, error) {
	for _, signal := range signals {
		stamp := t.stamp
		stamp.Origin, stamp.Actor, stamp.Reason = events.Origin{Request: signal.ID}, signal.Actor, signal.Reason
		if _, had := t.Repeats(stamp.Origin); !had {
			return t.Signal(stamp, signal.Signal)
		}
	}
	return nil, nil
}

// subgraphWrite turns the outcome of a subgraph into the write of its owner's task.
func subgraphWrite(child *Outcome) *events.Write {
	switch child.Status {
	case events.Interrupted:
		return &events.Write{Interrupts: append([]events.Interrupt{}, child.Interrupts...), Owes: child.owes}
	case events.Failed:
		failure := *child.Error
		where := fmt.Sprintf("the subgraph %q", child.Graph)
		if failure.Node != "" {
			where = fmt.Sprintf("node %q of %s", failure.Node, where)
		}
		failure.Message = where + ": " + failure.Message
		return &events.Write{Error: &failure, Interrupts: child.Interrupts, Signals: child.signals, Owes: child.owes}
	}
	return &events.Write{Updates: append([]map[string]any{}, child.updates...), Signals: child.signals, Owes: child.owes}
}
