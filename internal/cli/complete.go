package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	completionTimeout = 2 * time.Second
	maxCompletions    = 200
)

// Complete gives each argument its own completion. Further arguments have none.
func Complete(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[len(args)](cmd, args, typed)
	}
}

// CompleteGraphs completes the paths of graph files.
func CompleteGraphs(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return graphExtensions, cobra.ShellCompDirectiveFilterFileExt
}

// CompleteThreads completes thread IDs from the store, as far as it can in a moment.
func (a *App) CompleteThreads(
	cmd *cobra.Command, _ []string, typed string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	engine, err := a.OpenPlain(ctx, streams.ReadOnly)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer a.Close(engine)
	var found []cobra.Completion
	for t, err := range engine.Threads(ctx, ops.ThreadsRequest{Caller: a.Caller()}) {
		if err != nil || !strings.HasPrefix(t.Thread, typed) || Safe(t.Thread) != t.Thread {
			continue
		}
		found = append(found, cobra.CompletionWithDesc(t.Thread, Safe(t.Graph+", "+string(t.Status))))
		if len(found) == maxCompletions {
			break
		}
	}
	slices.Sort(found)
	return found, cobra.ShellCompDirectiveNoFileComp
}
