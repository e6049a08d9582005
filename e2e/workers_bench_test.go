//go:build node && unix

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/internal/natstest"
)

// BenchmarkWorkers times runs of ten tasks in a row, which the three workers take in turns.
// It reports the median time of a task, and how much more than the Go worker's that is.
func BenchmarkWorkers(b *testing.B) {
	const steps = 10
	url, dir := natstest.NewServer(b).URL(), b.TempDir()
	javaScriptTarball(b)
	self, err := os.Executable()
	if err != nil {
		b.Fatal(err)
	}
	workers := map[string][]string{
		"go":     {self},
		"python": {"python3", repoPath("sdk/python/tests/bench.py")},
		"js":     {"node", repoPath("sdk/js/test/bench.js")},
	}
	serve := []string{binary("engine"), "serve"}
	for name := range workers {
		file := filepath.Join(dir, name+".yaml")
		if err := os.WriteFile(file, []byte(countGraph(name, steps)), 0o600); err != nil {
			b.Fatal(err)
		}
		serve = append(serve, file)
	}
	if _, err := startForBenchmark(b, serve, "NATS_URL="+url).ReadString('\n'); err != nil {
		b.Fatal(err)
	}
	for name, command := range workers {
		startForBenchmark(b, command,
			"NATS_URL="+url, "QUEUE="+name, goWorkerVariable+"="+name, "PYTHONPATH="+repoPath("sdk/python/src"))
	}

	conn, times := natstest.Connect(b, url), map[string][]float64{}
	for b.Loop() {
		for name := range workers {
			began := time.Now()
			reply := natstest.Request(b, conn, "fg.api.run", fmt.Appendf(nil, `{"graph": %q, "wait": true}`, name))
			times[name] = append(times[name], time.Since(began).Seconds()*1000/steps)
			if !bytes.Contains(reply.Data, []byte(`"status":"done"`)) {
				b.Fatalf("%s: %s", name, reply.Data)
			}
		}
	}
	median := func(name string) float64 { return slices.Sorted(slices.Values(times[name]))[len(times[name])/2] }
	b.ReportMetric(median("go"), "go-ms/task")
	b.ReportMetric(median("python")-median("go"), "python-extra-ms/task")
	b.ReportMetric(median("js")-median("go"), "js-extra-ms/task")
}

// startForBenchmark runs a command until the benchmark ends, and returns its output.
func startForBenchmark(b *testing.B, command []string, variables ...string) *bufio.Reader {
	cmd := exec.CommandContext(b.Context(), command[0], command[1:]...)
	cmd.Env = append(os.Environ(), variables...)
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	return bufio.NewReader(output)
}
