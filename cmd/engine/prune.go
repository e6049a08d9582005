package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

type pruning struct {
	olderThan      time.Duration
	archive, graph string
	erase, dryRun  bool
}

// pruned is what prune prints of a thread.
type pruned struct {
	*service.Deletion
	Archive string `json:"archive,omitzero"` // the file that holds its export
}

func pruneCommand(app *cli.App) *cobra.Command {
	var p pruning
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE",
		Short: "Delete old threads that are done",
		Long: `Delete the threads that are done and have had no activity for AGE, and print them as
an array. With --archive each is first exported to a file, which engine import
restores. A thread that changes meanwhile is kept.

It also erases expired memory items, and removes what a process that died has left of a
fork, an import or a deletion.`,
		Example: `  engine prune --older-than 30d --dry-run
  engine prune --older-than 30d --archive archive/`,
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
	cli.DurationVar(cmd.Flags(), &p.olderThan, "older-than", 0, "the least `AGE` of a thread's last record, such as 12h or 30d")
	cmd.Flags().StringVar(&p.archive, "archive", "", "export each thread to a file in `DIR` first")
	cmd.Flags().StringVar(&p.graph, "graph", "", "only the threads of the graph with this `NAME`")
	cmd.Flags().BoolVar(&p.erase, "erase", false, "also overwrite their bytes in the store's files")
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "print the threads, and change nothing")
	_ = cmd.MarkFlagRequired("older-than")
	_ = cmd.MarkFlagDirname("archive")
	return cmd
}

func (p *pruning) run(ctx context.Context, app *cli.App) error {
	stack, err := app.OpenStack(ctx, streams.MustExist)
	if err != nil {
		return err
	}
	defer app.Close(stack)
	threads, err := listThreads(ctx, app, stack.Store, audit.Filter{Status: events.Done, Graph: p.graph, Idle: p.olderThan})
	if err != nil {
		return err
	}
	threads = slices.DeleteFunc(threads, func(thread audit.Summary) bool { return thread.Queued > 0 })
	if p.archive != "" && !p.dryRun {
		if err := makeArchiveDir(filepath.Clean(p.archive)); err != nil {
			return fmt.Errorf("--archive: %w; nothing was deleted", err)
		}
	}
	log, by := audit.New(stack.Store), app.Caller()
	remove := func(thread audit.Summary) (_ *pruned, err error) {
		result := &pruned{Deletion: &service.Deletion{Thread: thread.Thread, Status: thread.Status}}
		if p.dryRun {
			return result, nil
		}
		if p.archive != "" {
			if result.Archive, err = archive(ctx, log, p.archive, thread); err != nil {
				return nil, fmt.Errorf("not archived, and so not deleted: %w", err)
			}
		}
		request := service.DeleteRequest{Caller: by, Thread: thread.Thread, Erase: p.erase, IfHead: thread.Head}
		if result.Deletion, err = stack.Service.Delete(ctx, request); err != nil {
			return nil, err
		}
		return result, nil
	}
	results, failure := workOnEach(ctx, app, threads, defaultParallel, remove)
	if !p.dryRun && ctx.Err() == nil {
		failure = errors.Join(failure, finishPruning(ctx, stack, results))
	}
	return errors.Join(app.Print(results), failure)
}

// finishPruning does what is done once for the whole store.
func finishPruning(ctx context.Context, stack *service.Stack, results []*pruned) error {
	if err := stack.CleanUp(ctx); err != nil {
		return err
	}
	deletions := make([]*service.Deletion, len(results))
	for i, result := range results {
		deletions[i] = result.Deletion
	}
	return errors.Join(stack.FinishErasures(ctx, deletions...), stack.Memory.NewSweeper().Sweep(ctx))
}
