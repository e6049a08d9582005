package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/durable"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

type pruning struct {
	olderThan             time.Duration
	archive, graph        string
	statuses              []string
	erase, noUndo, dryRun bool
}

func pruneCommand(app *cli.App) *cobra.Command {
	var p pruning
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE",
		Short: "Delete old threads that have stopped",
		Long: `Delete the threads that are done and have had no activity for AGE, and print them as
an array. With --archive each is first exported to a file, which engine import
restores. A thread that changes meanwhile is kept. --status also takes cancelled or
failed ones; of those, one that has work to undo is refused, unless --no-undo is given.

It also erases expired memory items, and removes what a process that died has left of a
fork, an import or a deletion.`,
		Example: `  engine prune --older-than 30d --dry-run
  engine prune --older-than 30d --archive archive/
  engine prune --older-than 90d --status done,cancelled,failed`,
		Args:              cli.Args(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"archive", "graph"} { // as from an unset variable
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return refusal.WrongCall("--%s is empty; give it a value, or leave it out", name)
				}
			}
			return p.run(cmd.Context(), app)
		},
	}
	cli.DurationVar(cmd.Flags(), &p.olderThan, "older-than", 0,
		"the least `AGE` of a thread's last record, such as 12h or 30d")
	cmd.Flags().StringVar(&p.archive, "archive", "", "export each thread to a file in `DIR` first")
	cmd.Flags().StringVar(&p.graph, "graph", "", "only the threads of the graph with this `NAME`")
	cmd.Flags().StringSliceVar(&p.statuses, "status", []string{string(events.Done)},
		"the `STATUSES` to take, of done, cancelled and failed, with commas between")
	cmd.Flags().BoolVar(&p.noUndo, "no-undo", false, "also delete those that have work to undo, and leave that as it is")
	cmd.Flags().BoolVar(&p.erase, "erase", false, "also overwrite their bytes in the store's files")
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "print the threads, and change nothing")
	_ = cmd.MarkFlagRequired("older-than")
	_ = cmd.MarkFlagDirname("archive")
	return cmd
}

func (p *pruning) run(ctx context.Context, app *cli.App) error {
	engine, err := app.Open(ctx, streams.MustExist)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	request := ops.PruneRequest{
		Caller: app.Caller(), OlderThan: p.olderThan, Graph: p.graph,
		Erase: p.erase, NoUndo: p.noUndo, DryRun: p.dryRun,
	}
	for _, status := range p.statuses {
		request.Statuses = append(request.Statuses, events.Status(status))
	}
	if p.archive != "" && !p.dryRun {
		if err := durable.MakeDir(filepath.Clean(p.archive)); err != nil {
			return fmt.Errorf("--archive: %w; nothing was deleted", err)
		}
		request.Archive = func(thread ops.Summary) (string, error) {
			return archive(ctx, app, engine, p.archive, thread)
		}
	}
	var stop func()
	request.Bulk, stop = bulkReporter(app, ops.DefaultParallel)
	results, err := engine.Prune(ctx, request)
	stop()
	if results == nil {
		return err
	}
	return errors.Join(app.Print(results), err)
}
