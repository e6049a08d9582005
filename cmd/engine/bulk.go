package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const whereHelp = `With --where in place of THREAD, it acts on each thread that meets the condition, and
prints an array. That is SQL over the table threads, which replay sql describes. A
thread is matched again as it is acted on. One that refuses is listed, the others go
on, and the exit status is 1. A repeat with the same --request-id skips what is done.`

// bulkReporter tells of a bulk action on standard error, until stop is called.
func bulkReporter(app *cli.App, parallel int) (_ ops.Bulk, stop func()) {
	var line atomic.Value
	var movedOn, repeated atomic.Int64
	line.Store("listing the threads")
	stopProgress := app.Progress(func() string { return line.Load().(string) })
	stop = func() {
		stopProgress()
		if n := int(movedOn.Load()); n > 0 {
			app.Notef("Skipped %s that no longer matched.", cli.Plural(n, "thread"))
		}
		if n := int(repeated.Load()); n > 0 {
			app.Notef("Skipped %s that had this request already.", cli.Plural(n, "thread"))
		}
	}
	return ops.Bulk{
		Parallel: parallel,
		Progress: func(done, total int) { line.Store(fmt.Sprintf("%d of %s", done, cli.Plural(total, "thread"))) },
		Failed:   func(thread string, err error) { app.Notef("%s: %v", cli.Safe(thread), cli.WithHint(err)) },
		Skipped: func(thread string, why error) {
			switch {
			case errors.Is(why, ops.ErrMovedOn):
				movedOn.Add(1)
			case errors.Is(why, ops.ErrRepeated):
				repeated.Add(1)
			case errors.Is(why, fold.ErrUndone):
				app.Notef("Skipped: %s", cli.Safe(why.Error()))
			case errors.Is(why, ops.ErrEdited):
				app.Notef("Skipped: %s, so its side effects could happen again. To run it:\n  %s",
					cli.Safe(why.Error()), app.ThreadCommand("engine", "resume", thread))
			default:
				app.Warnf("a thread is left out, which replay verify will name: %v", why)
			}
		},
	}, stop
}

// bulkFlags turn a command on one THREAD into one on many. Only resume has a status and a graph.
type bulkFlags struct {
	where, status, graph string
	parallel             int
	dryRun               bool
}

func (b *bulkFlags) add(cmd *cobra.Command) {
	cmd.Long += "\n\n" + whereHelp
	cmd.Flags().StringVar(&b.where, "where", "", "act on every thread that meets this `SQL` condition")
	cmd.Flags().IntVar(&b.parallel, "parallel", ops.DefaultParallel, "of many threads, act on `N` at a time")
	cmd.Flags().BoolVar(&b.dryRun, "dry-run", false, "of many threads, print those that match, and change nothing")
}

func (b *bulkFlags) picks() bool { return b.where != "" || b.status != "" }

// args is [threadArgs] for a command whose THREAD the flags may stand for.
func (b *bulkFlags) args(others ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		given := cmd.Flags().Changed
		switch {
		case given("where") && strings.TrimSpace(b.where) == "": // as from an unset variable
			return errors.New(`--where is empty; give a condition, such as "status = 'failed'"`)
		case !b.picks() && (given("dry-run") || given("parallel")):
			return errors.New("--dry-run and --parallel are for many threads, and go with --where")
		case !b.picks():
			return threadArgs(others...)(cmd, args)
		case len(args) > len(others):
			return errors.New("give a THREAD or --where, not both")
		case b.parallel < 1:
			return fmt.Errorf("--parallel must be at least 1, not %d", b.parallel)
		}
		return cli.Args(others...)(cmd, args)
	}
}

// actOnMany does a bulk action, and prints its results, or for a dry run the threads that it would take.
func actOnMany[R any](
	ctx context.Context, app *cli.App, b *bulkFlags, act func(*ops.Engine, ops.Many) ([]R, error),
) error {
	engine, err := app.Open(ctx, streams.MustExist)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	bulk, stop := bulkReporter(app, b.parallel)
	many := ops.Many{Where: b.where, Status: events.Status(b.status), Graph: b.graph, Bulk: bulk}
	if b.dryRun {
		threads, err := engine.Pick(ctx, app.Caller(), many)
		stop()
		if err != nil {
			return err
		}
		return app.Print(threads)
	}
	var idle atomic.Int64
	many.Bulk.Idle = func(change int) { idle.Add(int64(change)) }
	stopAdvice := adviseOfIdleRuns(ctx, app, &idle)
	results, err := act(engine, many)
	stopAdvice()
	stop()
	if results == nil {
		return err
	}
	running := slices.ContainsFunc(results, func(r R) bool {
		result, isResult := any(r).(*events.Result)
		return isResult && result.Status == events.Running
	})
	if running && ctx.Err() == nil && !engine.ServiceIsUp(ctx) {
		app.Warnf("no fold service is up, so the runs wait. Start one:\n  %s", app.CommandLine("engine", "serve"))
	}
	return cmp.Or(app.Print(results), err)
}

// adviseOfIdleRuns says once why a bulk action does not end, until stop is called.
func adviseOfIdleRuns(ctx context.Context, app *cli.App, idle *atomic.Int64) (stop func()) {
	return beside(ctx, func(ctx context.Context) {
		for clock.Sleep(ctx, strandedAfter) {
			if n := int(idle.Load()); n > 0 {
				app.Notef("Waiting for %s that a signal, an answer or a timer holds up; --detach would not wait. "+
					"To see them:\n  %s", cli.Plural(n, "run"), app.CommandLine("replay", "threads", "--status", "running"))
				return
			}
		}
	})
}

// repeatableCaller adds --request-id to a command, and returns what makes its caller.
func repeatableCaller(cmd *cobra.Command, app *cli.App) func() ops.Caller {
	id := cmd.Flags().String("request-id", "", "an `ID` that makes a repeat of this call a no-op")
	return func() ops.Caller {
		caller := app.Caller()
		caller.Origin.Request = *id
		return caller
	}
}
