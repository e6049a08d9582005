package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/script"
)

func migrateCommand(app *cli.App) *cobra.Command {
	var (
		source  string
		renames []string
	)
	var all bulkFlags
	var caller func() ops.Caller
	cmd := &cobra.Command{
		Use:   "migrate THREAD GRAPH",
		Short: "Move a thread to another definition of its graph",
		Long: `Move a thread to another definition in a new checkpoint, and print the result.
Its unfinished step keeps its tasks' IDs, results, answers, deadlines and
subgraphs. A run that only waits goes on; any other waits for engine resume.

The script sees the thread's values as state, and returns all the new values.`,
		Example: `  engine migrate t1 report-v2.yaml
  engine migrate t1 report-v2.yaml --rename aggregate=summarize
  engine migrate report-v2.yaml --where "graph = 'report' AND status = 'interrupted'"
  engine migrate t1 report --script 'state["title"] = state.pop("name"); return state'`,
		Args:              all.args("GRAPH"),
		ValidArgsFunction: cli.Complete(app.CompleteThreads, cli.CompleteGraphs),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			migration := ops.MigrateRequest{Caller: caller()}
			migration.Graph, err = app.Graphs().Load(ctx, args[len(args)-1])
			if err != nil {
				return err
			}
			migration.Renames, err = parseRenames(renames, migration.Graph)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("script") {
				migration.Convert, err = readConversion(ctx, app, source)
				if err != nil {
					return err
				}
			}
			if all.picks() {
				return actOnMany(ctx, app, &all, func(engine *ops.Engine, many ops.Many) ([]*events.Result, error) {
					return engine.MigrateMany(ctx, ops.MigrateManyRequest{
						Caller: migration.Caller, Many: many,
						Graph: migration.Graph, Renames: migration.Renames, Convert: migration.Convert,
					})
				})
			}
			migration.Thread = args[0]
			return operate(ctx, app, func(engine *ops.Engine) (*ops.Outcome, error) {
				return engine.Migrate(ctx, migration)
			})
		},
	}
	cmd.Flags().StringVar(&source, "script", "", "Starlark that turns state into the new values: `TEXT`, @file or -")
	cmd.Flags().StringArrayVar(&renames, "rename", nil,
		"the new name of a scheduled or waiting node, as `OLD=NEW`; may be repeated")
	all.add(cmd)
	caller = repeatableCaller(cmd, app)
	return cmd
}

func parseRenames(pairs []string, to *graph.Graph) (map[string]string, error) {
	renames := map[string]string{}
	for _, pair := range pairs {
		old, successor, _ := strings.Cut(pair, "=")
		switch {
		case old == "" || successor == "":
			return nil, refusal.WrongCall("--rename %q: want OLD=NEW", pair)
		case renames[old] != "":
			return nil, refusal.WrongCall("--rename: the node %q is renamed twice", old)
		case to.Nodes[successor] == nil:
			return nil, refusal.WrongCall("--rename: the new definition has no node %q%s",
				successor, phrase.Suggest(successor, slices.Sorted(maps.Keys(to.Nodes))))
		}
		renames[old] = successor
	}
	return renames, nil
}

func readConversion(
	ctx context.Context, app *cli.App, argument string,
) (func(events.State) (map[string]any, error), error) {
	text, err := app.ReadText(ctx, "--script", argument)
	if err != nil {
		return nil, err
	}
	file, isFile := strings.CutPrefix(argument, "@")
	if !isFile {
		file = "--script"
	}
	source := script.Source{Text: strings.ReplaceAll(text, "\r\n", "\n"), File: file}
	compiled, problems := script.Compile(source, script.Migrate)
	if len(problems) > 0 {
		var faults graph.Faults
		for _, p := range problems {
			faults = append(faults, graph.Fault{File: p.File, Line: p.Line, Column: p.Column, Message: p.Message})
		}
		return nil, faults
	}
	return func(state events.State) (map[string]any, error) {
		value, err := compiled.Eval(ctx, script.Env{State: state})
		values, isObject := value.(map[string]any)
		if err == nil && !isObject {
			err = fmt.Errorf("the script must return a dict of the new values, and it gave %s; "+
				"end it with: return state", events.Kind(value))
		}
		return values, err
	}, nil
}
