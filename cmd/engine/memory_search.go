package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func searchCommand(app *cli.App) *cobra.Command {
	var query memory.Query
	cmd := &cobra.Command{
		Use:   "search NS [QUERY]",
		Short: "Print the items under a namespace that best match",
		Long: `Print the items under a namespace prefix that best match, as an array. With an
embedder or --vector they are ranked by cosine, and otherwise by keywords. With no
query they are listed by name. The prefix "" is every namespace.`,
		Example: `  engine memory search users/alice "interest rates" --limit 3
  engine memory search notes --filter '{"day": {"$gte": 3}}'
  engine memory search notes --vector '[0.1, 0.7]' --model mine`,
		Args:              cli.Args("NS", "[QUERY]"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: inNamespace(func(cmd *cobra.Command, prefix memory.Namespace, rest []string) (err error) {
			if len(rest) > 0 {
				query.Text = rest[0]
			}
			if query.Limit < 1 {
				return refusal.WrongCall("--limit must be at least 1, not %d", query.Limit)
			}
			query.Vector, err = vectorFlag(app, cmd)
			if err != nil {
				return err
			}
			query.Filter, err = app.Object(cmd, "filter")
			if err != nil {
				return err
			}
			return listMemory(cmd.Context(), app, func(engine *ops.Engine) (any, error) {
				request := ops.SearchRequest{Caller: app.Caller(), Prefix: prefix, Query: query}
				found, err := engine.SearchItems(cmd.Context(), request)
				explainRanking(app, found)
				return found.Items, err
			})
		}),
	}
	cmd.Flags().String("vector", "", "rank by this embedding, a `JSON` list of numbers, in place of QUERY")
	cmd.Flags().StringVar(&query.Model, "model", "", "the `NAME` of the model that made --vector")
	cmd.Flags().String("filter", "",
		"a `JSON` object that fields of the value must match, with $eq $ne $gt $gte $lt $lte")
	cmd.Flags().IntVar(&query.Limit, "limit", 5, "print at most `N` items")
	cmd.Flags().IntVar(&query.Offset, "offset", 0, "skip the first `N` items")
	return cmd
}

func explainRanking(app *cli.App, found memory.Results) {
	if found.Ranking == memory.ByKeywords {
		app.Notef("Ranked by keywords (BM25). To rank by meaning, put and search with --embed-url and --embed-model.")
	}
	if found.Skipped > 0 {
		app.Warnf("skipped %s with no vector of this model and length; put them again to embed them",
			cli.Plural(found.Skipped, "item"))
	}
}

func namespacesCommand(app *cli.App) *cobra.Command {
	var query memory.NamespaceQuery
	cmd := &cobra.Command{
		Use:               "namespaces [NS]",
		Short:             "Print the namespaces that hold an item",
		Example:           `  engine memory namespaces users --depth 2`,
		Args:              cli.Args("[NS]"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: inNamespace(func(cmd *cobra.Command, prefix memory.Namespace, _ []string) error {
			query.Prefix = prefix
			return listMemory(cmd.Context(), app, func(engine *ops.Engine) (any, error) {
				return engine.Namespaces(cmd.Context(), ops.NamespacesRequest{Caller: app.Caller(), Query: query})
			})
		}),
	}
	cmd.Flags().IntVar(&query.MaxDepth, "depth", 0, "cut each to `N` segments (default whole)")
	cmd.Flags().IntVar(&query.Limit, "limit", 0, "print at most `N` namespaces (default all)")
	cmd.Flags().IntVar(&query.Offset, "offset", 0, "skip the first `N` namespaces")
	return cmd
}

func loadCommand(app *cli.App) *cobra.Command {
	var (
		options memory.LoadOptions
		ns      string
	)
	cmd := &cobra.Command{
		Use:   "load FILE",
		Short: "Put the items of a JSON Lines file",
		Long: `Put the items of a JSON Lines file, or of standard input for -. A line has
"namespace", "key" and "value", and may have "text", "vector", "model" and "ttl".
If a line is bad, nothing is stored.`,
		Example: `  engine memory load notes.jsonl --ns notes/oil`,
		Args:    cli.Args("FILE"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Namespace, err = memory.NamespaceOf(ns)
			if err != nil {
				return err
			}
			file, err := app.OpenInput("FILE", args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			return loadMemory(cmd.Context(), app, file, options)
		},
	}
	cmd.Flags().StringVar(&ns, "ns", "", "the namespace `NS` of the lines that name none")
	cmd.Flags().StringVar(&options.Model, "model", "",
		"the `NAME` of the model for the lines that have a vector and name none")
	return cmd
}

// loadMemory makes a store only for a file that it has found sound.
func loadMemory(ctx context.Context, app *cli.App, file io.Reader, options memory.LoadOptions) error {
	var counts atomic.Pointer[memory.Progress]
	options.Progress = func(p memory.Progress) { counts.Store(&p) }
	load := func(engine *ops.Engine) (any, error) {
		defer app.Progress(func() string { return describeLoad(counts.Load()) })()
		stored, err := engine.LoadItems(ctx, ops.LoadItemsRequest{Caller: app.Caller(), Lines: file, Options: options})
		return map[string]int{"stored": stored}, err
	}
	err := withMemory(ctx, app, streams.MustExist, load)
	if ops.Code(err) != ops.NoStore {
		return err
	}
	cfg, err := app.Config(streams.Create)
	if err != nil {
		return err
	}
	var checked bytes.Buffer
	if err := cfg.Memory.CheckFile(ctx, io.TeeReader(file, &checked), options); err != nil {
		return err
	}
	file = &checked
	return withMemory(ctx, app, streams.Create, load)
}

func describeLoad(counts *memory.Progress) string {
	switch {
	case counts == nil:
		return "reading"
	case counts.Stored == 0:
		return fmt.Sprintf("embedded %d of %d", counts.Embedded, counts.Total)
	}
	return fmt.Sprintf("stored %d of %d", counts.Stored, counts.Total)
}
