package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/foldgraph/foldgraph/internal/ledger"
)

// OfSealer returns the metrics of a sealer, and none for nil.
func OfSealer(sealer *ledger.Sealer) []prometheus.Collector {
	if sealer == nil {
		return nil
	}
	return []prometheus.Collector{
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "foldgraph_seal_refusals_total", Help: "Heads that did not extend the one that was sealed.",
		}, func() float64 { return float64(sealer.Stats().Refusals) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "foldgraph_seal_restores_total", Help: "Times that the ledger was found rolled back.",
		}, func() float64 { return float64(sealer.Stats().Restores) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "foldgraph_seal_failures_total", Help: "Seals that gave no checkpoint.",
		}, func() float64 { return float64(sealer.Stats().Failures) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "foldgraph_seal_timestamp_seconds", Help: "When this process began its last successful seal.",
		}, func() float64 { return float64(sealer.Stats().SealedAt.Std().Unix()) }),
	}
}
