package mesh

import (
	"context"
	"errors"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	// lossSettles lets a purge finish, and several losses share one sweep.
	lossSettles = 500 * time.Millisecond
	// sweepBacklog keeps a sweep from queueing ahead of live work.
	sweepBacklog = 8
	sweepPage    = 16
)

func (s *Server) requestSweep() {
	s.sweeping.Store(true)
	select {
	case s.sweeps <- struct{}{}:
	default:
	}
}

// sweepSoon follows the loss of something derived.
func (s *Server) sweepSoon() {
	s.sweeping.Store(true)
	time.AfterFunc(lossSettles, s.requestSweep)
}

func (s *Server) sweepWhenAsked(ctx context.Context) {
	for {
		select {
		case <-s.sweeps:
		case <-ctx.Done():
			return
		}
		s.sweeping.Store(true)
		if err := s.sweep(ctx); err != nil {
			s.warn("the sweep for unfinished runs starts again", err)
			s.sweepSoon()
		} else if len(s.sweeps) == 0 {
			s.sweeping.Store(false)
		}
	}
}

// sweep wakes every thread whose last record leaves something to do.
func (s *Server) sweep(ctx context.Context) error {
	queues, woken := map[string]bool{}, 0
	for head, err := range s.store.Heads(ctx) {
		if err != nil && !errors.Is(err, streams.ErrDamaged) {
			return err
		}
		record, unreadable := events.ParseHeader(head.Data)
		if err != nil || unreadable != nil || !unfinished(record) {
			continue
		}
		for _, wait := range record.Waiting {
			if wait.Kind == "queue" && !queues[wait.Name] {
				queues[wait.Name] = true
				s.warn("a queue is missing", s.store.EnsureQueue(ctx, wait.Name))
			}
		}
		if woken++; woken%sweepPage == 0 {
			s.giveWay(ctx)
		}
		s.waker.Sweep(head.Key)
	}
	return ctx.Err()
}

// giveWay waits until few wakes are queued. It first lets the last page's begin.
func (s *Server) giveWay(ctx context.Context) {
	for clock.Sleep(ctx, time.Millisecond) {
		if s.waker.Waiting() <= sweepBacklog {
			return
		}
	}
}

func unfinished(h *events.Header) bool {
	return h.Status != events.Deleted && (h.Status == events.Running || h.Queued > 0 || h.Due != 0)
}
