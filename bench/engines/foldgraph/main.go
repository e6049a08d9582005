// Command foldgraph measures foldgraph: Go nodes through the public API, on the
// embedded server or a cluster, and script nodes through the API or the commands.
package main

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"runtime/pprof"

	fg "github.com/foldgraph/foldgraph"
	w "github.com/foldgraph/foldgraph/bench/workload"
)

var ctx = context.Background()

func main() {
	if len(os.Args) > 1 && os.Args[1] == "node" {
		serveNode(os.Args[2:])
		return
	}
	if path := os.Getenv("BENCH_PROFILE"); path != "" {
		w.Check(pprof.StartCPUProfile(w.Must(os.Create(path))))
		defer pprof.StopCPUProfile()
	}
	w.Main(open)
}

// subject is an open engine with the graphs that it is measured on.
type subject struct {
	w.Job
	graphs
	engine *fg.Engine
}

func open(job w.Job) *w.Engine {
	if job.Engine == "cli" {
		return commands(job)
	}
	s := &subject{Job: job, graphs: goGraphs()}
	if job.Engine == "scripts" {
		s.graphs = scriptGraphs()
	}
	s.open()
	e := &w.Engine{
		Chain:  func(thread string, steps int) int { return s.run(s.chain, thread, state{Size: steps}).N },
		FanOut: func(thread string, tasks int) int { return s.runFanOut(s.fanOut, thread, tasks) },
		Chat:   func(thread string, steps int) int { return len(s.run(s.chat, thread, state{Size: steps}).Items) },
		// These read and fold the log on every call.
		StateAt: func(thread string, step int) []string {
			return w.Must(s.chat.StateAt(ctx, s.engine, thread, step)).Items
		},
		Listings: map[string]func(string) int{
			"steps_ms":   func(thread string) int { return supersteps(s.engine.Steps(ctx, thread)) },
			"history_ms": func(thread string) int { return supersteps(s.chat.History(ctx, s.engine, thread)) },
		},
		Stored: func() int64 { return w.DirBytes(job.Dir) },
		Close:  func() { w.Check(s.engine.Close()) },
	}
	e.Own = map[string]func() w.Figures{
		"routed":    s.routed,
		"ballast":   s.ballast,
		"verify":    func() w.Figures { return s.verify(e) },
		"cold-read": func() w.Figures { return s.coldRead(e) },
	}
	return e
}

func (s *subject) open() {
	options := []fg.Option{fg.Data(s.Dir)}
	if s.URL != "" {
		options = []fg.Option{fg.URL(s.URL), fg.Replicas(3), fg.Namespace(filepath.Base(s.Dir))}
	} else if s.Lazy {
		options = append(options, fg.LazySync())
	}
	s.engine = w.Must(fg.Open(ctx, options...))
}

func (s *subject) run(g *fg.Graph[state], thread string, input state) state {
	return w.Must(g.Run(ctx, s.engine, thread, input)).State
}

func (s *subject) runFanOut(g *fg.Graph[state], thread string, tasks int) int {
	final := s.run(g, thread, state{Size: tasks})
	if last := final.Items[tasks-1]; last != w.Item(tasks-1) {
		panic("the last item is " + last)
	}
	return final.N
}

// supersteps counts a history's entries, apart from that of the input.
func supersteps[T any](history iter.Seq2[T, error]) int {
	count := -1
	for _, err := range history {
		w.Check(err)
		count++
	}
	return count
}
