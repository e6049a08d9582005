package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/leaf/hold"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/waker"
	"github.com/foldgraph/foldgraph/streams"
)

// Config is what a fold service needs besides its stack.
type Config struct {
	// Versions are the definitions whose Go code the stack has registered,
	// subgraphs included. [Server.AddVersions] adds more.
	Versions []string
	// Release is what `nats micro ls` shows as the version, if it is a semantic one.
	Release string
	// EarlyWait is how long a trigger's signal or cancel waits for its thread, by default ten minutes.
	EarlyWait time.Duration
}

// Server is a running fold service.
type Server struct {
	stack  *service.Stack
	store  *service.StoreLog
	link   *link.Link // the store's
	layout layout.Layout
	log    *zap.Logger

	ctx     context.Context // ends when it stops taking work
	cancel  context.CancelFunc
	loops   sync.WaitGroup
	stopped func() // runs once

	holds    hold.Set
	waker    *waker.Waker
	notifier *notifier
	peers    *peers
	triggers *triggers
	early    *early
	api      *api

	partitions []*feed.Feed
	owned      atomic.Int64 // partitions
	sweeps     chan struct{}
	sweeping   atomic.Bool

	mutex    sync.Mutex
	versions map[string]bool
}

// Start makes the stack a fold service, and returns once it is ready: the queues
// and the triggers of the deployed graphs exist, and the API answers. Unfinished
// runs are recovered in the background. The context bounds only the start.
func Start(ctx context.Context, stack *service.Stack, cfg Config) (*Server, error) {
	store := stack.StoreLog
	found, err := layout.Load(ctx, store.Link, store.Names)
	if err != nil {
		return nil, fmt.Errorf("starting the fold service: %w", err)
	}
	s := &Server{
		stack: stack, store: store, link: store.Link, layout: found, log: stack.Logger,
		partitions: feed.Partitions(store.Link, found), sweeps: make(chan struct{}, 1), versions: map[string]bool{},
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.stopped = sync.OnceFunc(s.withdraw)
	s.early = &early{Server: s, wait: cmp.Or(cfg.EarlyWait, defaultEarlyWait)}
	s.waker = waker.New(s.ctx, waker.Config{
		Runner: stack, Log: store, Shows: newLeaders(s).show, Holds: &s.holds, Logger: s.log,
	})
	s.notifier, s.peers, s.triggers, s.api = newNotifier(s), newPeers(s), newTriggers(s), newAPI(s)
	if err := s.start(ctx, cfg); err != nil {
		s.stopped()
		s.api.end()
		return nil, fmt.Errorf("starting the fold service: %w", err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, cfg Config) error {
	timers := s.wakes("")
	creations, creating := errgroup.WithContext(ctx)
	creations.SetLimit(16)
	for _, f := range append([]*feed.Feed{timers}, s.partitions...) {
		creations.Go(func() error { _, err := f.Ensure(creating); return err })
	}
	if err := creations.Wait(); err != nil {
		return err
	}
	if err := s.watchDerived(s.ctx); err != nil {
		return err
	}
	if err := errors.Join(s.stack.Notices.Upgrade(ctx), s.stack.Rejected.Upgrade(ctx)); err != nil {
		return err
	}
	s.stack.ListenTo(s.triggers)
	s.stack.Serve()
	upkeep := newUpkeep(s)
	if err := upkeep.round(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.peers.join(), s.api.listen(cfg.Release)); err != nil {
		return err
	}
	s.AddVersions(cfg.Versions...)
	s.requestSweep()
	for _, loop := range []func(context.Context){s.keepHolding, s.peers.run, s.sweepWhenAsked, s.early.run, upkeep.run, s.cleanUp} {
		s.loops.Go(func() { loop(s.ctx) })
	}
	s.loops.Go(func() { s.readWakes(timers, "") })
	return s.store.Retry(ctx, s.store.Conn().FlushWithContext) // the server now knows our subscriptions
}

// AddVersions makes this service take the threads that need the Go code of these
// definitions. Register the code with the stack first.
func (s *Server) AddVersions(versions ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, version := range versions {
		if version != "" && !s.versions[version] && s.ctx.Err() == nil {
			s.versions[version] = true
			s.loops.Go(func() { s.readWakes(s.wakes(version), version) })
		}
	}
}

// Stop hands this service's work to the others, and waits until the tasks in
// flight have finished or ctx ends. The caller then closes the stack.
func (s *Server) Stop(ctx context.Context) error {
	s.stopped()
	err := s.stack.Drain(ctx)
	s.api.end()
	return err
}

// withdraw takes no more work, and returns every message that is held.
func (s *Server) withdraw() {
	s.api.deafen()
	s.mutex.Lock()
	s.cancel()
	s.mutex.Unlock()
	s.loops.Wait()
	s.peers.leave()
	s.triggers.wait()
	s.waker.Stop()
	s.notifier.wait()
	s.holds.ReturnAll()
}

func (s *Server) warn(message string, err error, fields ...zap.Field) {
	if err != nil && s.ctx.Err() == nil && !errors.Is(err, streams.ErrClosed) {
		s.log.Warn(message, append(fields, zap.Error(err))...)
	}
}

// outage reports whether an error is the store's or this process's, and so no fault of a thread or a message.
func outage(err error) bool {
	return history.IsPassing(err) || errors.Is(err, streams.ErrFull) || errors.Is(err, service.ErrClosed)
}

// backoff is the pause after a number of failures in a row.
func backoff(failures int, most time.Duration) time.Duration {
	return min(250*time.Millisecond<<min(failures, 16), most)
}
