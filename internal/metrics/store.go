package metrics

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	readTimeout = 5 * time.Second
	// Queues past this many share the label otherQueues, which is no queue's name.
	maxQueues   = 100
	otherQueues = "*"
)

// Reading is the state of the store, which every fold service reports alike.
type Reading struct {
	Lag    uint64            // events that no fold service has looked at
	Queues map[string]uint64 // tasks in each queue
	Bytes  uint64
	// Triggers has the messages that each has not dealt with.
	Triggers map[Trigger]uint64
	SetAside uint64 // messages
}

// Trigger names one that reads a stream.
type Trigger struct{ Graph, Name string }

// Read takes a reading.
type Read func(context.Context) (Reading, error)

var (
	upGauge    = prometheus.NewDesc("foldgraph_store_up", "Whether the store answered this scrape.", nil, nil)
	lagGauge   = prometheus.NewDesc("foldgraph_fold_lag_events", "Events that no fold service has looked at yet.", nil, nil)
	queueGauge = prometheus.NewDesc("foldgraph_queue_depth", "Tasks in a queue, those that a worker holds included.", []string{"queue"}, nil)
	bytesGauge = prometheus.NewDesc("foldgraph_store_bytes", "Bytes in the store's streams, for one replica.", nil, nil)

	triggerGauge = prometheus.NewDesc("foldgraph_trigger_lag_messages",
		"Messages that a trigger has not dealt with yet.", []string{"graph", "trigger"}, nil)
	setAsideCounter = prometheus.NewDesc("foldgraph_rejected_messages_total",
		"Messages that were set aside, which engine rejected lists.", nil, nil)
)

type storeCollector struct{ read Read }

func (storeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{upGauge, lagGauge, queueGauge, bytesGauge, triggerGauge, setAsideCounter} {
		out <- gauge
	}
}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	set := func(gauge *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, float64(value), labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	reading, err := c.read(ctx)
	if err != nil {
		set(upGauge, 0)
		return
	}
	set(upGauge, 1)
	set(lagGauge, reading.Lag)
	set(bytesGauge, reading.Bytes)
	out <- prometheus.MustNewConstMetric(setAsideCounter, prometheus.CounterValue, float64(reading.SetAside))
	for trigger, lag := range reading.Triggers {
		set(triggerGauge, lag, trigger.Graph, trigger.Name)
	}
	var rest uint64
	for i, queue := range slices.Sorted(maps.Keys(reading.Queues)) {
		if i < maxQueues {
			set(queueGauge, reading.Queues[queue], queue)
		} else {
			rest += reading.Queues[queue]
		}
	}
	if len(reading.Queues) > maxQueues {
		set(queueGauge, rest, otherQueues)
	}
}
