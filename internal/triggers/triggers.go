// Package triggers turns the messages and ticks of the deployed graphs' triggers into runs,
// signals and cancels.
//
// Each acts exactly once. A message is held until its action and then the trigger's position
// are stored, and a thread ignores a sequence that it has had from that trigger. A signal or
// a cancel that comes before its thread is stored until the thread has taken it.
package triggers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// triggerID is a trigger and its source. Its scripts are read from the current
// deployment for each message, so a new version changes them without a restart.
type triggerID struct {
	streams.Trigger
	cron, timezone string
}

func idOf(g *graph.Graph, t *graph.Trigger) triggerID {
	source := streams.Trigger{Graph: g.Name, Name: t.Name, Stream: t.Stream, Subject: t.Subject}
	return triggerID{source, t.Cron, t.Timezone}
}

// in returns the trigger as g defines it, or nil.
func (id triggerID) in(g *graph.Graph) *graph.Trigger {
	if at := slices.IndexFunc(g.Triggers, func(t *graph.Trigger) bool { return idOf(g, t) == id }); at >= 0 {
		return g.Triggers[at]
	}
	return nil
}

// hasSourceOf reports whether t is this trigger, perhaps with another subject.
func (id triggerID) hasSourceOf(t *graph.Trigger) bool {
	return t.Name == id.Name && t.Stream == id.Stream && t.Cron == id.cron && t.Timezone == id.timezone
}

// trigger is one that is being served.
type trigger struct {
	triggerID
	set      *Set
	since    time.Time       // when it was deployed
	feed     *streams.Source // nil for a schedule
	progress progressCache

	run     func(context.Context)
	cancel  context.CancelFunc // nil until it runs
	running sync.WaitGroup
}

// Config is what triggers need.
type Config struct {
	Engine     *ops.Engine
	Store      *streams.Store
	Definition func(version string) (*graph.Graph, error)
	// EarlyWait is how long a signal or a cancel waits for its thread, by default ten minutes.
	EarlyWait time.Duration
}

// Set serves the triggers of the deployed graphs. Every fold service serves them all.
type Set struct {
	Config
	ctx   context.Context
	loops sync.WaitGroup

	mutex  sync.Mutex
	served map[triggerID]*trigger
	graphs map[string]*graph.Graph // as they are deployed, by name
}

// New returns an empty set, whose triggers run until ctx ends.
func New(ctx context.Context, cfg Config) *Set {
	cfg.EarlyWait = cmp.Or(cfg.EarlyWait, defaultEarlyWait)
	return &Set{Config: cfg, ctx: ctx, served: map[triggerID]*trigger{}}
}

// Start begins the work that belongs to no one trigger. Call it after the first [Set.Follow].
func (s *Set) Start() {
	s.loops.Go(func() { s.serveWaiting(s.ctx) })
}

// Follow starts and stops triggers, to match the deployed graphs. One goroutine calls it.
func (s *Set) Follow(ctx context.Context, graphs []*graph.Graph) (err error) {
	wanted, named := map[triggerID]*graph.Trigger{}, map[string]*graph.Graph{}
	for _, g := range graphs {
		named[g.Name] = g
		for _, t := range g.Triggers {
			wanted[idOf(g, t)] = t
		}
	}
	for id, t := range s.served {
		if wanted[id] == nil {
			s.retire(ctx, t)
		}
	}
	for id, definition := range wanted {
		if s.served[id] == nil {
			err = errors.Join(err, s.prepare(ctx, id, definition))
		}
	}
	s.mutex.Lock()
	s.graphs = named
	s.mutex.Unlock()
	// None runs before all are known, since a signal may have to wait for another trigger.
	for _, t := range s.served {
		if t.cancel == nil {
			var life context.Context
			life, t.cancel = context.WithCancel(s.ctx)
			t.running.Go(func() { t.run(life) })
		}
	}
	return err
}

func (s *Set) retire(ctx context.Context, t *trigger) {
	t.cancel()
	t.running.Wait()
	s.mutex.Lock()
	delete(s.served, t.triggerID)
	s.mutex.Unlock()
	if t.feed != nil {
		t.warn("the consumer of a trigger that is no longer deployed remains", t.feed.Remove(ctx))
	}
}

func (s *Set) prepare(ctx context.Context, id triggerID, definition *graph.Trigger) error {
	since, err := s.deployedSince(ctx, id)
	if err != nil || since.IsZero() { // or the next deployment has come already
		return err
	}
	t := &trigger{set: s, triggerID: id, since: since}
	t.run = func(ctx context.Context) { t.tick(ctx, definition.Next) }
	if id.Stream != "" {
		t.feed, err = t.openSource(ctx, definition.DeliverAll)
		if err != nil {
			return err
		}
		t.run = t.read
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.served[id] = t
	return nil
}

// deployedSince is when the trigger got its stream or its schedule, by the server's
// clock. It is zero if the current deployment lacks the trigger.
func (s *Set) deployedSince(ctx context.Context, id triggerID) (since time.Time, _ error) {
	deployments, err := s.Store.Deployments(ctx, id.Graph)
	if err != nil {
		return since, err
	}
	for _, deployment := range slices.Backward(deployments) {
		g, err := s.Definition(deployment.Version)
		if streams.IsTransient(err) {
			return since, err
		}
		// A damaged old definition only ends the search.
		if err != nil || !slices.ContainsFunc(g.Triggers, id.hasSourceOf) {
			break
		}
		since = deployment.StoredAt
	}
	return since, nil
}

// Wait is called once the set's context has ended, and [Set.Follow] has returned.
func (s *Set) Wait() {
	s.loops.Wait()
	for _, t := range s.served {
		t.running.Wait()
	}
}

// warn leaves out the failures that stopping causes.
func (s *Set) warn(message string, err error, fields ...zap.Field) {
	if err != nil && s.ctx.Err() == nil && !errors.Is(err, streams.ErrClosed) {
		s.Engine.Logger().Warn(message, append(fields, zap.Error(err))...)
	}
}

func (t *trigger) warn(message string, err error) {
	t.set.warn(message, err, zap.String("graph", t.Graph), zap.String("trigger", t.Name))
}
