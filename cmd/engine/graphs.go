package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// definition is what validate and deploy print of a graph.
type definition struct {
	File     string        `json:"file"`
	Graph    string        `json:"graph"`
	Version  string        `json:"version"`
	Previous string        `json:"previous,omitzero"` // the version that was deployed before
	Warnings []graph.Fault `json:"warnings,omitempty"`
}

func describeGraphs(files []string, graphs []*graph.Graph) []definition {
	described := make([]definition, len(graphs))
	for i, g := range graphs {
		described[i] = definition{File: cli.Safe(files[i]), Graph: g.Name, Version: g.Version, Warnings: g.Warnings}
	}
	return described
}

func validateCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "validate GRAPH...",
		Short: "Check graph files",
		Long: `Check graph files. Every fault and warning goes to standard error as
file:line:column, and a fault makes the exit status 2. If there is none, print each
graph's name and version.`,
		Example:           `  engine validate examples/*.yaml`,
		Args:              cli.Args("GRAPH..."),
		ValidArgsFunction: cli.CompleteGraphs,
		RunE: func(cmd *cobra.Command, args []string) error {
			graphs, err := app.Graphs().LoadAll(cmd.Context(), args)
			if err != nil {
				return err
			}
			return app.Print(describeGraphs(args, graphs))
		},
	}
}

func drawCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "draw GRAPH",
		Short:             "Print a graph as a Mermaid flowchart",
		Example:           `  engine draw examples/report.yaml > report.mmd`,
		Args:              cli.Args("GRAPH"),
		ValidArgsFunction: cli.Complete(cli.CompleteGraphs),
		RunE: func(cmd *cobra.Command, args []string) error {
			g, err := app.Graphs().Load(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			_, err = io.WriteString(app.Stdout, cli.SafeLines(g.Mermaid()))
			return err
		},
	}
}

func graphsCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "graphs",
		Short: "List deployments, and the open threads of each version",
		Long: `Print each version that has been deployed, and each other that has open threads: those
that are running, interrupted or failed, or have a run queued. To move those of an old
version, give engine migrate --where "version = '...'".`,
		Example:           `  engine graphs`,
		Args:              cli.Args(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			engine, err := app.Open(cmd.Context(), streams.ReadOnly)
			if err != nil {
				return err
			}
			defer app.Close(engine)
			versions, err := engine.GraphVersions(cmd.Context(), app.Caller())
			if err != nil {
				return err
			}
			return app.Print(versions)
		},
	}
}

func deployCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "deploy GRAPH...",
		Short: "Make definitions the current ones of their names",
		Long: `Record graph files as the current definitions of their names. New runs by name take
them; a run under way keeps its own. Deploying an older file is the rollback. If any
file has a fault, none is deployed.`,
		Example: `  engine deploy examples/report.yaml --reason "release 12"
  engine run report --input '{"topics": ["a"]}'`,
		Args:              cli.Args("GRAPH..."),
		ValidArgsFunction: cli.CompleteGraphs,
		RunE:              func(cmd *cobra.Command, args []string) error { return deploy(cmd.Context(), app, args) },
	}
}

func deploy(ctx context.Context, app *cli.App, files []string) error {
	graphs, err := app.Graphs().LoadAll(ctx, files)
	if err != nil {
		return err
	}
	if err := refuseRivals(files, graphs); err != nil {
		return err
	}
	engine, err := app.Open(ctx, streams.Create)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	described := describeGraphs(files, graphs)
	for i, g := range graphs {
		before, err := engine.Deployment(ctx, ops.GraphRequest{Caller: app.Caller(), Name: g.Name})
		if err != nil && ops.Code(err) != ops.UnknownGraph {
			return err
		}
		described[i].Previous = before.Version
		if err := engine.Deploy(ctx, ops.DeployRequest{Caller: app.Caller(), Graph: g}); err != nil {
			return errors.Join(err, app.Print(described[:i]))
		}
	}
	if err := warnOfOlderCopies(ctx, app, engine, described); err != nil {
		app.Warnf("the other deployed graphs could not be checked for copies of these: %v", err)
	}
	return app.Print(described)
}

// warnOfOlderCopies names the graphs that still include what has been replaced, since a
// definition holds its subgraphs as they were when it was read.
func warnOfOlderCopies(ctx context.Context, app *cli.App, engine *ops.Engine, deployed []definition) error {
	all, err := engine.Deployments(ctx, app.Caller())
	for _, current := range all {
		owner, err := engine.Definition(ctx, ops.DefinitionRequest{Caller: app.Caller(), Version: current.Version})
		if err != nil {
			return err
		}
		for _, d := range deployed {
			if d.Previous != d.Version && includes(owner, d.Previous) {
				app.Warnf("the graph %q keeps its copy of the earlier %q; deploy its file again to take this one",
					owner.Name, d.Graph)
			}
		}
	}
	return err
}

func includes(g *graph.Graph, version string) bool {
	for _, node := range g.Nodes {
		if node.Subgraph != nil && (node.Subgraph.Version == version || includes(node.Subgraph, version)) {
			return true
		}
	}
	return false
}

func refuseRivals(files []string, graphs []*graph.Graph) error {
	first := map[string]int{}
	for i, g := range graphs {
		if at, seen := first[g.Name]; seen && graphs[at].Version != g.Version {
			return refusal.WrongCall("%s and %s both define the graph %q; deploy one of them",
				files[at], files[i], g.Name)
		}
		first[g.Name] = i
	}
	return nil
}
