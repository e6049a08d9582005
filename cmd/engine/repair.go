package main

import (
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/streams"
)

func repairCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "repair",
		Short: "Go on with a damaged embedded store, without what it has lost",
		Long: `An embedded store whose files are damaged is refused. If there is no backup, this
drops the damaged messages, keeps all others, and prints what was lost. The files that
it changes are first copied to foldgraph.damaged in the data directory.

Afterwards a thread that lacks an event fails 'replay verify', and can be deleted. One
that lost its last records is back at an earlier step, and 'engine resume' runs its
later tasks again. Stop every process that uses the store first.`,
		Example: `  engine repair
  replay verify --against heads.json`,
		Args: cli.Args(),
		RunE: func(*cobra.Command, []string) error {
			cfg, err := app.StoreConfig(streams.MustExist)
			if err != nil {
				return err
			}
			lost, err := streams.Repair(cfg)
			if err != nil {
				return err
			}
			return app.Print(append([]*streams.Damage{}, lost...))
		},
	}
}
