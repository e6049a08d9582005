// Command temporal measures Temporal: a thread is a workflow, and a step is an activity.
// Local activities are not used, since one is not recorded before the next starts.
package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	w "github.com/foldgraph/foldgraph/bench/workload"
)

const (
	queue   = "work"
	pollers = 16
)

func main() { w.Main(open) }

func increment(_ context.Context, n int) (int, error) { return n + 1, nil }

func chain(ctx workflow.Context, steps int) (n int, err error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for n < steps && err == nil {
		err = workflow.ExecuteActivity(ctx, increment, n).Get(ctx, &n)
	}
	return n, err
}

func open(job w.Job) *w.Engine {
	ctx := context.Background()
	server, address := startServer(job.Dir)
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c := w.Must(client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(logger)}))
	work := worker.New(c, queue, worker.Options{
		MaxConcurrentActivityTaskPollers: pollers, MaxConcurrentWorkflowTaskPollers: pollers,
	})
	work.RegisterActivity(increment)
	work.RegisterWorkflow(chain)
	w.Check(work.Start())
	return &w.Engine{
		Chain: func(thread string, steps int) (n int) {
			options := client.StartWorkflowOptions{ID: thread, TaskQueue: queue, EnableEagerStart: true}
			w.Check(w.Must(c.ExecuteWorkflow(ctx, options, chain, steps)).Get(ctx, &n))
			return n
		},
		Stored: func() int64 { return w.DirBytes(job.Dir) },
		Close:  func() { w.Check(server.Process.Kill()) },
		Server: server.Process.Pid,
	}
}
