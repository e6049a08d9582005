package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// attendance is how a command waits for the run that it starts.
type attendance struct {
	detach    bool
	requestID string
}

func (at *attendance) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&at.detach, "detach", false, "return once the call is in the log, and leave the run to a fold service")
	cmd.Flags().StringVar(&at.requestID, "request-id", "", "an `ID` that makes a repeat of this call a no-op")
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

type operation func(context.Context, *service.Stack) (*service.Outcome, error)

func (at *attendance) attend(ctx context.Context, app *cli.App, mode streams.Mode, _ string, start operation) error {
	stack, err := app.OpenStack(ctx, mode, service.Hooks{})
	if err != nil {
		return err
	}
	defer app.Close(stack)
	outcome, err := start(ctx, stack)
	if outcome == nil {
		return err
	}
	if err := app.Print(outcome.Result); err != nil {
		return err
	}
	if outcome.Status == events.Failed || outcome.Status == events.Cancelled {
		return cli.ErrReported
	}
	return err
}
