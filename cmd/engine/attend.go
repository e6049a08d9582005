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
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// cleanUpTimeout bounds what is still done for a run after Ctrl-C.
const cleanUpTimeout = 5 * time.Second

// attendance is how a command waits for the run that it starts.
type attendance struct {
	detach, stream bool
	requestID      string
}

func (at *attendance) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&at.detach, "detach", false, "return once the call is in the log, and leave the run to a fold service")
	cmd.Flags().StringVar(&at.requestID, "request-id", "", "an `ID` that makes a repeat of this call a no-op")
	cmd.Flags().BoolVar(&at.stream, "stream", false, "print each update and chunk as a line of JSON, and then the result")
}

func (at *attendance) caller(app *cli.App) service.Caller {
	caller := app.Caller()
	caller.Origin.Request = at.requestID
	return caller
}

func (at *attendance) wait() service.Wait {
	if at.detach {
		return service.Detach
	}
	return service.AttendOrCancel
}

// waitFor leaves the run of a deployed graph to a fold service, if one is up. That
// has the environment which the graph's nodes need, and outlives this command.
func waitFor(ctx context.Context, stack *service.Stack, wait service.Wait, graph string) (service.Wait, error) {
	if wait == service.Detach || graph == "" || !mesh.Running(ctx, stack.Store) {
		return wait, nil
	}
	_, err := stack.Store.Current(ctx, graph)
	if errors.Is(err, streams.ErrNotFound) {
		return wait, nil
	}
	return service.Follow, err
}

// call is a run or a resume.
type call struct {
	thread string
	isRun  bool   // it may create the store, and may wait for its turn
	graph  string // of a run
	start  func(context.Context, *service.Stack, service.Wait) (*service.Outcome, error)

	wait service.Wait
}

// graphName is empty if the thread cannot be read, which the call will then report.
func (c call) graphName(ctx context.Context, stack *service.Stack) string {
	if c.isRun {
		return c.graph
	}
	header, err := stack.Reader().Header(ctx, c.thread)
	if err != nil {
		return ""
	}
	return header.Graph
}

// attend makes a call, shows how it goes, and prints its result and how to go on.
func (at *attendance) attend(ctx context.Context, app *cli.App, c call) error {
	if at.detach && at.stream {
		return refusal.WrongCall("--detach does not wait for the run, so it has nothing to --stream; give one of them")
	}
	mode := streams.MustExist
	if c.isRun {
		mode = streams.Create
	}
	progress := newProgress(c.thread)
	stack, err := app.OpenStack(ctx, mode, progress)
	if err != nil {
		return err
	}
	defer app.Close(stack)

	c.wait, err = waitFor(ctx, stack, at.wait(), c.graphName(ctx, stack))
	if err != nil {
		return err
	}
	outcome, err := at.await(ctx, app, stack, c, progress)
	if outcome == nil {
		return err
	}
	if err != nil && ctx.Err() != nil {
		outcome, err = c.stopped(ctx, app, stack, outcome, progress.enqueued())
	}
	show := app.Print
	if at.stream {
		show = app.PrintLine
	}
	if err := show(outcome.Result); err != nil {
		return err
	}
	if err != nil {
		return err
	}
	advise(ctx, app, stack, outcome.Result)
	if outcome.Status == events.Failed || outcome.Status == events.Cancelled {
		return cli.ErrReported
	}
	return nil
}

// await makes the call, with its stream and its progress line.
func (at *attendance) await(ctx context.Context, app *cli.App, stack *service.Stack, c call, progress *progress) (*service.Outcome, error) {
	defer app.Progress(func() string { return progress.line(ctx, stack.Reader()) })()
	defer warnIfStranded(ctx, app, stack, c.thread)()
	if c.wait == service.Follow {
		defer warnIfServiceStops(ctx, app, stack)()
	}
	if !at.stream {
		return c.start(ctx, stack, c.wait)
	}
	stream, err := openStream(ctx, app, stack, c, progress)
	if err != nil {
		return nil, err
	}
	outcome, err := c.start(ctx, stack, c.wait)
	if err := stream.finish(ctx, outcome); err != nil {
		app.Warnf("the stream may be incomplete: %v", err)
	}
	return outcome, err
}

// stopped deals with a call that a signal has cut short. The service has
// cancelled its run if this process drove it. One that waits for its turn is
// cancelled here, so that it does not start later with nobody expecting it,
// unless it was left to a fold service.
func (c call) stopped(ctx context.Context, app *cli.App, stack *service.Stack, outcome *service.Outcome, enqueued string) (*service.Outcome, error) {
	cause := context.Cause(ctx)
	if slices.Contains(outcome.Queued, enqueued) && c.wait != service.Follow {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		by := service.Caller{Actor: app.Caller().Actor, Reason: cause.Error()}
		after, err := stack.Cancel(ctx, by, outcome.Thread, enqueued)
		if err != nil {
			return outcome, errors.Join(cause, err)
		}
		app.Notef("%s while it waited for its turn: this run is withdrawn, and the thread's other runs go on.", capital(cause.Error()))
		return after, cli.ErrReported
	}
	if slices.Contains(outcome.Queued, enqueued) {
		app.Notef("%s. The run stays queued for the fold service. To withdraw it:\n  %s",
			capital(cause.Error()), app.ThreadCommand("engine", "cancel", outcome.Thread, "--run", enqueued))
		return outcome, cli.ErrReported
	}
	if outcome.Status == events.Running {
		app.Notef("%s. The run is another process's, and goes on. To cancel it:\n  %s", capital(cause.Error()), app.ThreadCommand("engine", "cancel", outcome.Thread))
		return outcome, cli.ErrReported
	}
	return outcome, nil
}
