// Package metrics serves a fold service's Prometheus metrics. No label holds a
// user's text except the name of a queue, a limit, or a trigger and its graph, and those are bounded.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/service"
)

// observer counts what the service does.
type observer struct {
	steps   prometheus.Counter
	runs    *prometheus.CounterVec
	ignored *prometheus.CounterVec
	commits prometheus.Histogram
	tasks   *prometheus.HistogramVec
}

// Process is what is observed. An engine is one.
type Process interface {
	Observe(service.Observer)
	ActiveThreads() int
	WaitingForLimits() map[string]int
}

// Handler starts to observe the service, and serves its metrics. read is called
// on each scrape.
func Handler(s Process, read Read, more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), storeCollector{read},
		limitCollector{s.WaitingForLimits})
	registry.MustRegister(more...)
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "foldgraph_active_threads", Help: "Threads that have a goroutine in this process.",
	}, func() float64 { return float64(s.ActiveThreads()) })
	o := &observer{
		steps: add.NewCounter(prometheus.CounterOpts{
			Name: "foldgraph_steps_total", Help: "Checkpoints that this process has committed.",
		}),
		runs: add.NewCounterVec(prometheus.CounterOpts{
			Name: "foldgraph_runs_total", Help: "Runs and resumes that this process has stopped.",
		}, []string{"status"}),
		ignored: add.NewCounterVec(prometheus.CounterOpts{
			Name: "foldgraph_ignored_writes_total", Help: "Writes that this process has seen and not counted.",
		}, []string{"reason"}),
		commits: add.NewHistogram(prometheus.HistogramOpts{
			Name: "foldgraph_commit_seconds", Help: "Time to make a record durable.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 2.5, 13),
		}),
		tasks: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "foldgraph_task_seconds", Help: "Time from when an attempt was due until its result.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 13)}, []string{"kind", "outcome"}),
	}
	for _, verdict := range []fold.Verdict{fold.Malformed, fold.Duplicate, fold.Late, fold.Unknown} {
		o.ignored.WithLabelValues(string(verdict)) // so that the first one shows as a rise
	}
	for _, status := range []events.Status{events.Done, events.Interrupted, events.Failed, events.Cancelled} {
		o.runs.WithLabelValues(string(status))
	}
	s.Observe(o)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 4,
	})
}

func (o *observer) Ignored(verdict fold.Verdict) { o.ignored.WithLabelValues(string(verdict)).Inc() }

// outcomeLabels leaves out the attempts that ended with no result of their own.
var outcomeLabels = map[fold.Outcome]string{
	fold.Finished: "done", fold.Failed: "failed", fold.TimedOut: "failed", fold.Asked: "interrupted",
}

func (o *observer) Committed(_ *fold.Thread, e fold.Effects, took time.Duration) {
	o.commits.Observe(took.Seconds())
	if e.Checkpoint != nil {
		o.steps.Inc()
	}
	for _, change := range e.Runs {
		if change.Event == fold.RunStopped {
			o.runs.WithLabelValues(string(change.Status)).Inc()
		}
	}
	for _, attempt := range e.Ended {
		if outcome := outcomeLabels[attempt.Outcome]; outcome != "" {
			took := attempt.Ended.Std().Sub(attempt.Began.Std())
			o.tasks.WithLabelValues(string(attempt.Node.Kind), outcome).Observe(took.Seconds())
		}
	}
}
