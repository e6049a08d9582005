package httpapi

import (
	"io"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/internal/ops"
)

// BenchmarkRun takes turns between a two-step run through the service and the
// same over HTTP, so that both meet the same noise, and reports their medians.
func BenchmarkRun(b *testing.B) {
	f := newFixture(b)
	g, err := f.engine.Deployed(b.Context(), ops.GraphRequest{Name: "count"})
	must(b, err)
	overHTTP := func(route string) func(string) {
		return func(thread string) {
			response := f.send(b.Context(), "POST /threads/"+thread+route, `{"assistant_id":"count","input":{},"if_not_exists":"create"}`)
			defer response.Body.Close()
			if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
				b.Fatal(response.Status, err)
			}
		}
	}
	ways := map[string]func(thread string){
		"wait": overHTTP("/runs/wait"), "stream": overHTTP("/runs/stream"),
		"service": func(thread string) {
			_, err := f.engine.Run(b.Context(), ops.RunRequest{Graph: g, Thread: thread, Input: object{}, Wait: ops.UntilStopped})
			must(b, err)
		},
	}
	took := map[string][]float64{}
	for n := 0; b.Loop(); n++ {
		for name, run := range ways {
			began := time.Now()
			run(name + strconv.Itoa(n))
			took[name] = append(took[name], time.Since(began).Seconds()*1000)
		}
	}
	for name, all := range took {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2], name+"-ms")
		b.ReportMetric(all[len(all)/20], name+"-p5-ms") // what a busy machine hides
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkOpenStreams reports all that the process holds, with the store and the
// clients in it, while 500 streams wait on 500 threads. Run it alone.
func BenchmarkOpenStreams(b *testing.B) {
	const open = 500
	for b.Loop() {
		f := newFixture(b)
		before := heldMB()
		var bodies []io.Closer
		for n := range open {
			response := f.send(b.Context(), "POST /threads/"+strconv.Itoa(n)+"/runs/stream", `{"assistant_id":"hold","input":{},"if_not_exists":"create"}`) //nolint:bodyclose // below
			bodies = append(bodies, response.Body)
			for e, err := range readEvents(response.Body) {
				if must(b, err); e.event == modeValues {
					break
				}
			}
		}
		after := heldMB()
		b.ReportMetric(after, "process-MB")
		b.ReportMetric((after-before)*1000/open, "kB/stream")
		for _, body := range bodies {
			body.Close()
		}
	}
	b.ReportMetric(0, "ns/op")
}

func heldMB() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.Sys-stats.HeapReleased) / 1e6
}
