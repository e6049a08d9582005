package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// cleanUpTimeout bounds what is still done for a run after Ctrl-C.
const cleanUpTimeout = 5 * time.Second

// waitFlags say how a command waits for the run that it starts.
type waitFlags struct {
	detach, stream bool
	requestID      string
}

func (how *waitFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&how.detach, "detach", false,
		"return once the call is in the log, and leave the run to a fold service")
	cmd.Flags().StringVar(&how.requestID, "request-id", "", "an `ID` that makes a repeat of this call a no-op")
	cmd.Flags().BoolVar(&how.stream, "stream", false,
		"print each update and chunk as a line of JSON, and then the result")
}

func (how *waitFlags) caller(app *cli.App) ops.Caller {
	caller := app.Caller()
	caller.Origin.Request = how.requestID
	return caller
}

func (how *waitFlags) wait() ops.Wait {
	if how.detach {
		return ops.Detach
	}
	return ops.UntilStoppedOrCancel
}

// runOrResume is the request that a command waits for. One of the two is set.
type runOrResume struct {
	run    *ops.RunRequest
	resume *ops.ResumeRequest
}

func (r runOrResume) thread() string {
	if r.run != nil {
		return r.run.Thread
	}
	return r.resume.Thread
}

// graphName is empty if the thread cannot be read, which the resume will then report.
func (r runOrResume) graphName(ctx context.Context, app *cli.App, engine *ops.Engine) string {
	if r.run != nil {
		return r.run.Graph.Name
	}
	header, err := engine.Header(ctx, app.Thread(r.resume.Thread))
	if err != nil {
		return ""
	}
	return header.Graph
}

// runAndReport starts or resumes a run, shows how it goes, and prints its result and how to go on.
func (how *waitFlags) runAndReport(ctx context.Context, app *cli.App, r runOrResume) error {
	if how.detach && how.stream {
		return refusal.WrongCall("--detach does not wait for the run, so it has nothing to --stream; give one of them")
	}
	mode := streams.MustExist
	if r.run != nil {
		mode = streams.Create
	}
	progress := newProgress(r.thread())
	engine, err := app.Open(ctx, mode, progress)
	if err != nil {
		return err
	}
	defer app.Close(engine)

	graph := ops.GraphRequest{Caller: app.Caller(), Name: r.graphName(ctx, app, engine)}
	wait, err := engine.PreferService(ctx, graph, how.wait())
	if err != nil {
		return err
	}
	outcome, err := how.await(ctx, app, engine, r, wait, progress)
	if outcome == nil {
		return err
	}
	if err != nil && ctx.Err() != nil {
		outcome, err = afterSignal(ctx, app, engine, outcome, wait, progress.enqueued())
	}
	show := app.Print
	if how.stream {
		show = app.PrintLine
	}
	if err := show(outcome.Result); err != nil {
		return err
	}
	if err != nil {
		return err
	}
	advise(ctx, app, engine, outcome.Result)
	if outcome.Status == events.Failed || outcome.Status == events.Cancelled {
		return cli.ErrReported
	}
	return nil
}

// await makes the request, with its stream and its progress line.
func (how *waitFlags) await(
	ctx context.Context, app *cli.App, engine *ops.Engine, r runOrResume, wait ops.Wait, progress *progress,
) (*ops.Outcome, error) {
	readHeader := func(ctx context.Context) (*events.Header, error) {
		return engine.Header(ctx, app.Thread(r.thread()))
	}
	defer app.Progress(func() string { return progress.line(ctx, readHeader) })()
	defer warnIfStranded(ctx, app, engine, r.thread())()
	defer warnIfUnserved(ctx, app, engine, r.thread())()
	defer adviseOfQuestions(ctx, app, engine, r.thread())()
	if wait == ops.Follow {
		defer warnIfServiceStops(ctx, app, engine)()
	}
	if r.run != nil {
		r.run.Wait = wait
	} else {
		r.resume.Wait = wait
	}
	switch {
	case how.stream:
		return engine.Stream(ctx, ops.StreamRequest{Run: r.run, Resume: r.resume, Subgraphs: true, Emit: printer(app)})
	case r.run != nil:
		return engine.Run(ctx, *r.run)
	}
	return engine.Resume(ctx, *r.resume)
}

// afterSignal deals with a wait that Ctrl-C or SIGTERM has cut short. The run is
// cancelled already if this process drove it. One that waits for its turn is
// cancelled here, so that it does not start later with nobody expecting it,
// unless it was left to a fold service.
func afterSignal(
	ctx context.Context, app *cli.App, engine *ops.Engine, outcome *ops.Outcome, wait ops.Wait, enqueued string,
) (*ops.Outcome, error) {
	cause := context.Cause(ctx)
	stopped, queued := capital(cause.Error()), slices.Contains(outcome.Queued, enqueued)
	switch {
	case queued && wait != ops.Follow:
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		by := ops.Caller{Actor: app.Caller().Actor, Reason: cause.Error()}
		after, err := engine.Cancel(ctx, ops.CancelRequest{Caller: by, Thread: outcome.Thread, Run: enqueued, Undo: ops.OnlyStop})
		if err != nil {
			return outcome, errors.Join(cause, err)
		}
		app.Notef("%s while it waited for its turn: this run is withdrawn, and the thread's other runs go on.", stopped)
		return after, cli.ErrReported
	case queued:
		app.Notef("%s. The run stays queued for the fold service. To withdraw it:\n  %s",
			stopped, app.ThreadCommand("engine", "cancel", outcome.Thread, "--run", enqueued))
		return outcome, cli.ErrReported
	case outcome.Status == events.Running && outcome.Undoing:
		app.Notef("%s. The run is being undone. If no fold service goes on with that:\n  %s",
			stopped, app.ThreadCommand("engine", "resume", outcome.Thread))
		return outcome, cli.ErrReported
	case outcome.Status == events.Running:
		app.Notef("%s. The run is another process's, and goes on. To cancel it:\n  %s",
			stopped, app.ThreadCommand("engine", "cancel", outcome.Thread))
		return outcome, cli.ErrReported
	}
	return outcome, nil
}
