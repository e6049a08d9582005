package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// strandedAfter is how long a program that has a graph's code gets to take its run.
const strandedAfter = 2 * time.Second

// warnIfStranded explains a wait that would otherwise look like a hang.
func warnIfStranded(ctx context.Context, app *cli.App, engine *ops.Engine, thread string) (stop func()) {
	return beside(ctx, func(ctx context.Context) {
		if clock.Sleep(ctx, strandedAfter) && engine.WaitsForCode(ctx, app.Thread(thread)) && ctx.Err() == nil {
			app.Warnf("this graph has Go code, which engine lacks. " +
				"The call is in the log, and waits for a program that serves the graph, or resumes the thread.")
		}
	})
}

// warnIfUnserved does the same for a queue that has never had a worker, as when its name is misspelt.
func warnIfUnserved(ctx context.Context, app *cli.App, engine *ops.Engine, thread string) (stop func()) {
	return beside(ctx, func(ctx context.Context) {
		for clock.Sleep(ctx, strandedAfter) {
			if queue := engine.UnservedQueue(ctx, app.Thread(thread)); queue != "" {
				app.Warnf("the run waits for the queue %q, which no worker has served yet. "+
					"Start your worker, or make a command into one:\n  %s -- COMMAND",
					queue, app.CommandLine("engine", "work", queue))
				return
			}
		}
	})
}

// warnIfServiceStops does the same for a command that follows a fold service.
func warnIfServiceStops(ctx context.Context, app *cli.App, engine *ops.Engine) (stop func()) {
	return beside(ctx, func(ctx context.Context) {
		for clock.Sleep(ctx, strandedAfter) {
			if !engine.ServiceIsUp(ctx) && ctx.Err() == nil {
				app.Warnf("no fold service answers any more, so the run waits for one. Start one:\n  %s",
					app.CommandLine("engine", "serve"))
				return
			}
		}
	})
}

// adviseOfQuestions does the same for a run that asks while other tasks go on, as when an approval races a timer.
func adviseOfQuestions(ctx context.Context, app *cli.App, engine *ops.Engine, thread string) (stop func()) {
	isQuestion := func(wait events.Wait) bool { return wait.Kind == "interrupt" }
	return beside(ctx, func(ctx context.Context) {
		for clock.Sleep(ctx, strandedAfter) {
			header, err := engine.Header(ctx, app.Thread(thread))
			if err != nil || header.Status != events.Running || !slices.ContainsFunc(header.Waiting, isQuestion) {
				continue
			}
			result, err := engine.State(ctx, app.Thread(thread))
			if err == nil && result.Status == events.Running && len(result.Interrupts) > 0 {
				app.Notef("Other tasks go on, so this command waits for them. Answer from another terminal.")
				adviseAnswers(app, result)
				return
			}
		}
	})
}

// beside runs check until stop is called.
func beside(ctx context.Context, check func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var checking sync.WaitGroup
	checking.Go(func() { check(ctx) })
	return func() {
		cancel()
		checking.Wait()
	}
}
