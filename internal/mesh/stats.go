package mesh

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Stats is where a fold service and its store stand.
type Stats struct {
	Services   int // that are up
	Partitions int // that this one reads
	Active     int // threads at work here
	Held       int // messages that this one holds
	// Lag is the events of all partitions that no service has read yet.
	Lag    uint64
	Queues []Queue
}

// Stats asks the server for the lag and the queues. If that fails, the rest is still set.
func (s *Server) Stats(ctx context.Context) (Stats, error) {
	stats := Stats{Services: s.peers.count(), Partitions: int(s.owned.Load()), Active: s.stack.Active(), Held: s.holds.Len()}
	var lag atomic.Uint64
	var requests errgroup.Group
	requests.SetLimit(16)
	requests.Go(func() (err error) { stats.Queues, err = listQueues(ctx, s.store); return err })
	for _, partition := range s.partitions {
		requests.Go(func() error {
			waiting, _, err := partition.Backlog(ctx)
			lag.Add(waiting)
			return err
		})
	}
	err := requests.Wait()
	stats.Lag = lag.Load()
	return stats, err
}

// StoreBytes returns the size of the store's streams, for one replica.
func (s *Server) StoreBytes(ctx context.Context) (bytes uint64, _ error) {
	list := s.link.JS.ListStreams(ctx)
	for info := range list.Info() {
		// Another namespace may share the start of a name, but not of a subject.
		if info.Config.Name == s.layout.BlobStream() || len(info.Config.Subjects) > 0 && s.layout.Owns(info.Config.Subjects[0]) {
			bytes += info.State.Bytes
		}
	}
	return bytes, list.Err()
}
