package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

// Caller is who makes a call, and why.
type Caller struct {
	Actor, Reason string
	Origin        events.Origin
}

// Wait says whether a call waits for its run.
type Wait int

const (
	// Detach returns once the call is in the log.
	Detach Wait = iota
	// Attend waits until the run stops. If the context ends first, the run is left as a detached one.
	Attend
	// AttendOrCancel is Attend, but if the context ends while this process drives
	// the run, it is cancelled. The outcome then comes with the context's error.
	AttendOrCancel
	// Follow waits until the run stops, and leaves it to a fold service to drive. If the
	// context ends first, the run goes on, and the outcome comes with the context's error.
	Follow
)

// drives reports whether the caller's process runs the tasks, unless another does already.
func (w Wait) drives() bool { return w == Attend || w == AttendOrCancel }

// Outcome is the result of an operation.
type Outcome struct {
	*events.Result
	// Call identifies the run or resume, for [Service.Await].
	Call string
	// Changed is false if the operation had nothing to record, as for a repeat.
	Changed bool
	// Repeated means that the thread had taken a call of this origin already.
	Repeated bool
	// Seq is the sequence of the thread's last record.
	Seq uint64

	updates []map[string]any // a subgraph's, for its owner
	signals []string         // that it has used
}

// operation is one call on a thread. Its decide runs on the thread's actor, and
// again whenever another record has come first.
type operation struct {
	Caller
	s      *Service
	ctx    context.Context
	thread string
	owner  string // if the thread is known to be its subgraph
	stops  events.Stops
	wait   Wait
	decide func(*turn) (*fold.Proposal, error)

	accepted func(call string)

	creates    bool // the thread need not exist
	deletes    bool // it may be damaged, or not exist
	onSubgraph bool // the thread may be a subgraph
	repeats    bool // it decides again after each record, until it has none
	parkable   bool // it stops waiting when the thread is parked
	slot       bool // it needs one of the service's busy slots, which its actor takes over
	waiter     *waiter
}

// turn is what an operation decides with.
type turn struct {
	*history.Thread
	a     *actor
	op    *operation
	stamp fold.Stamp
	// call is what to wait for, if not the thread's call after the proposal.
	call   string
	runner string // another process, which is told when the operation is over
	// onStored, if decide sets it, is called once the proposal is stored. The operation then decides again.
	onStored func()
}

