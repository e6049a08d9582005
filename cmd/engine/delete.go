package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func deleteCommand(app *cli.App) *cobra.Command {
	var erase, noUndo, yes bool
	var all bulkFlags
	var caller func() ops.Caller
	cmd := &cobra.Command{
		Use:   "delete THREAD",
		Short: "Remove a thread, and leave a tombstone",
		Long: `Remove a thread and its subgraphs, and stop its run. A tombstone keeps the thread's
ID, the actor, the reason and the time. Its forks stay, and its ID can be used again.
One whose unfinished run has work to undo is refused, unless --no-undo is given.

Without --erase, its bytes stay in the store's files until the space is reused, and a
later --erase cannot reach them. With it, "unreached" names what remains, such as forks.

Deleting a thread again succeeds, and finishes what the first deletion left.`,
		Example: `  engine delete t1
  engine delete alice@example.com --erase --reason "asked to be forgotten"
  engine delete --where "user_name = 'alice'" --yes`,
		Args:              all.args(),
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := ops.DeleteRequest{Caller: caller(), Erase: erase, NoUndo: noUndo}
			if !all.picks() {
				request.Thread = args[0]
				return deleteOne(cmd.Context(), app, request)
			}
			if !yes && !all.dryRun {
				return refusal.WrongCall("deleting many threads cannot be taken back; " +
					"see them with --dry-run, and then give --yes")
			}
			return deleteMany(cmd.Context(), app, &all, request)
		},
	}
	cmd.Flags().BoolVar(&erase, "erase", false, "also overwrite its bytes in the store's files")
	cmd.Flags().BoolVar(&noUndo, "no-undo", false, "also delete a thread that has work to undo, and leave that as it is")
	cmd.Flags().BoolVar(&yes, "yes", false, "with --where: do delete them")
	all.add(cmd)
	caller = repeatableCaller(cmd, app)
	return cmd
}

func deleteOne(ctx context.Context, app *cli.App, request ops.DeleteRequest) error {
	engine, err := app.Open(ctx, streams.MustExist)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	deletion, err := engine.Delete(ctx, request)
	if err != nil {
		return err
	}
	warnOfRemnants(app, deletion)
	return app.Print(deletion)
}

func deleteMany(ctx context.Context, app *cli.App, all *bulkFlags, each ops.DeleteRequest) error {
	return actOnMany(ctx, app, all, func(engine *ops.Engine, many ops.Many) ([]*ops.Deletion, error) {
		request := ops.DeleteManyRequest{Caller: each.Caller, Many: many, Erase: each.Erase, NoUndo: each.NoUndo}
		deletions, err := engine.DeleteMany(ctx, request)
		warnOfRemnants(app, deletions...)
		return deletions, err
	})
}

// warnOfRemnants tells once of each place that the erasures could not reach.
func warnOfRemnants(app *cli.App, deletions ...*ops.Deletion) {
	told := map[events.Remnant]bool{}
	for _, deletion := range deletions {
		for _, remnant := range deletion.Unreached {
			switch {
			case told[remnant]:
			case remnant.Thread != "":
				app.Warnf("not erased: %q: %s", remnant.Thread, remnant.Detail)
			default:
				app.Warnf("not erased: %s", remnant.Detail)
			}
			told[remnant] = true
		}
	}
}
