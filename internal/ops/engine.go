package ops

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// Config says how to open an [Engine].
type Config = service.StackConfig

// Engine is an open store with the operations on it. It is safe for concurrent use.
type Engine struct {
	stack  *service.Stack
	runner *service.Service // nil if the store is not open for writing
	store  *streams.Store
	reader *history.Reader
	views  *views.Log
	memory *memory.Memory
	logger *zap.Logger
}

// Open opens the store, and starts a runner on it unless it is only to be read.
func Open(ctx context.Context, cfg Config) (*Engine, error) {
	if cfg.Store.Logger == nil {
		cfg.Store.Logger = zap.NewNop()
	}
	if cfg.Store.Mode != streams.ReadOnly && cfg.Store.Mode != streams.Worker {
		stack, err := service.Open(ctx, cfg)
		if err != nil {
			return nil, err
		}
		return On(stack), nil
	}
	store, err := streams.Open(ctx, cfg.Store)
	if err != nil {
		return nil, err
	}
	return &Engine{
		store: store, reader: history.NewReader(store), views: views.New(store),
		memory: memory.New(store, cfg.Memory), logger: cfg.Store.Logger,
	}, nil
}

// On returns the operations on a stack.
func On(stack *service.Stack) *Engine {
	return &Engine{
		stack: stack, runner: stack.Service, store: stack.Store, reader: stack.Reader(),
		views: views.New(stack.Store), memory: stack.Memory, logger: stack.Logger,
	}
}

// Backend is what the engine is made of, for the fold service's loops and for tests. No front uses it.
func (e *Engine) Backend() *service.Stack { return e.stack }

// Logger receives the engine's logs.
func (e *Engine) Logger() *zap.Logger { return e.logger }

// Close stops the runner, and then closes the store.
func (e *Engine) Close() error {
	if e.stack != nil {
		return e.stack.Close()
	}
	if e.store == nil { // it reads a file
		return nil
	}
	e.memory.Close()
	return e.store.Close()
}

func now() events.Time { return events.TimeOf(time.Now()) }
