package streams

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const parallelUsageRequests = 16

// Usage is how much a store holds, and how much work waits in it.
type Usage struct {
	Bytes  uint64 // of all its streams, for one replica
	Lag    uint64 // events that no fold service has read yet
	Queues []Queue
	// Triggers has, for each that was asked about, the messages that it has not dealt with.
	// One that lacks its stream or its consumer is left out.
	Triggers map[Trigger]uint64
	SetAside uint64 // messages, since their stream was made
}

// Usage asks the server. It fails until a fold service has been up.
func (s *Store) Usage(ctx context.Context, triggers ...Trigger) (usage Usage, _ error) {
	var requests errgroup.Group
	requests.SetLimit(parallelUsageRequests)
	requests.Go(func() (err error) {
		usage.Queues, err = s.Queues(ctx)
		return err
	})
	requests.Go(func() (err error) {
		usage.Bytes, err = s.storedBytes(ctx)
		return err
	})
	requests.Go(func() error {
		state, err := s.link.State(ctx, s.names.RejectedStream())
		usage.SetAside = state.LastSeq
		return link.UnlessNoStream(err)
	})
	requests.Go(func() (err error) {
		usage.Triggers, err = s.triggerLags(ctx, triggers)
		return err
	})
	var lag atomic.Uint64
	for _, partition := range s.Partitions() {
		requests.Go(func() error {
			waiting, _, err := partition.Backlog(ctx)
			lag.Add(waiting)
			return err
		})
	}
	err := requests.Wait()
	usage.Lag = lag.Load()
	return usage, err
}

func (s *Store) triggerLags(ctx context.Context, triggers []Trigger) (map[Trigger]uint64, error) {
	lags := make(map[Trigger]uint64, len(triggers))
	for _, t := range triggers {
		waiting, held, err := s.Source(t, time.Time{}).Backlog(ctx)
		if IsTransient(err) {
			return nil, err
		}
		if err == nil { // otherwise the trigger itself logs what it lacks
			lags[t] = waiting + uint64(held)
		}
	}
	return lags, nil
}

func (s *Store) storedBytes(ctx context.Context) (total uint64, _ error) {
	list := s.link.JS.ListStreams(ctx)
	for info := range list.Info() {
		// Another namespace may share the start of a name, but not of a subject.
		subjects := info.Config.Subjects
		if info.Config.Name == s.names.BlobStream() || len(subjects) > 0 && s.names.Owns(subjects[0]) {
			total += info.State.Bytes
		}
	}
	return total, list.Err()
}
