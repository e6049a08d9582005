package main

import (
	"context"
	"net/http"

	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/metrics"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func mountMetrics(mux *http.ServeMux, engine *ops.Engine, server *mesh.Server, token string) {
	read := func(ctx context.Context) (metrics.Reading, error) {
		stats, err := server.Stats(ctx)
		if err != nil {
			return metrics.Reading{}, err
		}
		reading := metrics.Reading{Lag: stats.Lag, Queues: map[string]uint64{}}
		for _, queue := range stats.Queues {
			reading.Queues[queue.Name] = queue.Waiting + uint64(queue.Running)
		}
		reading.Bytes, err = server.StoreBytes(ctx)
		return reading, err
	}
	mux.Handle("GET /metrics", guard.RequireToken(token, metrics.Handler(engine.Backend().Service, read)))
}
