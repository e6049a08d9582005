package mesh

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/streams"
)

// Running is [streams.Store.ServiceIsUp].
func Running(ctx context.Context, store *streams.Store) bool { return store.ServiceIsUp(ctx) }

// Rejections is [streams.Store.Rejections].
func Rejections(ctx context.Context, store *streams.Store, graph string) ([]streams.Rejection, error) {
	return store.Rejections(ctx, graph)
}

// SetAckWait is [streams.Store.SetAckWait].
func SetAckWait(ctx context.Context, store *streams.Store, wait time.Duration) error {
	return store.SetAckWait(ctx, wait)
}

// Stats is [Server.Usage].
func (s *Server) Stats(ctx context.Context) (streams.Usage, error) { return s.Usage(ctx) }

// StoreBytes is part of [Server.Usage].
func (s *Server) StoreBytes(ctx context.Context) (uint64, error) {
	usage, err := s.Usage(ctx)
	return usage.Bytes, err
}
