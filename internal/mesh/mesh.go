// Package mesh makes a process a fold service. It starts and stops the three parts
// of one, which do not know each other: packages daemon, triggers and natsapi.
package mesh

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/internal/daemon"
	"github.com/foldgraph/foldgraph/internal/natsapi"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/triggers"
)

// Config is what a fold service needs besides its engine.
type Config struct {
	// Versions are the definitions whose Go code the engine has registered,
	// subgraphs included. [Server.AddVersions] adds more.
	Versions []string
	// Release is what `nats micro ls` shows as the version, if it is a semantic one.
	Release string
	// EarlyWait is how long a trigger's signal or cancel waits for its thread, by default ten minutes.
	EarlyWait time.Duration
}

// Server is a running fold service.
type Server struct {
	engine   *ops.Engine
	daemon   *daemon.Daemon
	triggers *triggers.Set
	api      *natsapi.Server
	keeping  sync.WaitGroup // the index
	// withdraw takes no more work, and returns every message that is held. It runs once.
	withdraw func()
}

// Start makes the engine a fold service, and returns once it is ready: the queues
// and the triggers of the deployed graphs exist, and the API answers. Unfinished
// runs are recovered in the background. The context bounds only the start.
func Start(ctx context.Context, engine *ops.Engine, cfg Config) (*Server, error) {
	parts := engine.Backend()
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &Server{engine: engine, api: natsapi.New(engine, parts.Store)}
	s.triggers = triggers.New(life, triggers.Config{
		Engine: engine, Store: parts.Store, Definition: parts.Runner.Reader().Definition, EarlyWait: cfg.EarlyWait,
	})
	s.daemon = daemon.New(life, daemon.Config{
		Runner: parts.Runner, Store: parts.Store, Logger: engine.Logger(), WebhookHosts: parts.WebhookHosts,
		OnDeployed: s.triggers.Follow, Expire: parts.Memory.NewSweeper().Sweep, CleanUp: engine.CleanUp,
	})
	s.withdraw = sync.OnceFunc(func() {
		s.api.StopListening()
		cancel()
		s.daemon.Wait()
		s.triggers.Wait()
		s.keeping.Wait()
	})
	if parts.Index != nil {
		s.keeping.Go(func() { parts.Index.Keep(life) })
	}
	if err := s.start(ctx, cfg); err != nil {
		s.withdraw()
		s.api.Close()
		return nil, fmt.Errorf("starting the fold service: %w", err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, cfg Config) error {
	s.engine.Backend().Runner.ListenTo(s.triggers)
	if err := s.daemon.Start(ctx); err != nil {
		return err
	}
	s.daemon.AddVersions(cfg.Versions...)
	s.triggers.Start()
	if err := s.api.Listen(cfg.Release); err != nil {
		return err
	}
	return s.engine.Backend().Store.Flush(ctx)
}

// AddVersions makes this service take the threads that need the Go code of these
// definitions. Register the code with the engine first.
func (s *Server) AddVersions(versions ...string) { s.daemon.AddVersions(versions...) }

// Stop hands this service's work to the others, and waits until the tasks in
// flight have finished or ctx ends. The caller then closes the engine.
func (s *Server) Stop(ctx context.Context) error {
	s.withdraw()
	err := s.engine.Backend().Runner.Drain(ctx)
	s.api.Close()
	return err
}
