package mesh

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/service"
)

// ensureBounded creates the stream of notices or of rejected messages, with at most so many bytes.
func ensureBounded(ctx context.Context, store *service.StoreLog, config jetstream.StreamConfig, bytes int64) error {
	share := layout.ShareOfRejected
	if config.Name == store.Names.NoticeStream() {
		share = layout.ShareOfNotices
	}
	config.MaxBytes = bytes
	return store.Shape.EnsureBounded(ctx, store.Link, config, share)
}
