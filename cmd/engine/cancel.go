package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func cancelCommand(app *cli.App) *cobra.Command {
	var run string
	var noUndo, detach bool
	var all bulkFlags
	var caller func() ops.Caller
	cmd := &cobra.Command{
		Use:   "cancel THREAD",
		Short: "Stop a thread's run, and undo it",
		Long: `Stop a thread's run, in whichever process, undo the tasks whose nodes have an
undo, and print the result. With nothing to undo, finished tasks are kept for
engine resume, and the warnings name those whose outcome is unknown.
A failed run can be cancelled too. The thread's next queued run then starts; --run
withdraws one of those.`,
		Example: `  engine cancel t1 --reason "wrong input"
  engine cancel t1 --no-undo
  engine cancel t1 --run 01JGZ3…
  engine cancel --where "graph = 'loan' AND updated_at < '2030-01-01'" --dry-run`,
		Args:              all.args(),
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("run") && run == "" {
				return refusal.WrongCall("--run is empty; give the run's ID, or leave it out")
			}
			request := ops.CancelRequest{Caller: caller(), Run: run, Undo: ops.UndoUnless(noUndo)}
			if !detach {
				request.Wait = ops.UntilStopped
			}
			ctx := cmd.Context()
			if !all.picks() {
				request.Thread = args[0]
				return cancel(ctx, app, request)
			}
			if run != "" {
				return refusal.WrongCall("--run is for one THREAD, and does not go with --where")
			}
			return actOnMany(ctx, app, &all, func(engine *ops.Engine, many ops.Many) ([]*events.Result, error) {
				return engine.CancelMany(ctx, ops.CancelManyRequest{
					Caller: request.Caller, Many: many, Undo: request.Undo, Wait: request.Wait,
				})
			})
		},
	}
	cmd.Flags().StringVar(&run, "run", "", "cancel only the run with this `ID`, which may be queued")
	cmd.Flags().BoolVar(&noUndo, "no-undo", false, "undo nothing, give up an undo that has begun, and name what is left")
	cmd.Flags().BoolVar(&detach, "detach", false,
		"return once the cancel is in the log, and leave the undo to a fold service")
	all.add(cmd)
	caller = repeatableCaller(cmd, app)
	return cmd
}

// cancel fails if the undo does.
func cancel(ctx context.Context, app *cli.App, request ops.CancelRequest) error {
	var undoFailed bool
	err := operate(ctx, app, func(engine *ops.Engine) (*ops.Outcome, error) {
		header, err := engine.Header(ctx, app.Thread(request.Thread))
		if err == nil { // or the cancel says what is wrong
			graph := ops.GraphRequest{Caller: request.Caller, Name: header.Graph}
			request.Wait, err = engine.PreferService(ctx, graph, request.Wait)
			if err != nil {
				return nil, err
			}
		}
		outcome, err := engine.Cancel(ctx, request)
		if err != nil {
			return nil, err
		}
		undoFailed = outcome.Undoing && outcome.Status == events.Failed
		switch {
		case outcome.Changed || outcome.Repeated || outcome.Undone && outcome.Status == events.Cancelled:
		case outcome.Undoing:
			app.Notef("The run is being undone already, and is %s.", outcome.Status)
		default:
			app.Notef("There was no such run to cancel: the thread is %s.", outcome.Status)
		}
		return outcome, nil
	})
	if err == nil && undoFailed {
		return cli.ErrReported
	}
	return err
}

// adviseOfUndo reports false for a run that has no undo to speak of.
func adviseOfUndo(app *cli.App, result *events.Result, resume string) bool {
	switch {
	case result.Undone && result.Error != nil:
		app.Notef("The run was aborted, and cannot be resumed: %s", cli.Safe(result.Error.Message))
	case result.Undone:
		app.Notef("The run is cancelled, and cannot be resumed.")
	case result.Undoing && result.Error != nil:
		app.Notef("The undo %s failed with %s: %s", cli.Safe(result.Error.Node), result.Error.Code, result.Error.Message)
		app.Notef("To go on undoing, or to give up:\n  %s\n  %s",
			resume, app.ThreadCommand("engine", "cancel", result.Thread, "--no-undo"))
	default:
		return false
	}
	return true
}
