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
		Own:    map[string]func() w.Figures{"report": func() w.Figures { return report(job) }},
		Stored: func() int64 { return w.DirBytes(job.Dir) },
		Close:  func() { w.Check(os.RemoveAll(graphs)) },
	}
}

// report runs the report example on a store that does not exist yet.
func report(job w.Job) w.Figures {
	job.Dir = filepath.Join(job.Dir, "new")
	var result struct{ Values struct{ Results []string } }
	took := w.Millis(func() {
		output := command(job, "engine", "run", "../examples/report.yaml", "--input", `{"topics": ["stock", "price", "compliance"]}`)
		w.Check(json.Unmarshal(output, &result))
	})
	w.Want(len(result.Values.Results), 3)
	return w.Figures{"seconds": took / 1000}
}

func command(job w.Job, name string, args ...string) []byte {
	cmd := exec.Command(filepath.Join(job.Bin, name), append(args, "--data", job.Dir)...)
	cmd.Stderr = os.Stderr
	return w.Must(cmd.Output())
}
