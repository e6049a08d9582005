package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	w "github.com/foldgraph/foldgraph/bench/workload"
)

// commands runs each thread as an engine process, whose start and exit are part of the time.
func commands(job w.Job) *w.Engine {
	sync := "always"
	if job.Lazy {
		sync = "lazy"
	}
	graphs := w.Must(os.MkdirTemp("", "graphs"))
	runner := func(name string) func(string, int) int {
		file := filepath.Join(graphs, name+".yaml")
		w.Check(os.WriteFile(file, source(name), 0o600))
		return func(thread string, size int) int {
			var result struct{ Values state }
			output := command(job, "engine", "run", file, "--thread", thread, "--sync", sync, "--input", fmt.Sprintf(`{"size": %d}`, size))
			w.Check(json.Unmarshal(output, &result))
			return result.Values.N
		}
	}
	return &w.Engine{
		Chain: runner("chain"), FanOut: runner("fan-out"), Chat: runner("chat"),
		Stored: func() int64 { return w.DirBytes(job.Dir) },
		Close:  func() { w.Check(os.RemoveAll(graphs)) },
	}
}

func command(job w.Job, name string, args ...string) []byte {
	cmd := exec.Command(filepath.Join(job.Bin, name), append(args, "--data", job.Dir, "--json")...)
	cmd.Stderr = os.Stderr
	return w.Must(cmd.Output())
}
