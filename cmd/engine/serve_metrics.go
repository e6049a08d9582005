package main

import (
	"context"
	"net/http"

	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/metrics"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func mountMetrics(mux *http.ServeMux, engine *ops.Engine, sealer *ledger.Sealer, token string) {
	read := func(ctx context.Context) (metrics.Reading, error) {
		usage, err := engine.Usage(ctx)
		if err != nil {
			return metrics.Reading{}, err
		}
		reading := metrics.Reading{
			Lag: usage.Lag, Bytes: usage.Bytes, SetAside: usage.SetAside,
			Queues: map[string]uint64{}, Triggers: map[metrics.Trigger]uint64{},
		}
		for trigger, lag := range usage.Triggers {
			reading.Triggers[metrics.Trigger{Graph: trigger.Graph, Name: trigger.Name}] = lag
		}
		for _, queue := range usage.Queues {
			reading.Queues[queue.Name] = queue.Waiting + uint64(queue.Running)
		}
		return reading, nil
	}
	handler := metrics.Handler(engine, read, metrics.OfSealer(sealer)...)
	serve := func(w http.ResponseWriter, r *http.Request) {
		if err := engine.AdmitMetrics(r.Context(), guard.CallerOf(r, "")); err != nil {
			guard.Fail(w, http.StatusForbidden, "forbidden", err.Error())
			return
		}
		handler.ServeHTTP(w, r)
	}
	mux.Handle("GET /metrics", guard.RequireToken(engine, []string{token}, http.HandlerFunc(serve)))
}
