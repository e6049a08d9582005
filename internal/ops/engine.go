package ops

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/users"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// Config says how to open an [Engine].
type Config struct {
	Store     streams.Config // its Logger is the engine's too
	Memory    memory.Options
	Callbacks CallbackConfig
	OIDC      OIDCConfig // if it has an issuer, that one's tokens are taken beside the users' own
	// WebhookHosts are the only ones that a run's webhook may name: each a host, or host:port.
	WebhookHosts []string
	// AllowCommands starts the command of any mcp node in the store. See [Engine.AllowCommands] for the default.
	AllowCommands bool
	// Observers that are an [io.Closer] are closed with the engine.
	Observers []Observer
	// Index may be nil. Without one, SQL is refused.
	Index index.Opener
}

// Backend is what an engine is made of. It is for the loops of a fold service, the
// simulation and tests. No front may use it.
type Backend struct {
	Runner *service.Service // nil if the store is not open for writing
	Store  *streams.Store
	Memory *memory.Memory
	Index  index.Index // may be nil

	WebhookHosts notice.WebhookHosts
}

// Engine is an open store with the operations on it. It is safe for concurrent use.
type Engine struct {
	runner *service.Service
	store  *streams.Store
	memory *memory.Memory
	reader *history.Reader
	views  *views.Log
	index  index.Index // may be nil
	users  *users.Directory
	issuer *users.Issuer // may be nil
	prover audit.Prover
	logger *zap.Logger

	commands     *nodes.Commands // may be nil
	callbacks    callbacks
	webhookHosts notice.WebhookHosts
	observers    []Observer // to close

	keepChunks   sync.Once
	recentChunks atomic.Pointer[streams.RecentChunks]
}

// Open opens the store, and starts a runner on it unless it is only to be read.
func Open(ctx context.Context, cfg Config) (*Engine, error) {
	logger := cmp.Or(cfg.Store.Logger, zap.NewNop())
	cfg.Store.Logger = logger
	if err := notice.WebhookHosts(cfg.WebhookHosts).Validate(); err != nil {
		return nil, errors.Join(err, closeAll(cfg.Observers))
	}
	issuer, err := discover(ctx, cfg.OIDC)
	if err != nil {
		return nil, errors.Join(err, closeAll(cfg.Observers))
	}
	store, err := streams.Open(ctx, cfg.Store)
	if err != nil {
		return nil, errors.Join(err, closeAll(cfg.Observers))
	}
	backend := Backend{Store: store, Memory: memory.New(store, cfg.Memory), WebhookHosts: cfg.WebhookHosts}
	commands := commandsOf(cfg)
	callbacks, err := openCallbacks(store, cfg.Callbacks)
	if err == nil && cfg.Store.Mode != streams.ReadOnly && cfg.Store.Mode != streams.Worker {
		backend.Runner, err = startRunner(backend, cfg, callbacks, commands)
	}
	e := New(backend)
	e.commands = commands
	e.logger, e.observers, e.callbacks, e.issuer = logger, cfg.Observers, callbacks, issuer
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if cfg.Index != nil {
		e.index = cfg.Index(store, logger)
	}
	return e, nil
}

func startRunner(
	backend Backend, cfg Config, callbacks callbacks, commands *nodes.Commands,
) (runner *service.Service, err error) {
	setAside := func(ctx context.Context, t *history.Thread) error {
		return notice.Publisher{Store: backend.Store, Reader: runner.Reader()}.SetAsideUnused(ctx, t)
	}
	recordDeletion := func(ctx context.Context, key events.Key) error {
		return ledger.RecordDeletion(ctx, backend.Store, runner.Reader(), key)
	}
	runner, err = service.New(service.Config{
		Log: backend.Store, Runner: &nodes.Runner{Store: backend.Store, Memory: backend.Memory, Commands: commands},
		Logger: cfg.Store.Logger, Unused: setAside, CallbackURL: callbacks.url, BeforePurge: recordDeletion,
	})
	if err != nil {
		return nil, err
	}
	for _, observer := range cfg.Observers {
		runner.Observe(observer)
	}
	return runner, nil
}

// New returns the operations on parts that are open already. With only a runner, it has
// those that read or change one thread, which need no more than the runner's log.
func New(backend Backend) *Engine {
	e := &Engine{runner: backend.Runner, store: backend.Store, memory: backend.Memory, logger: zap.NewNop()}
	e.index, e.webhookHosts = backend.Index, backend.WebhookHosts
	if e.store != nil {
		e.views, e.users = views.New(e.store), users.New(e.store)
		e.reader, e.prover = e.views.Reader(), ledger.NewProver(e.store)
	}
	if e.runner != nil { // its reader also knows the graphs that have Go code
		e.reader, e.logger = e.runner.Reader(), e.runner.Logger
	}
	return e
}

// Backend returns the engine's parts.
func (e *Engine) Backend() Backend {
	return Backend{Runner: e.runner, Store: e.store, Memory: e.memory, Index: e.index, WebhookHosts: e.webhookHosts}
}

// Logger receives the engine's logs.
func (e *Engine) Logger() *zap.Logger { return e.logger }

// Close stops the runner, and then closes the store.
func (e *Engine) Close() (err error) {
	if e.runner != nil {
		e.runner.Close()
	}
	if e.commands != nil {
		e.commands.Close()
	}
	e.callbacks.close()
	if e.memory != nil {
		e.memory.Close()
	}
	if e.index != nil {
		err = e.index.Close()
	}
	if e.store != nil {
		err = errors.Join(err, e.store.Close())
	}
	return errors.Join(err, closeAll(e.observers))
}

func closeAll(observers []Observer) (err error) {
	for _, observer := range observers {
		if closer, closes := observer.(io.Closer); closes {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

func now() events.Time { return events.TimeOf(time.Now()) }