// do runs an operation on its thread's actor, and waits as it says.
func (s *Service) do(ctx context.Context, op *operation) (*Outcome, error) {
	if err := checkCall(op.thread, op.Caller); err != nil {
		return nil, err
	}
	if op.slot {
		select {
		case s.busy <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	op.s, op.ctx = s, ctx
	op.waiter = &waiter{parkable: op.parkable, follows: op.wait == Follow, done: make(chan waited, 1)}
	if err := s.post(events.KeyOf(op.thread), func(m *mail) { m.ops = append(m.ops, op) }); err != nil {
		op.fail(err)
		return nil, err
	}
	select {
	case result := <-op.waiter.done:
		if errors.Is(result.err, errSuperseded) {
			return s.lookUp(ctx, op.thread, op.waiter)
		}
		return result.outcome, result.err
	case <-ctx.Done():
		return s.abandon(ctx, op), ctx.Err()
	}
}

func checkCall(thread string, by Caller) error {
	if err := events.CheckThreadID(thread); err != nil {
		return refusal.WrongCall("%w", err)
	}
	const most = 4 << 10
	for _, text := range [][2]string{{"actor", by.Actor}, {"reason", by.Reason}, {"request ID", by.Origin.Request}} {
		if err := events.CheckValue(text[1]); err != nil {
			return refusal.WrongCall("the %s: %w", text[0], err)
		}
		if len(text[1]) > most {
			return refusal.WrongCall("the %s has %d bytes, and the limit is %d", text[0], len(text[1]), most)
		}
	}
	return nil
}

// fail ends an operation that no actor has finished.
func (op *operation) fail(err error) {
	if op.slot {
		op.slot = false
		<-op.s.busy
	}
	op.waiter.finish(nil, err)
}

// perform runs an operation. A refusal goes to its caller; an error is the store's.
func (a *actor) perform(op *operation) error {
	if op.slot && a.slot {
		<-a.s.busy
	}
	a.slot, op.slot = a.slot || op.slot, false
	t := &turn{a: a, op: op}
	defer t.endYield()
	for {
		if op.creates && a.damage == nil {
			if err := a.vacate(); err != nil {
				return err
			}
		}
		if !op.deletes {
			if err := a.finishRollback(); err != nil {
				return err
			}
		}
		proposal, refused := t.propose()
		if refused != nil {
			op.waiter.finish(nil, refused)
			return nil
		}
		stored, err := t.commit(proposal)
		if err != nil {
			return err
		}
		if stored && t.onStored != nil {
			t.Thread = a.thread
			t.onStored()
			continue
		}
		if proposal == nil || stored && !op.repeats {
			if stored {
				if err := a.finishRollback(); err != nil {
					return err
				}
			}
			t.respond(stored)
			return nil
		}
		if stored {
			continue
		}
		t.askToYield(0) // a thread that commits without a break would always come first
		if err := a.refresh(); err != nil {
			return err
		}
	}
}

func (t *turn) propose() (*fold.Proposal, error) {
	a, op := t.a, t.op
	t.Thread, t.call, t.onStored = a.thread, "", nil
	t.stamp = fold.Stamp{ID: a.s.NewID(), Now: now(), Thread: op.thread, Actor: op.Actor, Reason: op.Reason, Origin: op.Origin}
	t.stamp.Trace, t.stamp.Stops = traceparent.From(op.ctx), op.stops
	call, repeated := t.Repeats(op.Origin)
	switch owner := t.Header().Owner; {
	case op.ctx.Err() != nil:
		return nil, op.ctx.Err()
	case a.damage != nil && !op.deletes:
		return nil, fmt.Errorf("thread %q: %w", op.thread, a.damage)
	case repeated && !op.deletes: // a deletion goes on to purge, so it must see a tombstone
		t.call, op.waiter.repeated = call, true
		return nil, nil
	case !t.Exists() && !op.creates && !op.deletes:
		return nil, history.NoThread(op.thread, t.Record())
	case owner != "" && !op.onSubgraph:
		return nil, refusal.Refused("the thread %q is a subgraph; do this to its owner, %q", op.thread, owner)
	}
	return op.decide(t)
}

// takeOver makes the proposal name this process as the runner, if it is going to drive.
func (t *turn) takeOver(version string) {
	s := t.a.s
	if can, _ := s.canRun(version); can && (t.op.wait.drives() || s.serving.Load()) {
		t.stamp.Runner = s.runners.name()
	}
}

func (t *turn) commit(p *fold.Proposal) (bool, error) {
	switch {
	case p == nil:
		return false, nil
	case t.stamp.Runner != "":
		return t.a.commitAsRunner(p)
	}
	if runner := t.Header().Runner; runner != "" && !t.a.s.runners.isSelf(runner) {
		t.runner = runner
	}
	return t.a.commit(p)
}

func (t *turn) respond(changed bool) {
	a, w := t.a, t.op.waiter
	if w.call, w.changed = t.call, changed; w.call == "" {
		w.call = a.thread.Call()
	}
	running := a.thread.Call() == w.call && a.thread.Header().Status == events.Running
	if t.op.accepted != nil && (changed || running || a.thread.Queued(w.call)) {
		t.op.accepted(w.call)
	}
	if t.op.wait == Detach || !a.thread.Exists() {
		w.finish(a.outcome(w), nil)
		return
	}
	a.waiters = append(a.waiters, w)
}

func (a *actor) outcome(w *waiter) *Outcome {
	outcome := &Outcome{Result: a.thread.Result(now()), Call: w.call, Changed: w.changed, Repeated: w.repeated, Seq: a.thread.RecordSeq}
	if a.thread.Queued(w.call) {
		outcome.Run = w.call
	}
	_, outcome.updates = a.thread.Handover()
	outcome.signals = a.thread.UsedSignals()
	return outcome
}

// askToYield finds out whether the thread's runner is alive, and makes it pause
// until the operation is over.
func (t *turn) askToYield(patience time.Duration) liveness {
	a, runner := t.a, t.a.thread.Header().Runner
	switch {
	case a.driving.Load():
		return driving
	case runner == "" || a.s.runners.isSelf(runner):
		return a.s.runners.whenNotDriving()
	}
	t.runner = runner
	return a.s.runners.ask(a.s.ctx, runner, question{Key: a.key, Yield: true}, patience)
}

func (t *turn) endYield() {
	if t.runner != "" {
		t.a.s.runners.ask(t.a.s.ctx, t.runner, question{Key: t.a.key, Changed: true}, 0)
	}
}
