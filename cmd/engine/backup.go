package main

import (
	"context"
	"path/filepath"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/backup"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func backupCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR",
		Short: "Back up the store, which may be in use",
		Long: `Write the whole store to a directory that is new or empty: threads, graphs, memory,
users, the ledger and the triggers' positions. Services and workers need not stop, and
the store is only read. The threads are as they were at one instant, but one that is
deleted meanwhile is deleted in the backup too.

The files hold all of your data, and only their owner can read them.`,
		Example: `  engine backup backups/2030-01-31
  engine backup backups/2030-01-31 --nats nats://a:4222`,
		Args: cli.Args("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			engine, err := app.OpenPlain(cmd.Context(), streams.ReadOnly)
			if err != nil {
				return err
			}
			defer app.Close(engine)
			request, stop := backupRequest(app, args[0], "written")
			result, err := engine.Backup(cmd.Context(), request)
			stop()
			if err != nil {
				return err
			}
			return app.Print(result)
		},
	}
}

func restoreCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "restore DIR",
		Short: "Make a new store from a backup",
		Long: `Check a backup, and fill a new store with it. That store may have another --namespace,
and other --replicas, --partitions and --streams, which is how an embedded store moves
to a cluster. Every thread keeps its head, and engine serve goes on with the unfinished
runs and the triggers.

A backup that is damaged or did not finish is refused, and so is a store that is not
empty. Nothing can open the store until the restore has finished. If it is cut short,
run it again.`,
		Example: `  engine restore backups/2030-01-31 --data restored
  engine restore backups/2030-01-31 --nats nats://a:4222,nats://b:4222,nats://c:4222 --replicas 3`,
		Args: cli.Args("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error { return restore(cmd.Context(), app, args[0]) },
	}
}

func restore(ctx context.Context, app *cli.App, dir string) error {
	cfg, err := app.StoreConfig(streams.Create)
	if err != nil {
		return err
	}
	request, stop := backupRequest(app, dir, "restored")
	result, err := ops.Restore(ctx, cfg, request)
	stop()
	if err != nil {
		return err
	}
	if result.CallbackKeyLeft {
		app.Notef("The callback URLs that are out need the old store's key. Give each fold service the text of %s "+
			"as $FOLDGRAPH_CALLBACK_KEY.", filepath.Join(dir, backup.CallbackKeyFile))
	}
	return app.Print(result)
}

// backupRequest shows the request's progress until stop is called.
func backupRequest(app *cli.App, dir, done string) (_ ops.BackupRequest, stop func()) {
	var items atomic.Int64
	stop = app.Progress(func() string { return cli.Plural(int(items.Load()), "item") + " " + done })
	return ops.BackupRequest{Caller: app.Caller(), Dir: dir, Progress: func() { items.Add(1) }}, stop
}
