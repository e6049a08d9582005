package mesh

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// ensureBounded creates a derived stream of at most so many bytes, which the server
// sets aside. Where it cannot, a limit in messages takes their place.
func ensureBounded(ctx context.Context, store *service.StoreLog, config jetstream.StreamConfig, bytes int64) error {
	config = layout.Derived(config, store.Shape.Replicas)
	if config.MaxBytes = bytes; store.Shape.MaxBytes > 0 {
		config.MaxBytes = max(min(bytes, store.Shape.MaxBytes/16), 1)
	}
	err := store.Link.EnsureStream(ctx, config)
	if errors.Is(err, streams.ErrFull) {
		config.MaxBytes, config.MaxMsgs = 0, 10_000
		err = store.Link.EnsureStream(ctx, config)
	}
	return err
}
