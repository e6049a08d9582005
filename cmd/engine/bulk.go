package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// bulkReporter tells of a bulk action on standard error, until stop is called.
func bulkReporter(app *cli.App, parallel int) (_ ops.Bulk, stop func()) {
	var line atomic.Value
	line.Store("listing the threads")
	stop = app.Progress(func() string { return line.Load().(string) })
	return ops.Bulk{
		Parallel: parallel,
		Progress: func(done, total int) { line.Store(fmt.Sprintf("%d of %s", done, cli.Plural(total, "thread"))) },
		Failed:   func(thread string, err error) { app.Notef("%s: %v", cli.Safe(thread), err) },
		Skipped: func(thread string, why error) {
			if errors.Is(why, fold.ErrUndone) {
				app.Notef("Skipped: %s", cli.Safe(why.Error()))
				return
			}
			if !errors.Is(why, ops.ErrEdited) {
				app.Warnf("a thread is left out, which replay verify will name: %v", why)
				return
			}
			app.Notef("Skipped: %s, so its side effects could happen again. To run it:\n  %s",
				cli.Safe(why.Error()), app.ThreadCommand("engine", "resume", thread))
		},
	}, stop
}

// bulkResume is resume --status.
type bulkResume struct {
	status, graph string
	parallel      int
}

func (b *bulkResume) addFlags(cmd *cobra.Command) {
	cli.ChoiceVar(cmd, cmd.Flags(), &b.status, "status", "", "resume every thread that has this status",
		string(events.Failed), string(events.Cancelled), string(events.Interrupted), string(events.Running))
	cmd.Flags().StringVar(&b.graph, "graph", "", "with --status: only the threads of the graph with this `NAME`")
	cmd.Flags().IntVar(&b.parallel, "parallel", ops.DefaultParallel, "with --status: resume `N` threads at a time")
}

func (b *bulkResume) run(ctx context.Context, app *cli.App, request ops.ResumeRequest) error {
	if b.parallel < 1 {
		return refusal.WrongCall("--parallel must be at least 1, not %d", b.parallel)
	}
	engine, err := app.Open(ctx, streams.MustExist)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	bulk, stop := bulkReporter(app, b.parallel)
	resumed, err := engine.ResumeAll(ctx, ops.ResumeAllRequest{
		Caller: request.Caller, Status: events.Status(b.status), Graph: b.graph, Wait: request.Wait, Bulk: bulk,
	})
	stop()
	if resumed == nil {
		return err
	}
	err = cmp.Or(app.Print(resumed.Results), err)
	if request.Wait == ops.Detach && len(resumed.Results) > 0 && ctx.Err() == nil && !engine.ServiceIsUp(ctx) {
		app.Warnf("no fold service is up, so the runs wait. Start one:\n  %s", app.CommandLine("engine", "serve"))
	}
	if ctx.Err() != nil && resumed.Followed {
		app.Notef("The runs that were left to the fold service go on.")
	}
	if ctx.Err() != nil && resumed.Drove {
		app.Notef("The runs that were under way here are cancelled. To go on with those:\n  %s",
			app.CommandLine("engine", "resume", "--status", "cancelled"))
	}
	return err
}
