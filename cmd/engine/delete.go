package main

import (
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func deleteCommand(app *cli.App) *cobra.Command {
	var erase bool
	cmd := &cobra.Command{
		Use:   "delete THREAD",
		Short: "Remove a thread, and leave a tombstone",
		Long: `Remove a thread and its subgraphs, and stop its run. A tombstone keeps the thread's
ID, the actor, the reason and the time. Its forks stay, and its ID can be used again.

Without --erase, its bytes stay in the store's files until the space is reused, and a
later --erase cannot reach them. With it, "unreached" names what remains, such as forks.

Deleting a thread again succeeds, and finishes what the first deletion left.`,
		Example: `  engine delete t1
  engine delete alice@example.com --erase --reason "asked to be forgotten"`,
		Args:              threadArgs(),
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			engine, err := app.Open(cmd.Context(), streams.MustExist)
			if err != nil {
				return err
			}
			defer app.Close(engine)
			request := ops.DeleteRequest{Caller: app.Caller(), Thread: args[0], Erase: erase}
			deletion, err := engine.Delete(cmd.Context(), request)
			if err != nil {
				return err
			}
			for _, remnant := range deletion.Unreached {
				if remnant.Thread != "" {
					app.Warnf("not erased: %q: %s", remnant.Thread, remnant.Detail)
				} else {
					app.Warnf("not erased: %s", remnant.Detail)
				}
			}
			return app.Print(deletion)
		},
	}
	cmd.Flags().BoolVar(&erase, "erase", false, "also overwrite its bytes in the store's files")
	return cmd
}
