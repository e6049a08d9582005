package httpapi

import (
	"flag"
	"io"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"
)

var manyRuns = flag.Int("runs", 10_000, "how many runs the long thread of BenchmarkLongThread has had")

// BenchmarkLongThread takes turns between a thread of many runs and one of about 100, each run with a request ID.
// It reports the ratio of their medians for each request, and of their 95th percentiles. The short thread is
// replaced before it reaches 125 runs. Give it at least -benchtime 100x, so that it meets every distance from a snapshot.
func BenchmarkLongThread(b *testing.B) {
	f, requests := newFixture(b), 0
	call := func(line, body string) float64 {
		requests++
		began := time.Now()
		response := f.send(b.Context(), line, body, keyHeader, "a3bb189e-8bf9-3888-9912-"+strconv.Itoa(1e11+requests))
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
			b.Fatal(line, response.Status, err)
		}
		return time.Since(began).Seconds() * 1000
	}
	const run = `{"assistant_id":"tally","input":{},"if_not_exists":"create"}`
	f.deploy(`{name: tally, state: {n: {default: 0}}, nodes: {add: {script: '{"n": state["n"] + 1}'}}, edges: [{from: START, to: add}]}`)
	grow := func(thread string, runs int) {
		for range runs {
			call("POST /threads/"+thread+"/runs/wait", run)
		}
	}
	grow("long", *manyRuns)
	kinds := []struct{ name, method, path, body string }{
		{"state", "GET", "/state", ""}, {"history", "POST", "/history", `{"limit":10}`},
		{"runs", "GET", "/runs", ""}, {"run", "POST", "/runs/wait", run},
	}
	short, long := map[string][]float64{}, map[string][]float64{}
	for n := 0; b.Loop(); n++ {
		young := "short" + strconv.Itoa(n/50)
		if n%50 == 0 {
			grow(young, 75)
		}
		for _, k := range kinds {
			if k.name == "runs" { // so that neither pays for the index to catch up with both
				call("GET /threads/long/runs", "")
			}
			short[k.name] = append(short[k.name], call(k.method+" /threads/"+young+k.path, k.body))
			long[k.name] = append(long[k.name], call(k.method+" /threads/long"+k.path, k.body))
		}
	}
	for _, k := range kinds {
		slices.Sort(short[k.name])
		slices.Sort(long[k.name])
		median, high := b.N/2, b.N*95/100
		b.ReportMetric(short[k.name][median], k.name+"-short-ms")
		b.ReportMetric(long[k.name][median]/short[k.name][median], k.name+"-ratio")
		b.ReportMetric(long[k.name][high]/short[k.name][high], k.name+"-p95-ratio")
	}
	b.ReportMetric(0, "ns/op")
}
