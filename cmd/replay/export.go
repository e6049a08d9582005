package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
)

func (r *replay) exportCommand() *cobra.Command {
	return r.reading(&cobra.Command{
		Use:   "export THREAD",
		Short: "Write a thread as one self-contained file",
		Long: `Writes a thread's events, its subgraphs and their definitions to standard output,
as JSON Lines. Every reading command takes that file as --file, with no store, and
engine import restores it.`,
		Example: `  replay export t1 > t1.jsonl
  replay history --file t1.jsonl
  engine import t1.jsonl --data elsewhere`,
		Args: cli.Args("[THREAD]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return r.readThread(cmd, args, func(ctx context.Context, log source, thread string) error {
				_, err := log.Export(ctx, r.Thread(thread), r.Stdout)
				return err
			})
		},
	})
}
