package sim

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/service"
)

func (cs *callers) anyWait() service.Wait {
	return pick(cs.w.dice, service.Detach, service.Attend, service.AttendOrCancel)
}

func (c *call) token() object { return object{"log": []any{c.id}} }

func (cs *callers) run(thread string) {
	c := cs.begin("run", thread, cs.anyWait())
	request := service.RunRequest{Thread: thread, Wait: c.wait}
	request.IfBusy = pick(cs.w.dice, service.Enqueue, service.Enqueue, service.Enqueue, service.Reject, service.AfterDone)
	if request.IfBusy == service.AfterDone {
		c.wait, request.Wait = service.Detach, service.Detach // its turn may never come
	}
	if c.mustRecord = cs.w.chance(0.85); c.mustRecord {
		request.Input = c.token()
	}
	c.send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		request := request
		request.Caller, request.Graph = by, p.graph
		return p.service.Run(ctx, request)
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
		answer := events.Answer{Value: c.id + "-" + ask.ID[:6]}
		if len(asks) > 1 || cs.w.chance(0.5) {
			answer.Interrupt = ask.ID
		}
		cs.w.monitor.given[answer.Value] = givenAnswer{question: ask.ID, named: answer.Interrupt != "", settled: t.settled}
		answers = append(answers, answer)
	}
	c.mustRecord = answers != nil
	c.send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		return p.service.Resume(ctx, service.ResumeRequest{Caller: by, Thread: thread, Answers: answers, Wait: c.wait})
	}
}

func (cs *callers) cancel(thread string) {
	var run string
	if queued := cs.w.monitor.thread(events.KeyOf(thread)).queued; len(queued) > 0 && cs.w.chance(0.5) {
		run = pick(cs.w.dice, queued...).ID
	}
	cs.begin("cancel", thread, service.Detach).send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		return p.service.Cancel(ctx, by, thread, run)
	}
}

func (cs *callers) update(thread string) {
	c := cs.begin("update", thread, service.Detach)
	asNode := pick(cs.w.dice, "", "", "n0", "n1")
	c.mustRecord = true
	c.send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		return p.service.Update(ctx, service.UpdateRequest{Caller: by, Thread: thread, Values: c.token(), AsNode: asNode})
	}
}

// migrate keeps the definition, which is enough to show that a superstep outlives its checkpoint.
func (cs *callers) migrate(thread string) {
	c := cs.begin("migrate", thread, service.Detach)
	c.mustRecord = true
	c.send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		return p.service.Migrate(ctx, by, thread, fold.Migration{Graph: p.graph})
	}
}

func (cs *callers) anyStep(thread string) int {
	return cs.w.IntN(max(1, len(cs.w.monitor.thread(events.KeyOf(thread)).logs)))
}

func (cs *callers) rewind(thread string) {
	c, step := cs.begin("rewind", thread, service.Detach), cs.anyStep(thread)
	c.mustRecord = true
	c.send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		return p.service.Rewind(ctx, by, thread, step)
	}
}

func (cs *callers) fork(thread string) {
	to, step := pick(cs.w.dice, "b", "c"), cs.anyStep(thread)
	cs.begin("fork", to, service.Detach).send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		return p.service.Fork(ctx, by, thread, step, to)
	}
}

func (cs *callers) signalAny(thread string) {
	cs.signal(thread, pick(cs.w.dice, signalNames...), pick(cs.w.dice, service.Detach, service.Attend))
}

func (cs *callers) signal(thread, name string, wait service.Wait) {
	c := cs.begin("signal", thread, wait)
	c.mustRecord = true
	c.send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		return p.service.Signal(ctx, by, thread, events.Signal{Name: name, Value: c.token()}, wait)
	}
}

func (cs *callers) delete(thread string) {
	cs.begin("delete", thread, service.Detach).send = func(ctx context.Context, p *process, by service.Caller) (*service.Outcome, error) {
		_, err := p.service.Delete(ctx, service.DeleteRequest{Caller: by, Thread: thread})
		return nil, err
	}
}

func (cs *callers) state(thread string) {
	cs.begin("state", thread, service.Detach).send = func(ctx context.Context, p *process, _ service.Caller) (*service.Outcome, error) {
		result, err := p.service.State(ctx, thread)
		if err != nil {
			return nil, err
		}
		return &service.Outcome{Result: result}, nil
	}
}
