package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

func (r *replay) exportCommand() *cobra.Command {
	var selection views.Selection
	cmd := &cobra.Command{
		Use:   "export (THREAD | [--graph G] [--since TIME] [--until TIME] [--where SQL])",
		Short: "Write a thread, or a selection, as one self-contained file",
		Long: `Writes a thread's events, its subgraphs, their definitions and their proofs to
standard output, as JSON Lines. Every reading command takes that file as --file,
with no store, and engine import restores it.

` + selectionHelp,
		Example: `  replay export t1 > t1.jsonl
  replay export --graph loan --since 2030-01-01 --until 2030-02-01 > january.jsonl
  replay history --file t1.jsonl
  engine import t1.jsonl --data elsewhere`,
		Args: cli.Args("[THREAD]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			thread, err := threadOrSelection(cmd, args, selection)
			if err != nil {
				return err
			}
			return r.read(cmd, needs{}, func(ctx context.Context, log source) error {
				if thread == "" && !selects(cmd) {
					thread = log.file.Thread()
				}
				if thread == "" {
					return r.exportSelection(ctx, log, selection)
				}
				_, err := log.Export(ctx, r.Thread(thread), r.Stdout)
				return err
			})
		},
	}
	addSelectionFlags(cmd, &selection)
	return r.reading(cmd)
}

func (r *replay) exportSelection(ctx context.Context, log source, selection views.Selection) error {
	count, err := log.ExportSelection(ctx, ops.SelectionRequest{Caller: r.Caller(), Selection: selection}, r.Stdout)
	if err != nil {
		return err
	}
	if count.Threads == 0 {
		r.Warnf("%s", emptySelection)
	} else {
		r.Notef("Exported %s.", cli.Plural(count.Threads, "thread"))
	}
	if count.Deleted > 0 {
		r.Notef("Left out: %s. replay report on the store tells what remains of them.",
			cli.Plural(count.Deleted, "deleted thread"))
	}
	return nil
}

const emptySelection = "the selection has no thread; replay threads lists their graphs and times"
