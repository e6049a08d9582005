package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/memory"
	"github.com/foldgraph/foldgraph/streams"
)

// StoreConfig is the store that the flags and the environment name.
func (a *App) StoreConfig(mode streams.Mode) (streams.Config, error) {
	f := &a.flags
	cfg := streams.Config{
		Namespace: orEnv(f.namespace, "FOLDGRAPH_NAMESPACE"), Mode: mode, Logger: a.Logger(),
		Replicas: f.replicas, Partitions: f.partitions, Streams: f.streams,
		MaxBytes: int64(f.maxStore), LazySync: f.sync == "lazy",
	}
	for _, name := range []string{"data", "nats"} {
		if flag := a.Root.PersistentFlags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return cfg, refusal.WrongCall("--%s is empty; give it a value, or leave it out", name)
		}
	}
	switch url := orEnv(f.nats, "NATS_URL"); {
	case f.data != "" && f.nats != "":
		return cfg, refusal.WrongCall("--data and --nats name two stores; give one of them")
	case f.data != "" || url == "":
		cfg.Dir = cmp.Or(orEnv(f.data, "FOLDGRAPH_DATA"), defaultData)
	default:
		options, err := f.natsOptions()
		if err != nil {
			return cfg, refusal.WrongCall("%w", err)
		}
		cfg.URL, cfg.Options = url, options
	}
	if err := cfg.Check(); err != nil {
		return cfg, refusal.WrongCall("%w", err)
	}
	return cfg, nil
}

func (f *sharedFlags) natsOptions() ([]nats.Option, error) {
	var options []nats.Option
	if creds := orEnv(f.creds, "NATS_CREDS"); creds != "" {
		if _, err := os.Stat(creds); err != nil {
			return nil, fmt.Errorf("--creds: %w", err)
		}
		options = append(options, nats.UserCredentials(creds))
	}
	if seed := orEnv(f.nkey, "NATS_NKEY"); seed != "" {
		option, err := nats.NkeyOptionFromSeed(seed)
		if err != nil {
			return nil, fmt.Errorf("--nkey: %w", err)
		}
		options = append(options, option)
	}
	if name := orEnv(f.user, "NATS_USER"); name != "" {
		options = append(options, nats.UserInfo(name, orEnv(f.password, "NATS_PASSWORD")))
	} else if f.password != "" {
		return nil, errors.New("--password needs --user")
	}
	if token := orEnv(f.token, "NATS_TOKEN"); token != "" {
		options = append(options, nats.Token(token))
	}
	if authorities := orEnv(f.tlsCA, "NATS_CA"); authorities != "" {
		options = append(options, nats.RootCAs(authorities))
	}
	switch cert, key := orEnv(f.tlsCert, "NATS_CERT"), orEnv(f.tlsKey, "NATS_KEY"); {
	case cert != "" && key != "":
		options = append(options, nats.ClientCert(cert, key))
	case cert != "" || key != "":
		return nil, errors.New("--tls-cert and --tls-key go together; give both")
	}
	trial := nats.GetDefaultOptions() // applying an option reads its files
	for _, option := range options {
		if err := option(&trial); err != nil {
			return nil, err
		}
	}
	return options, nil
}

// OpenStore opens the store. Only [streams.Create] makes one where there is none.
func (a *App) OpenStore(ctx context.Context, mode streams.Mode) (*streams.Store, error) {
	cfg, err := a.StoreConfig(mode)
	if err != nil {
		return nil, err
	}
	return streams.Open(ctx, cfg)
}

// StackConfig is [App.StoreConfig] with the embedder that the flags name.
func (a *App) StackConfig(mode streams.Mode) (cfg service.StackConfig, err error) {
	if cfg.Store, err = a.StoreConfig(mode); err != nil {
		return cfg, err
	}
	if a.Observers != nil {
		if cfg.Observers, err = a.Observers(a.Logger()); err != nil {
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
		if cfg.Memory.Embedder, err = memory.OpenAI(endpoint); err != nil {
			return cfg, refusal.WrongCall("--embed-url: %w", err)
		}
	}
	return cfg, nil
}

// OpenStack opens the store, with its memory and a fold service that does not serve yet.
func (a *App) OpenStack(ctx context.Context, mode streams.Mode, observers ...service.Observer) (*service.Stack, error) {
	cfg, err := a.StackConfig(mode)
	if err != nil {
		return nil, err
	}
	cfg.Observers = append(cfg.Observers, observers...)
	return service.Open(ctx, cfg)
}

// Close closes a store or a stack, for a defer. A failure is only a warning, as
// all that was acknowledged is stored.
func (a *App) Close(store interface{ Close() error }) {
	if err := store.Close(); err != nil {
		a.Warnf("closing the store: %v", err)
	}
}
