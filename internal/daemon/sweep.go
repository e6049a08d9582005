package daemon

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/waker"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// sweepDelay lets a purge finish, and several losses share one sweep.
	sweepDelay = 500 * time.Millisecond
	// After each sweepPage threads, a sweep waits until at most sweepBacklog wake-ups
	// are queued, so that it does not get ahead of live work.
	sweepPage    = 16
	sweepBacklog = 8
)

// sweeper finds the unfinished threads whose messages may have been lost.
type sweeper struct {
	store    *streams.Store
	waker    *waker.Waker
	log      logger
	requests chan struct{}
	busy     atomic.Bool // a sweep is due or under way
}

func (s *sweeper) request() {
	s.busy.Store(true)
	select {
	case s.requests <- struct{}{}:
	default:
	}
}

// requestSoon follows the loss of something derived.
func (s *sweeper) requestSoon() {
	s.busy.Store(true)
	time.AfterFunc(sweepDelay, s.request)
}

func (s *sweeper) run(ctx context.Context) {
	for {
		select {
		case <-s.requests:
		case <-ctx.Done():
			return
		}
		s.busy.Store(true)
		if err := s.sweep(ctx); err != nil {
			s.log.warn("the sweep for unfinished runs starts again", err)
			s.requestSoon()
		} else if len(s.requests) == 0 {
			s.busy.Store(false)
		}
	}
}

// sweep wakes every thread whose last record leaves something to do.
func (s *sweeper) sweep(ctx context.Context) error {
	queues, woken := map[string]bool{}, 0
	for head, err := range s.store.Heads(ctx) {
		if errors.Is(err, streams.ErrDamaged) {
			continue
		}
		if err != nil {
			return err
		}
		record, err := history.HeaderOf(head)
		if err != nil || !record.Unfinished() {
			continue
		}
		for _, wait := range record.Waiting {
			if wait.Kind == "queue" && !queues[wait.Name] {
				queues[wait.Name] = true
				s.log.warn("a queue is missing", s.store.EnsureQueue(ctx, wait.Name))
			}
		}
		woken++
		if woken%sweepPage == 0 {
			s.throttle(ctx)
		}
		s.waker.Sweep(head.Key)
	}
	return ctx.Err()
}

// throttle sleeps before it counts, since a wake-up is queued only once its timer has fired.
func (s *sweeper) throttle(ctx context.Context) {
	for clock.Sleep(ctx, time.Millisecond) {
		if s.waker.Waiting() <= sweepBacklog {
			return
		}
	}
}
