package memory

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/internal/natstest"
)

const (
	benchItems      = 100_000
	benchDimensions = 384
	benchQueries    = 50
)

// benchVector is made anew when it is needed, so that the benchmark holds no
// copy. Random directions have close runners-up, which is hard on rounding.
func benchVector(i int) []float32 {
	return randomVector(rand.New(rand.NewPCG(uint64(i), 0)), benchDimensions)
}

// BenchmarkRecall times whole searches for the top 5, on an embedded server in
// the same process. Run it alone, as it reports the process's peak memory:
//
//	go test ./internal/memory -run '^$' -bench Recall -benchtime 200x
func BenchmarkRecall(b *testing.B) {
	m := open(b, natstest.Store(b), nil)
	start := time.Now()
	loadBenchItems(b, m)
	loading := time.Since(start)
	queries := make([][]float32, benchQueries)
	for i := range queries {
		queries[i] = benchVector(benchItems + i)
	}
	exact := exactTop5(queries)

	start = time.Now()
	mustSearch(b, m, alice, Query{Vector: queries[0]})
	indexing := time.Since(start)

	var times []time.Duration
	right := 0
	for i := 0; b.Loop(); i++ {
		start := time.Now()
		results := mustSearch(b, m, alice, Query{Vector: queries[i%benchQueries]})
		times = append(times, time.Since(start))
		for _, item := range results.Items {
			if slices.ContainsFunc(exact[i%benchQueries], func(n neighbour) bool { return n.key == item.Key }) {
				right++
			}
		}
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
	b.ReportMetric(float64(right)/float64(5*len(times)), "recall")
	b.ReportMetric(loading.Seconds(), "load-s")
	b.ReportMetric(indexing.Seconds(), "first-search-s")
	reportPeakMemory(b)
}

func loadBenchItems(b *testing.B, m *Memory) {
	const linesPerFile = 2000
	var file []byte
	for i := range benchItems {
		file = fmt.Appendf(file, `{"key":"%d","value":{"n":%d},"vector":[`, i, i)
		for _, x := range benchVector(i) {
			file = append(strconv.AppendFloat(file, float64(x), 'g', -1, 32), ',')
		}
		file = append(file[:len(file)-1], "]}\n"...)
		if (i+1)%linesPerFile == 0 {
			_, err := m.Load(b.Context(), bytes.NewReader(file), LoadOptions{Namespace: alice})
			succeed(b, err)
			file = file[:0]
		}
	}
}

type neighbour struct {
	key    string
	cosine float64
}

func exactTop5(queries [][]float32) [][]neighbour {
	best := make([][]neighbour, len(queries))
	for i := range benchItems {
		vector, key := benchVector(i), strconv.Itoa(i)
		for q, query := range queries {
			best[q] = append(best[q], neighbour{key, exactCosine(vector, query)})
			slices.SortFunc(best[q], func(a, b neighbour) int { return cmp.Compare(b.cosine, a.cosine) })
			best[q] = best[q][:min(5, len(best[q]))]
		}
	}
	return best
}

// reportPeakMemory reports the greatest resident size so far, which only Linux tells this way.
func reportPeakMemory(b *testing.B) {
	status, _ := os.ReadFile("/proc/self/status")
	if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
		kibibytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
		succeed(b, err)
		b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
	}
}
