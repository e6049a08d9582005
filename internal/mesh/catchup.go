package mesh

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

const (
	// stallLimit bounds how long a signal waits for a trigger that does not move.
	stallLimit = 30 * time.Second
	// The pause between two looks at a trigger grows from the one to the other.
	firstCatchUpPoll = 2 * time.Millisecond
	lastCatchUpPoll  = 250 * time.Millisecond
)

var errStalled = errors.New("a trigger does not move")

func startsRuns(t *graph.Trigger) bool { return t.Signal == "" && !t.Cancel }

func commandsRuns(t *graph.Trigger) bool { return !startsRuns(t) }

// Reach is part of [service.Triggers].
func (ts *triggers) Reach(graphName string) bool {
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	g := ts.graphs[graphName]
	return g != nil && slices.ContainsFunc(g.Triggers, commandsRuns)
}

// CatchUp is part of [service.Triggers].
func (ts *triggers) CatchUp(ctx context.Context, graphName, thread string, upTo time.Time) error {
	if !ts.Reach(graphName) {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ts.ctx, cancel)() // the triggers stop with the server
	if !upTo.IsZero() {
		for _, t := range ts.readersOf(graphName, commandsRuns) {
			if err := t.catchUp(ctx, upTo); err != nil {
				return err
			}
		}
	}
	_, err := ts.early.sendWaiting(ctx, events.KeyOf(thread))
	return err
}

// awaitStarters lets the triggers that start a graph's runs get past a time. A signal
// that overtook the message which starts its run would go to the run before, or to none.
func (ts *triggers) awaitStarters(ctx context.Context, graphName string, past time.Time) error {
	for _, starter := range ts.readersOf(graphName, startsRuns) {
		if err := starter.catchUp(ctx, past); err != nil && !errors.Is(err, errStalled) {
			return err
		}
	}
	return nil
}

// readersOf returns those of a graph's triggers that read a stream, and are wanted.
func (ts *triggers) readersOf(graphName string, wanted func(*graph.Trigger) bool) (readers []*trigger) {
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	g := ts.graphs[graphName]
	if g == nil {
		return nil
	}
	for _, t := range g.Triggers {
		if served := ts.served[idOf(g, t)]; served != nil && served.feed != nil && wanted(t) {
			readers = append(readers, served)
		}
	}
	return readers
}

// progress is how far a trigger had come, in any service, when it was last looked at.
type progress struct {
	asked   time.Time // by this process's clock
	idle    bool      // it had no message left
	reached time.Time // its position, by the server's clock
}

// lastLook lets all who wait for a trigger share their requests.
type lastLook struct {
	mutex sync.Mutex
	progress
}

// catchUp returns once the trigger has dealt with the messages that were stored up to a time.
func (t *trigger) catchUp(ctx context.Context, past time.Time) error {
	var reached time.Time
	moved := time.Now()
	for poll := firstCatchUpPoll; time.Since(moved) < stallLimit; poll = min(2*poll, lastCatchUpPoll) {
		now, err := t.look(ctx, past)
		if err != nil || now.idle || now.reached.After(past) {
			return err
		}
		if now.reached.After(reached) {
			reached, moved = now.reached, time.Now()
		}
		if !clock.Sleep(ctx, poll) {
			return ctx.Err()
		}
	}
	return errStalled
}

// look asks the server, unless the last answer is past a time, or was asked for after this call began.
func (t *trigger) look(ctx context.Context, past time.Time) (progress, error) {
	began := time.Now()
	t.last.mutex.Lock()
	defer t.last.mutex.Unlock()
	if t.last.reached.After(past) || t.last.asked.After(began) {
		return t.last.progress, nil
	}
	now := progress{asked: time.Now(), reached: t.last.reached}
	waiting, held, err := t.feed.Backlog(ctx)
	if outage(err) {
		return now, err
	}
	now.idle = err != nil || waiting == 0 && held == 0 // one that lacks its stream or its consumer says so itself
	if !now.idle {
		position, err := t.position(ctx)
		if outage(err) {
			return now, err
		}
		now.reached = position.Time
	}
	t.last.progress = now
	return now, nil
}
