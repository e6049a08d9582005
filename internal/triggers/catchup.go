package triggers

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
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

// Reach reports at once whether any trigger signals or cancels the threads of a graph.
func (s *Set) Reach(graphName string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	g := s.graphs[graphName]
	return g != nil && slices.ContainsFunc(g.Triggers, commandsRuns)
}

// CatchUp returns once a thread has had the signals and cancels that were stored up to a
// time. With the zero time, it gets only those that came before the thread did.
func (s *Set) CatchUp(ctx context.Context, graphName, thread string, upTo time.Time) error {
	if !s.Reach(graphName) {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)() // the triggers stop with the server
	if !upTo.IsZero() {
		for _, t := range s.readersOf(graphName, commandsRuns) {
			if err := t.catchUp(ctx, upTo); err != nil {
				return err
			}
		}
	}
	_, err := s.sendWaiting(ctx, events.KeyOf(thread))
	return err
}

// awaitStarters lets the triggers that start a graph's runs get past a time. A signal
// that overtook the message which starts its run would go to the run before, or to none.
func (s *Set) awaitStarters(ctx context.Context, graphName string, past time.Time) error {
	for _, starter := range s.readersOf(graphName, startsRuns) {
		if err := starter.catchUp(ctx, past); err != nil && !errors.Is(err, errStalled) {
			return err
		}
	}
	return nil
}

// readersOf returns those of a graph's triggers that read a stream, and are wanted.
func (s *Set) readersOf(graphName string, wanted func(*graph.Trigger) bool) (readers []*trigger) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	g := s.graphs[graphName]
	if g == nil {
		return nil
	}
	for _, t := range g.Triggers {
		if served := s.served[idOf(g, t)]; served != nil && served.feed != nil && wanted(t) {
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

// progressCache lets all who wait for a trigger share their requests.
type progressCache struct {
	mutex sync.Mutex
	last  progress
}

// catchUp returns once the trigger has dealt with the messages that were stored up to a time.
func (t *trigger) catchUp(ctx context.Context, past time.Time) error {
	var reached time.Time
	moved := time.Now()
	for poll := firstCatchUpPoll; time.Since(moved) < stallLimit; poll = min(2*poll, lastCatchUpPoll) {
		now, err := t.readProgress(ctx, past)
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

// readProgress asks the server, unless the last answer is past a time, or was asked for after this call began.
func (t *trigger) readProgress(ctx context.Context, past time.Time) (progress, error) {
	began := time.Now()
	t.progress.mutex.Lock()
	defer t.progress.mutex.Unlock()
	if t.progress.last.reached.After(past) || t.progress.last.asked.After(began) {
		return t.progress.last, nil
	}
	now := progress{asked: time.Now(), reached: t.progress.last.reached}
	waiting, held, err := t.feed.Backlog(ctx)
	if streams.IsTransient(err) {
		return now, err
	}
	// A trigger that lacks its stream or its consumer is not waited for, and logs that itself.
	now.idle = err != nil || waiting == 0 && held == 0
	if !now.idle {
		position, err := t.set.Store.Position(ctx, t.Trigger)
		if streams.IsTransient(err) {
			return now, err
		}
		now.reached = position.Time
	}
	t.progress.last = now
	return now, nil
}
