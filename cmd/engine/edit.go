package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// threadArgs checks arguments that start with a THREAD.
func threadArgs(others ...string) cobra.PositionalArgs {
	checkID := func(_ *cobra.Command, args []string) error { return events.CheckThreadID(args[0]) }
	return cobra.MatchAll(cli.Args(append([]string{"THREAD"}, others...)...), checkID)
}

// operate does to an existing thread something that runs no node, and prints the result.
func operate(ctx context.Context, app *cli.App, do func(*ops.Engine) (*ops.Outcome, error)) error {
	engine, err := app.Open(ctx, streams.MustExist)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	outcome, err := do(engine)
	if err != nil {
		return err
	}
	if err := app.Print(outcome.Result); err != nil {
		return err
	}
	if outcome.Changed {
		advise(ctx, app, engine, outcome.Result)
	}
	return nil
}

func updateCommand(app *cli.App) *cobra.Command {
	var request ops.UpdateRequest
	cmd := &cobra.Command{
		Use:   "update THREAD --values JSON",
		Short: "Edit a thread's state",
		Long: `Fold values through the reducers into a new checkpoint, and print the result.
Nothing runs until engine resume. The scheduled tasks stay, unless --as-node is
given: then the update counts as a run of that node, whose edges give the next tasks.`,
		Example: `  engine update t1 --values '{"draft": "Shorter."}' --reason "too long"
  engine update t1 --values '{"results": {"__overwrite__": []}}'
  engine update t1 --values '{"approved": true}' --as-node review`,
		Args:              threadArgs(),
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Caller, request.Thread = app.Caller(), args[0]
			request.Values, err = app.Object(cmd, "values")
			if err != nil {
				return err
			}
			return operate(cmd.Context(), app, func(engine *ops.Engine) (*ops.Outcome, error) {
				return engine.Update(cmd.Context(), request)
			})
		},
	}
	cmd.Flags().String("values", "", "a `JSON` object of writes to fields")
	cmd.Flags().StringVar(&request.AsNode, "as-node", "", "count the update as a run of this `NODE`")
	_ = cmd.MarkFlagRequired("values")
	return cmd
}

func signalCommand(app *cli.App) *cobra.Command {
	var all bulkFlags
	var caller func() ops.Caller
	cmd := &cobra.Command{
		Use:   "signal THREAD NAME",
		Short: "Deliver an outside event to a thread's run",
		Long: `Deliver an outside event to a signal node, and print where the thread stands once
the event is in the log. One that comes early is kept for the runs that the thread has
now, queued ones included.`,
		Example:           `  engine signal order-17 payment --value '{"amount": 120}'`,
		Args:              all.args("NAME"),
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			value, err := app.Value(cmd, "value")
			if err != nil {
				return err
			}
			ctx, signal := cmd.Context(), events.Signal{Name: args[len(args)-1], Value: value.Value}
			if all.picks() {
				return actOnMany(ctx, app, &all, func(engine *ops.Engine, many ops.Many) ([]*events.Result, error) {
					return engine.SignalMany(ctx, ops.SignalManyRequest{Caller: caller(), Many: many, Signal: signal})
				})
			}
			return operate(ctx, app, func(engine *ops.Engine) (*ops.Outcome, error) {
				return engine.Signal(ctx, ops.SignalRequest{Caller: caller(), Thread: args[0], Signal: signal})
			})
		},
	}
	cmd.Flags().String("value", "", "the event's value: any `JSON` (default null)")
	all.add(cmd)
	caller = repeatableCaller(cmd, app)
	return cmd
}
