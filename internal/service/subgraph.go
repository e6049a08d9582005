package service

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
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
		return &events.Write{Error: events.Errorf(events.BadValue,
			"a Send to the subgraph %q needs an object as its input, not a value of type %s", g.Name, events.Kind(task.Input))}, nil
	}
	takeBack := s.reader.Lend(task.Checkpoint)
	defer takeBack()
	child := fold.Subgraph{Node: task.Node.Name, Task: task.Message.ID}.Thread(owner)
	s.Handoff(events.KeyOf(child), task.Message.Ticket+"/"+strconv.Itoa(len(task.Forward))) // its actor may still be ending the last attempt
	outcome, err := s.do(ctx, &operation{
		thread: child, owner: owner, wait: Attend, creates: true, onSubgraph: true, parkable: true, repeats: true,
		decide: func(t *turn) (*fold.Proposal, error) { return t.ensureSubgraph(task) },
	})
	if refused, isCoded := errors.AsType[*events.Error](err); isCoded && errors.Is(err, fold.ErrWrongCall) {
		return &events.Write{Error: events.Errorf(refused.Code, "the subgraph %q: %s", g.Name, refused.Message)}, nil
	}
	if err == nil && outcome.Status != events.Cancelled {
		return subgraphWrite(outcome), nil
	}
	if !errors.Is(err, errParked) {
		select { // its owner is probably being cancelled or deleted too
		case <-time.After(subgraphRetry):
		case <-ctx.Done():
		}
	}
	return nil, err
}

func (t *turn) ensureSubgraph(task *fold.Task) (*fold.Proposal, error) {
	t.stamp.Owner, t.stamp.Ticket = task.Message.Thread, task.Message.Ticket
	ranFor, _ := t.Handover()
	switch status := t.Header().Status; {
	case !t.Exists():
		if err := t.mayReplaceTombstone(task); err != nil {
			return nil, err
		}
		return t.startSubgraph(task)
	case status == events.Done:
		return nil, nil
	case status == events.Running || ranFor == task.Message.Ticket && status != events.Cancelled:
		return t.forward(task.Forward)
	case task.Message.Attempt > 1 && t.Version() != task.Node.Subgraph.Version:
		return t.mendSubgraph(task)
	}
	open := t.Result(t.stamp.Now).Interrupts
	return t.resume(slices.DeleteFunc(slices.Clone(task.Answers), func(answer events.Answer) bool {
		return !slices.ContainsFunc(open, func(ask events.Interrupt) bool { return ask.ID == answer.Interrupt })
	}), nil)
}

func (t *turn) startSubgraph(task *fold.Task) (*fold.Proposal, error) {
	t.takeOver(task.Node.Subgraph.Version)
	return t.Start(t.stamp, task.SubgraphRun(t.a.s.NewID()))
}

// mendSubgraph moves a subgraph that has failed to the definition which its owner's migration has given it.
func (t *turn) mendSubgraph(task *fold.Task) (*fold.Proposal, error) {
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
func (t *turn) mayReplaceTombstone(task *fold.Task) error {
	if t.Record() == nil {
		return nil
	}
	owner, err := t.a.s.reader.Open(t.a.s.ctx, task.Message.Thread)
	if err == nil && !owner.Awaits(task.Message.Ticket) {
		err = history.NoThread(t.stamp.Thread, t.Record())
	}
	return err
}

// forward passes on the first of its owner's signals that a subgraph has not had.
func (t *turn) forward(signals []*fold.Signal) (*fold.Proposal, error) {
	for _, signal := range signals {
		stamp := t.stamp
		stamp.Origin, stamp.Actor, stamp.Reason = events.Origin{Request: signal.ID}, signal.Actor, signal.Reason
		if _, had := t.Repeats(stamp.Origin); !had {
			return t.Signal(stamp, signal.Signal)
		}
	}
	return nil, nil
}

// subgraphLeft notes a subgraph whose goroutine has ended without a result.
func (a *actor) subgraphLeft(out output) {
	if errors.Is(out.err, errParked) && !out.task.stopped {
		a.noteAway(out.task.Message.Ticket, out.task.Task)
		return
	}
	if !errors.Is(out.err, errParked) {
		a.warn("a subgraph cannot go on for now", out.err)
	}
	a.again, a.stale = append(a.again, out.task.Task), true
}

// takeBack looks again at the subgraphs that have stopped while they were parked.
func (a *actor) takeBack(tickets []string) {
	for _, ticket := range tickets {
		if task := a.local[ticket]; task != nil {
			task.stopped = true
		}
		if task := a.away[ticket]; task != nil && !isQueued(task) {
			delete(a.away, ticket)
			a.again = append(a.again, task)
		}
	}
}

// tellOwner passes on that a subgraph has stopped. Those who woke the subgraph
// then wait for its owner, so the news is not lost with this process.
func (a *actor) tellOwner() {
	h := a.thread.Header()
	if h.Owner == "" || h.Status == events.Running || h.Status == events.Cancelled || !a.s.serving.Load() {
		return
	}
	ticket, _ := a.thread.Handover()
	a.s.Handoff(events.KeyOf(h.Owner), "stopped "+string(a.key)) // an answer may just have woken the owner too
	wakes := a.wakes
	for _, w := range wakes {
		w.stopped, w.recheck = ticket, false // the owner need not look at its other subgraphs
	}
	if a.s.post(events.KeyOf(h.Owner), func(m *mail) {
		m.stopped, m.wakes = append(m.stopped, ticket), append(m.wakes, wakes...)
	}) == nil {
		a.wakes = nil
	}
}
