package metrics

import "github.com/prometheus/client_golang/prometheus"

var limitGauge = prometheus.NewDesc("foldgraph_limit_waiting_tasks",
	"Tasks that wait for a limit in this process.", []string{"limit"}, nil)

// limitCollector has a series for each limit that is in use. Keys are no labels, since a run's data makes them.
type limitCollector struct{ waiting func() map[string]int }

func (limitCollector) Describe(out chan<- *prometheus.Desc) { out <- limitGauge }

func (c limitCollector) Collect(out chan<- prometheus.Metric) {
	for name, tasks := range c.waiting() {
		out <- prometheus.MustNewConstMetric(limitGauge, prometheus.GaugeValue, float64(tasks), name)
	}
}
