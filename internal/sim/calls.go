package sim

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func (cs *callers) anyWait() ops.Wait {
	return pick(cs.w.dice, ops.Detach, ops.UntilStopped, ops.UntilStoppedOrCancel)
}

func (c *call) token() object { return object{"log": []any{c.id}} }

func (cs *callers) run(thread string) {
	c := cs.begin("run", thread, cs.anyWait())
	request := ops.RunRequest{Thread: thread, Wait: c.wait}
	request.IfBusy = pick(cs.w.dice, ops.Enqueue, ops.Enqueue, ops.Enqueue, ops.Reject, ops.AfterDone)
	if request.IfBusy == ops.AfterDone {
		c.wait, request.Wait = ops.Detach, ops.Detach // its turn may never come
	}
	c.mustRecord = cs.w.chance(0.85)
	if c.mustRecord {
		request.Input = c.token()
	}
	c.send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		request := request
		request.Caller, request.Graph = by, p.graph
		return p.engine.Run(ctx, request)
	}
}

func (cs *callers) resume(thread string) {
	c := cs.begin("resume", thread, cs.anyWait())
	var answers []events.Answer
	t := cs.w.monitor.thread(events.KeyOf(thread))
	asks := t.now().Interrupts
	for _, ask := range asks {
		if !cs.w.chance(0.8) {
			continue
		}
		if isGate(ask) {
			answers = append(answers, events.Answer{Interrupt: ask.ID, Value: cs.w.chance(0.7)})
			continue
		}
		answer := events.Answer{Value: c.id + "-" + ask.ID[:6]}
		if len(asks) > 1 || cs.w.chance(0.5) {
			answer.Interrupt = ask.ID
		}
		cs.w.monitor.given[answer.Value] = givenAnswer{
			question: ask.ID, named: answer.Interrupt != "", to: t, settled: t.settled,
		}
		answers = append(answers, answer)
	}
	c.mustRecord = answers != nil
	c.send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		return p.engine.Resume(ctx, ops.ResumeRequest{Caller: by, Thread: thread, Answers: answers, Wait: c.wait})
	}
}

func (cs *callers) cancel(thread string) {
	var run string
	if queued := cs.w.monitor.thread(events.KeyOf(thread)).queued; len(queued) > 0 && cs.w.chance(0.5) {
		run = pick(cs.w.dice, queued...).ID
	}
	c, undo := cs.begin("cancel", thread, ops.Detach), pick(cs.w.dice, ops.Undo, ops.Undo, ops.OnlyStop, ops.NoUndo)
	c.send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		return p.engine.Cancel(ctx, ops.CancelRequest{Caller: by, Thread: thread, Run: run, Undo: undo})
	}
}

func (cs *callers) update(thread string) {
	c := cs.begin("update", thread, ops.Detach)
	asNode := pick(cs.w.dice, "", "", "n0", "n1")
	c.mustRecord = true
	c.send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		return p.engine.Update(ctx, ops.UpdateRequest{Caller: by, Thread: thread, Values: c.token(), AsNode: asNode})
	}
}

// migrate keeps the definition, which is enough to show that a superstep outlives its checkpoint.
func (cs *callers) migrate(thread string) {
	c := cs.begin("migrate", thread, ops.Detach)
	c.mustRecord = true
	c.send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		return p.engine.Migrate(ctx, ops.MigrateRequest{Caller: by, Thread: thread, Graph: p.graph})
	}
}

func (cs *callers) anyStep(thread string) int {
	return cs.w.IntN(max(1, len(cs.w.monitor.thread(events.KeyOf(thread)).logs)))
}

func (cs *callers) rewind(thread string) {
	c, step := cs.begin("rewind", thread, ops.Detach), cs.anyStep(thread)
	c.mustRecord = true
	c.send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		return p.engine.Rewind(ctx, ops.StepRequest{Caller: by, Thread: thread, Step: step})
	}
}

func (cs *callers) fork(thread string) {
	to, step := pick(cs.w.dice, "b", "c"), cs.anyStep(thread)
	cs.begin("fork", to, ops.Detach).send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		return p.engine.Fork(ctx, ops.ForkRequest{Caller: by, Thread: thread, Step: step, To: to})
	}
}

func (cs *callers) signalAny(thread string) {
	cs.signal(thread, pick(cs.w.dice, signalNames...), pick(cs.w.dice, ops.Detach, ops.UntilStopped))
}

func (cs *callers) signal(thread, name string, wait ops.Wait) {
	c := cs.begin("signal", thread, wait)
	c.mustRecord = true
	c.send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		signal := events.Signal{Name: name, Value: c.token()}
		return p.engine.Signal(ctx, ops.SignalRequest{Caller: by, Thread: thread, Signal: signal, Wait: wait})
	}
}

func (cs *callers) delete(thread string) {
	c := cs.begin("delete", thread, ops.Detach)
	c.send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
		_, err := p.engine.DeleteThread(ctx, ops.DeleteRequest{Caller: by, Thread: thread, NoUndo: true})
		return nil, err
	}
}

func (cs *callers) state(thread string) {
	c := cs.begin("state", thread, ops.Detach)
	c.send = func(ctx context.Context, p *process, _ ops.Caller) (*ops.Outcome, error) {
		result, err := p.engine.State(ctx, ops.ThreadRequest{Thread: thread})
		if err != nil {
			return nil, err
		}
		return &ops.Outcome{Result: result}, nil
	}
}
