package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/index/sqlite"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// StoreConfig is the store that the flags and the environment name.
func (a *App) StoreConfig(mode streams.Mode) (streams.Config, error) {
	f := &a.flags
	cfg := streams.Config{
		Namespace: orEnv(f.namespace, "FOLDGRAPH_NAMESPACE"), Mode: mode, Logger: a.Logger(),
		Replicas: f.replicas, Partitions: f.partitions, Streams: f.streams,
		MaxBytes: int64(f.maxStore), LazySync: f.sync == "lazy",
		MustSync: f.sync == "always" && a.Root.PersistentFlags().Lookup("sync").Changed,
	}
	err := a.placeStore(&cfg)
	if err == nil {
		err = cfg.Check()
	}
	if err != nil {
		return cfg, refusal.WrongCall("%w", err)
	}
	return cfg, nil
}

// placeStore chooses between a directory and an existing server.
func (a *App) placeStore(cfg *streams.Config) error {
	f := &a.flags
	for _, name := range []string{"data", "nats", "nats-context", "index"} {
		if flag := a.Root.PersistentFlags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	natsContext, err := f.contextName()
	if err != nil {
		return err
	}
	url := f.nats
	if f.context == "" { // a flag beats a variable
		url = orEnv(f.nats, "NATS_URL")
	}
	switch {
	case f.data != "" && f.nats != "":
		return errors.New("--data and --nats name two stores; give one of them")
	case f.data != "" && f.context != "":
		return errors.New("--data and --nats-context name two stores; give one of them")
	case f.data == "" && (url != "" || natsContext != ""):
		cfg.URL, cfg.Context, cfg.Domain = url, natsContext, f.domain
		cfg.Options, err = f.options()
		return err
	case f.given() != "":
		return fmt.Errorf("--%s is for an existing server; name one with --nats URL or --nats-context NAME", f.given())
	}
	cfg.Dir = cmp.Or(orEnv(f.data, "FOLDGRAPH_DATA"), defaultData)
	return nil
}

// OpenPlain opens the store with no embedder and no tracing, for a command that needs neither.
func (a *App) OpenPlain(ctx context.Context, mode streams.Mode) (*ops.Engine, error) {
	cfg, err := a.StoreConfig(mode)
	if err != nil {
		return nil, err
	}
	return ops.Open(ctx, ops.Config{Store: cfg, Index: a.Index()})
}

// Index is the index that the flags and the environment name. It costs nothing until it is used.
func (a *App) Index() index.Opener {
	return sqlite.Opener(sqlite.Options{File: orEnv(a.flags.index, "FOLDGRAPH_INDEX"), Timeout: a.SQLTimeout})
}

// Config is [App.StoreConfig] with the embedder and the tracing that the flags and the environment name.
func (a *App) Config(mode streams.Mode) (cfg ops.Config, err error) {
	cfg.Index = a.Index()
	cfg.Store, err = a.StoreConfig(mode)
	if err != nil {
		return cfg, err
	}
	if a.Observers != nil && mode != streams.ReadOnly {
		cfg.Observers, err = a.Observers(a.Logger())
		if err != nil {
			return cfg, err
		}
	}
	endpoint := memory.Endpoint{
		URL:    orEnv(a.flags.embedURL, "FOLDGRAPH_EMBED_URL"),
		Model:  orEnv(a.flags.embedModel, "FOLDGRAPH_EMBED_MODEL"),
		APIKey: os.Getenv("FOLDGRAPH_EMBED_KEY"),
	}
	switch {
	case endpoint.URL == "" && endpoint.Model == "":
	case endpoint.URL == "" || endpoint.Model == "":
		return cfg, refusal.WrongCall("--embed-url and --embed-model go together; give both")
	default:
		cfg.Memory.Embedder, err = memory.OpenAI(endpoint)
		if err != nil {
			return cfg, refusal.WrongCall("--embed-url: %w", err)
		}
	}
	return cfg, nil
}

// Open opens the store. Only [streams.Create] makes one where there is none.
func (a *App) Open(ctx context.Context, mode streams.Mode, observers ...ops.Observer) (*ops.Engine, error) {
	cfg, err := a.Config(mode)
	if err != nil {
		return nil, err
	}
	cfg.Observers = append(cfg.Observers, observers...)
	return ops.Open(ctx, cfg)
}

// Close closes a store, for a defer. A failure is only a warning, as
// all that was acknowledged is stored.
func (a *App) Close(store interface{ Close() error }) {
	if err := store.Close(); err != nil {
		a.Warnf("closing the store: %v", err)
	}
}
