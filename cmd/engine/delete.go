package main

import (
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

// deletion is what delete and prune print of a thread.
type deletion struct {
	Thread  string        `json:"thread"`
	Status  events.Status `json:"status"`
	Erased  bool          `json:"erased,omitzero"`
	Archive string        `json:"archive,omitzero"` // the file that holds its export
}

func deleteCommand(app *cli.App) *cobra.Command {
	var erase bool
	cmd := &cobra.Command{
		Use:   "delete THREAD",
		Short: "Remove a thread, and leave a tombstone",
		Long: `Remove a thread and its subgraphs, and stop its run. A tombstone keeps the thread's
ID, the actor, the reason and the time. Its forks stay, and its ID can be used again.

Without --erase, its bytes stay in the store's files until the space is reused.`,
		Example: `  engine delete t1
  engine delete alice@example.com --erase --reason "asked to be forgotten"`,
		Args:              threadArgs(),
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			stack, err := app.OpenStack(cmd.Context(), streams.MustExist)
			if err != nil {
				return err
			}
			defer app.Close(stack)
			if _, err := stack.Delete(cmd.Context(), service.DeleteRequest{Caller: app.Caller(), Thread: args[0], Erase: erase}); err != nil {
				return err
			}
			return app.Print(deletion{Thread: args[0], Status: events.Deleted, Erased: erase})
		},
	}
	cmd.Flags().BoolVar(&erase, "erase", false, "also overwrite its bytes in the log and the blobs")
	return cmd
}
