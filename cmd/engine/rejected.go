package main

import (
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func rejectedCommand(app *cli.App) *cobra.Command {
	var graphName string
	cmd := &cobra.Command{
		Use:   "rejected",
		Short: "List the messages and signals that could not be used",
		Long: `List what could not be used, oldest first, each with its reason: triggers' messages
and missed ticks, signals that no node took, failed calls that asked for no reply,
and writes on a subject that belongs to no thread. They are kept for 30 days. A write
that a thread ignored is shown by replay events.`,
		Example: `  engine rejected --graph order`,
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			engine, err := app.OpenPlain(cmd.Context(), streams.ReadOnly)
			if err != nil {
				return err
			}
			defer app.Close(engine)
			all, err := engine.Rejections(cmd.Context(), ops.GraphRequest{Caller: app.Caller(), Name: graphName})
			if err != nil {
				return err
			}
			return app.Print(all)
		},
	}
	cmd.Flags().StringVar(&graphName, "graph", "", "only those of the graph `NAME`")
	return cmd
}
