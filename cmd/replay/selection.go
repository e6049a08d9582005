package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/views"
)

const selectionHelp = `A selection is the threads of --graph whose life overlaps the period from --since up
to --until, each whole and with its subgraphs. Any of the three may be left out. A
time is RFC 3339, a date or a date and time in UTC, or an age such as '2d ago'. A
date is its first moment, so January is --since 2030-01-01 --until 2030-02-01.
--where narrows it by a condition on the table threads, which replay sql describes.`

func addSelectionFlags(cmd *cobra.Command, selection *views.Selection) {
	cmd.Flags().StringVar(&selection.Graph, "graph", "", "select the threads of the graph `NAME`")
	cmd.Flags().Var((*instant)(&selection.Since), "since", "select the threads with a record at or after this time")
	cmd.Flags().Var((*instant)(&selection.Until), "until", "select the threads that began before this time")
	cli.AddWhereFlag(cmd, &selection.Where)
}

// selects reports whether a selection flag is given.
func selects(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{"graph", "since", "until", "where"}, cmd.Flags().Changed)
}

// threadOrSelection returns THREAD, or "" for a selection. With --file, neither is needed.
func threadOrSelection(cmd *cobra.Command, args []string, selection views.Selection) (string, error) {
	switch {
	case len(args) > 0 && selects(cmd):
		return "", refusal.WrongCall("give THREAD or a selection with --graph, --since, --until and --where, not both")
	case len(args) > 0 && args[0] == "":
		return "", refusal.WrongCall("THREAD is empty; replay threads lists them")
	case len(args) > 0:
		return args[0], nil
	case !selects(cmd) && !cmd.Flags().Changed("file"):
		return "", refusal.WrongCall("THREAD is missing; replay threads lists them, " +
			"and --graph, --since, --until or --where selects many")
	case cmd.Flags().Changed("graph") && selection.Graph == "":
		return "", refusal.WrongCall("--graph is empty; give a name, or leave it out for every graph")
	}
	return "", selection.Check()
}
