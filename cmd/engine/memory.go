package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func memoryCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "memory",
		Short: "Read and write the items that threads share",
		Long: `Read and write the items that threads share: JSON values under a namespace and a key.

NS is a path such as users/alice, or a JSON list such as '["users", "a/b"]'.`,
		Example: `  engine memory put users/alice prefs '{"tone": "short"}'
  engine memory search users "short"`,
	}
	cmd.AddCommand(putCommand(app), getCommand(app), searchCommand(app), forgetCommand(app),
		revisionsCommand(app), namespacesCommand(app), loadCommand(app))
	return cmd
}

// withMemory prints what do returns.
func withMemory(ctx context.Context, app *cli.App, mode streams.Mode, do func(*ops.Engine) (any, error)) error {
	cfg, err := app.Config(mode)
	if err != nil {
		return err
	}
	if mode == streams.ReadOnly && cfg.Store.URL == "" {
		// A read then erases an expired item, which a server's user may not be allowed to do.
		cfg.Store.Mode = streams.MustExist
	}
	engine, err := ops.Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	result, err := do(engine)
	if err != nil {
		return err
	}
	return app.Print(result)
}

// listMemory is withMemory for a list, which is empty where there is no store.
func listMemory(ctx context.Context, app *cli.App, list func(*ops.Engine) (any, error)) error {
	err := withMemory(ctx, app, streams.ReadOnly, list)
	if ops.Code(err) == ops.NoStore {
		app.Warnf("%v", err)
		return app.Print([]any{})
	}
	return err
}

// inNamespace is the body of a command whose first argument, if it has any, is NS.
func inNamespace(
	run func(cmd *cobra.Command, ns memory.Namespace, rest []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return run(cmd, nil, nil)
		}
		ns, err := memory.NamespaceOf(args[0])
		if err != nil {
			return err
		}
		return run(cmd, ns, args[1:])
	}
}

func vectorFlag(app *cli.App, cmd *cobra.Command) ([]float32, error) {
	given, err := app.Value(cmd, "vector")
	if err != nil || !given.Present {
		return nil, err
	}
	return memory.VectorOf(given.Value)
}

// revisionFlag adds --if-revision, and returns how to read it.
func revisionFlag(cmd *cobra.Command) func() *int64 {
	revision := cmd.Flags().Int64("if-revision", 0,
		"fail unless the item has revision `N`; 0 means that there is no item")
	return func() *int64 {
		if cmd.Flags().Changed("if-revision") {
			return revision
		}
		return nil
	}
}

func putCommand(app *cli.App) *cobra.Command {
	var (
		options memory.PutOptions
		ttl     time.Duration
	)
	cmd := &cobra.Command{
		Use:   "put NS KEY JSON",
		Short: "Store a value as an item's next revision",
		Example: `  engine memory put users/alice prefs '{"tone": "short"}'
  engine memory put notes n1 @note.json --text "Oil stocks fell" --ttl 30d
  engine memory put notes n2 '"Prices held"' --vector '[0.1, 0.7]' --model mine`,
		Args:              cli.Args("NS", "KEY", "JSON"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVar(&options.Text, "text", "", "the `TEXT` that searches match (default the value's strings)")
	cmd.Flags().String("vector", "", "the item's embedding, as a `JSON` list of numbers")
	cmd.Flags().StringVar(&options.Model, "model", "", "the `NAME` of the model that made --vector")
	cli.DurationVar(cmd.Flags(), &ttl, "ttl", 0, "how long the item lives, such as 30d (default for ever)")
	expected := revisionFlag(cmd)
	cmd.RunE = inNamespace(func(cmd *cobra.Command, ns memory.Namespace, rest []string) error {
		if len(ns) == 0 || rest[0] == "" { // said here, so that no store is made for it
			return refusal.WrongCall("an item needs a namespace, such as users/alice, and a key; neither can be empty")
		}
		value, err := app.ReadJSON(cmd.Context(), "the value", rest[1])
		if err != nil {
			return err
		}
		options.Vector, err = vectorFlag(app, cmd)
		if err != nil {
			return err
		}
		options.TTL, options.IfRevision = ttl, expected()
		request := ops.PutItemRequest{Caller: app.Caller(), Namespace: ns, Key: rest[0], Value: value, Options: options}
		return withMemory(cmd.Context(), app, streams.Create, func(engine *ops.Engine) (any, error) {
			return engine.PutItem(cmd.Context(), request)
		})
	})
	return cmd
}

func getCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "get NS KEY",
		Short:             "Print an item, or exit 1 if there is none",
		Example:           `  engine memory get users/alice prefs`,
		Args:              cli.Args("NS", "KEY"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: inNamespace(func(cmd *cobra.Command, ns memory.Namespace, rest []string) error {
			return withMemory(cmd.Context(), app, streams.ReadOnly, func(engine *ops.Engine) (any, error) {
				return engine.Item(cmd.Context(), ops.ItemRequest{Caller: app.Caller(), Namespace: ns, Key: rest[0]})
			})
		}),
	}
}

func forgetCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete NS KEY",
		Short:             "Delete an item, and erase the values of all its revisions",
		Example:           `  engine memory delete users/alice prefs --reason "asked by mail"`,
		Args:              cli.Args("NS", "KEY"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	expected := revisionFlag(cmd)
	cmd.RunE = inNamespace(func(cmd *cobra.Command, ns memory.Namespace, rest []string) error {
		return withMemory(cmd.Context(), app, streams.MustExist, func(engine *ops.Engine) (any, error) {
			request := ops.DeleteItemRequest{Caller: app.Caller(), Namespace: ns, Key: rest[0]}
			request.Options.IfRevision = expected()
			existed, err := engine.DeleteItem(cmd.Context(), request)
			return struct {
				Namespace memory.Namespace `json:"namespace"`
				Key       string           `json:"key"`
				Deleted   bool             `json:"deleted"`
			}{ns, rest[0], existed}, err
		})
	})
	return cmd
}

func revisionsCommand(app *cli.App) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:               "history NS KEY",
		Short:             "Print an item's revisions, newest first, with who wrote each",
		Example:           `  engine memory history users/alice prefs --limit 3`,
		Args:              cli.Args("NS", "KEY"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: inNamespace(func(cmd *cobra.Command, ns memory.Namespace, rest []string) error {
			return withMemory(cmd.Context(), app, streams.ReadOnly, func(engine *ops.Engine) (any, error) {
				item := ops.ItemRequest{Caller: app.Caller(), Namespace: ns, Key: rest[0]}
				return engine.Revisions(cmd.Context(), item, limit)
			})
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", 0, "print at most `N` revisions (default all)")
	return cmd
}
