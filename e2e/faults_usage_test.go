//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

// footprint is what the service that is never killed uses, and the cluster's consumers.
type footprint struct {
	Goroutines, Files, Threads, Consumers int
	HeapMiB                               float64 // the collector's goal, which follows the live heap
	ResidentMiB                           float64
}

// usageWatch looks for leaks.
type usageWatch struct {
	cluster    *faultCluster
	url, token string
	before     footprint   // at rest
	during     []footprint // under load
}

func newUsageWatch(c *faultCluster) *usageWatch {
	var ready map[string]string
	c.check(events.Unmarshal([]byte(c.services[0].firstLine()), &ready))
	w := &usageWatch{cluster: c, url: ready["http"] + "/metrics", token: ready["token"]}
	w.before = w.atRest(func(footprint) bool { return true })
	return w
}

func (w *usageWatch) run(ctx context.Context) {
	for idle(ctx, time.Second) {
		if sample, err := w.scrape(ctx); err == nil { // it may be paused
			w.during = append(w.during, sample)
		}
	}
}

func (w *usageWatch) scrape(ctx context.Context) (footprint, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, w.url, nil)
	request.Header.Set("Authorization", "Bearer "+w.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return footprint{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	gauges := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		gauges[name], _ = strconv.ParseFloat(value, 64) // comments count as zero
	}
	if gauges["go_goroutines"] == 0 || gauges["go_memstats_next_gc_bytes"] == 0 {
		err = fmt.Errorf("%s: %.200s", response.Status, text)
	}
	return footprint{
		Goroutines: int(gauges["go_goroutines"]), Files: int(gauges["process_open_fds"]), Threads: int(gauges["foldgraph_active_threads"]),
		HeapMiB: gauges["go_memstats_next_gc_bytes"] / (1 << 20), ResidentMiB: gauges["process_resident_memory_bytes"] / (1 << 20),
	}, err
}

// atRest waits until the service has no active thread, and its footprint is small.
func (w *usageWatch) atRest(small func(footprint) bool) footprint {
	t := w.cluster.t
	for deadline := time.Now().Add(patience); ; time.Sleep(250 * time.Millisecond) {
		sample, err := w.scrape(t.Context())
		account, unanswered := w.cluster.js.AccountInfo(t.Context())
		if err = errors.Join(err, unanswered); err == nil {
			if sample.Consumers = account.Consumers; sample.Threads == 0 && small(sample) {
				return sample
			}
		}
		if time.Now().After(deadline) {
			t.Errorf("the footprint was %+v, and is now %+v (%v)", w.before, sample, err)
			return sample
		}
	}
}

func (w *usageWatch) check() {
	t := w.cluster.t
	// The service's share of the partitions may have changed.
	after := w.atRest(func(now footprint) bool {
		return now.Goroutines <= w.before.Goroutines+30 && now.Files <= w.before.Files+10 && now.Consumers <= w.before.Consumers+2
	})
	t.Logf("at rest, before: %+v", w.before)
	t.Logf("at rest, after:  %+v", after)
	if len(w.during) == 0 {
		t.Fatal("the service gave no metrics under load")
	}
	var heaps []float64
	for part := range slices.Chunk(w.during, (len(w.during)+3)/4) {
		heap := medianOf(part, func(f footprint) float64 { return f.HeapMiB })
		heaps = append(heaps, heap)
		t.Logf("under load, medians of %d samples: heap goal %.1f MiB, resident %.1f MiB, %.0f goroutines", len(part), heap,
			medianOf(part, func(f footprint) float64 { return f.ResidentMiB }), medianOf(part, func(f footprint) float64 { return float64(f.Goroutines) }))
	}
	if early, late := heaps[0], heaps[len(heaps)-1]; late > 1.5*early+32 {
		t.Errorf("the heap's goal grew from %.1f to %.1f MiB", early, late)
	}
}

func medianOf(samples []footprint, measure func(footprint) float64) float64 {
	var values []float64
	for _, sample := range samples {
		values = append(values, measure(sample))
	}
	slices.Sort(values)
	return values[len(values)/2]
}
