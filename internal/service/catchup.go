package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// catchUpLimit is the longest that a timer waits for the messages from before it.
	catchUpLimit = time.Minute
	catchUpRetry = 100 * time.Millisecond
)

// Triggers are what brings signals and cancels to threads some time after they were stored.
type Triggers interface {
	// Reach reports at once whether any signals or cancels the threads of a graph.
	Reach(graph string) bool
	// CatchUp returns once a thread has had those that were stored up to a time. With
	// the zero time, it gets only those that came before the thread did.
	CatchUp(ctx context.Context, graph, thread string, upTo time.Time) error
}

// ListenTo makes each timer wait until the triggers have caught up with it.
func (s *Service) ListenTo(triggers Triggers) { s.triggers.Store(&triggers) }

// catchUp is how far a thread is known to have its signals and cancels.
type catchUp struct {
	early bool        // it has those that came before it
	upTo  events.Time // and those that were stored up to then

	pending chan error // the end of the round that is under way, or nil
	target  events.Time

	raceAfter events.Digest // the record after which a race was last ready to be decided
	raceAt    events.Time   // and when
}

// beforeRace reports, once for each head, that the thread must first take in all that has been stored
// so far. What reaches the runner first is not always what came first.
func (c *catchUp) beforeRace(head events.Digest, at events.Time) bool {
	if c.raceAfter == head {
		return false
	}
	c.raceAfter, c.raceAt = head, at
	return true
}

// awaitCatchUp reports whether the thread must wait for signals and cancels that
// are on their way. A message that was stored before a timer is due must come
// first, and so must one that came before the thread, or its first tasks would run.
//
// The actor itself cannot block, since those messages come to it as operations.
func (a *actor) awaitCatchUp(at events.Time) (next pause, waits bool, _ error) {
	triggers, h, c := a.s.triggers.Load(), a.log.thread.Header(), &a.catchUp
	if triggers == nil {
		return pause{}, false, nil
	}
	if c.pending != nil {
		return a.finishCatchUp()
	}
	due := a.log.thread.Due()
	timerFires := due != 0 && due <= at && due > c.upTo || c.raceAt > c.upTo // a race ends as a timer fires
	begins := !c.early && h.Step == 0 && h.Owner == "" && h.Status == events.Running
	if !timerFires && !begins || h.Owner == "" && !(*triggers).Reach(h.Graph) {
		return pause{}, false, nil
	}
	if a.s.draining.Load() { // the next service fires it
		return a.drainBeforeTimer()
	}
	var upTo time.Time
	if timerFires {
		c.target, upTo = at, at.Std()
	}
	checkpoint := a.log.thread.Checkpoint()
	round := catchUpRound{
		Service: a.s, triggers: *triggers, upTo: upTo,
		takesSignals: checkpoint != nil && len(checkpoint.Graph().Signals()) > 0,
	}
	done := make(chan error, 1)
	c.pending = done
	a.s.working.Go(func() {
		done <- round.run(h)
		a.inbox.notify()
	})
	return pause{sleep: pollEvery}, true, a.log.flush()
}

func (a *actor) finishCatchUp() (next pause, waits bool, _ error) {
	c := &a.catchUp
	select {
	case err := <-c.pending:
		c.pending, a.log.stale = nil, true // another process may have recorded them
		if streams.IsTransient(err) {
			return pause{sleep: catchUpRetry}, true, nil
		}
		a.log.warn("a thread goes on, though signals or cancels from before its timer may still be on their way", err)
		c.early, c.upTo = true, c.target
		return pause{}, true, nil
	default:
		return pause{sleep: pollEvery}, true, a.log.flush()
	}
}

// drainBeforeTimer lets the tasks in flight end, and stores their results.
func (a *actor) drainBeforeTimer() (next pause, waits bool, _ error) {
	if err := a.log.flush(); err != nil || len(a.tasks.local) > 0 {
		return pause{sleep: pollEvery}, true, err
	}
	next, err := a.idle()
	return next, true, err
}

// catchUpRound is the work of catching up, apart from the actor.
type catchUpRound struct {
	*Service
	triggers     Triggers
	upTo         time.Time
	takesSignals bool // or only a cancel can matter, which the owner passes down at once
}

func (r catchUpRound) run(h *events.Header) error {
	ctx, cancel := context.WithTimeout(r.ctx, catchUpLimit)
	defer cancel()
	err := r.reach(ctx, h)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the triggers have not caught up within %v", catchUpLimit)
	}
	return err
}

// reach brings the messages to the outermost thread, and passes its signals down from there.
func (r catchUpRound) reach(ctx context.Context, h *events.Header) error {
	if h.Owner == "" {
		return r.triggers.CatchUp(ctx, h.Graph, h.Thread, r.upTo)
	}
	// Any view will do, and the owner's last record may name thousands of subgraphs, each of which comes here.
	owner, _, err := r.owners.view(ctx, h.Owner, time.Time{})
	if err != nil {
		return err
	}
	if err := r.reach(ctx, owner.header); err != nil || !r.takesSignals {
		return err
	}
	return r.passDown(ctx, h)
}

// passDown gives a subgraph the signals that its owner holds for it, as its task would in time.
func (s *Service) passDown(ctx context.Context, child *events.Header) error {
	var ticket string
	var signals []*fold.Signal
	_, err := s.Do(ctx, Operation{Thread: child.Owner, OnSubgraph: true, Decide: func(t *Turn) (*fold.Proposal, error) {
		ticket, signals = t.Forwarded(child.Thread)
		return nil, nil
	}})
	if err != nil || len(signals) == 0 {
		return err
	}
	_, err = s.Do(ctx, Operation{Thread: child.Thread, OnSubgraph: true, Decide: func(t *Turn) (*fold.Proposal, error) {
		if t.Header().Status != events.Running {
			return nil, nil
		}
		t.stamp.Ticket = ticket
		t.Then(func() {}) // until it has them all
		return t.forward(signals)
	}})
	return err
}
