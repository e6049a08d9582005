package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/index/postgres"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

type projectFlags struct {
	url, schema string
	once        bool
}

func projectCommand(app *cli.App) *cobra.Command {
	var flags projectFlags
	cmd := &cobra.Command{
		Use:   "project --postgres URL",
		Short: "Keep a copy of the tables of replay sql in PostgreSQL",
		Long: `Copy the tables threads, runs, calls, tasks, waits and decisions to PostgreSQL, and keep
them current until Ctrl-C. It only reads the store.

The rows are committed with their place in the log, so each change is copied exactly once,
across restarts and with several copies of this command. Tables of an earlier release or
of another store are filled again. A lost connection is made again.

The password may also be in $PGPASSWORD or ~/.pgpass, where other users cannot list it.`,
		Example: `  engine project --postgres postgres://foldgraph@localhost/reports
  engine project --postgres postgres://foldgraph@localhost/reports --schema loans --once`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // which is not quoted, since it may hold a password
				return errors.New("it takes no argument; the URL follows --postgres")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := project(cmd.Context(), app, flags)
			if !flags.once && errors.Is(context.Cause(cmd.Context()), cli.ErrStopped) {
				return nil // a signal is how it ends
			}
			return err
		},
	}
	cmd.Flags().StringVar(&flags.url, "postgres", "", "the database's `URL` (default $FOLDGRAPH_POSTGRES)")
	cmd.Flags().StringVar(&flags.schema, "schema", "",
		"keep the tables in the schema `NAME`, and not in the first of the search path")
	cmd.Flags().BoolVar(&flags.once, "once", false, "copy what the log has now, and end")
	return cmd
}

func project(ctx context.Context, app *cli.App, flags projectFlags) error {
	url := cmp.Or(flags.url, os.Getenv("FOLDGRAPH_POSTGRES"))
	if url == "" {
		return refusal.WrongCall("--postgres URL is missing")
	}
	app.LogInfo()
	db, err := postgres.New(url, flags.schema, app.Logger())
	if err != nil {
		return err
	}
	defer db.Close()
	engine, err := app.OpenPlain(ctx, streams.ReadOnly)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	copier, err := engine.Copier(ctx, app.Caller(), db)
	if err != nil {
		return err
	}
	if flags.once {
		return copier.CatchUp(ctx)
	}
	if _, err := db.Cursor(ctx); err != nil { // a wrong address or password is not tried for ever
		return err
	}
	app.Logger().Info("copying the log to PostgreSQL")
	return postgres.Keep(ctx, copier, app.Logger())
}
