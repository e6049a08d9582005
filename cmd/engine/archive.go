package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/durable"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func importCommand(app *cli.App) *cobra.Command {
	var request ops.ImportRequest
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Restore threads from an export",
		Long: `Restore the threads of a file that replay export or engine prune --archive wrote, or
of standard input for -, and print the result of each, a line each for a selection.
A thread keeps its ID and its head, and replay events shows who imported it. A damaged
file, a thread that exists and one that was erased from this store are refused, and
nothing is stored.`,
		Example: `  engine import t1.jsonl
  replay export --graph loan --data old | engine import - --data new`,
		Args: cli.Args("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return importFile(cmd.Context(), app, args[0], request)
		},
	}
	cmd.Flags().BoolVar(&request.RestoreErased, "restore-erased", false,
		"import a thread even if it was erased from this store")
	cmd.Flags().BoolVar(&request.SkipExisting, "skip-existing", false,
		"pass over each thread that the store has with the same head, to finish an import that was cut short")
	return cmd
}

func importFile(ctx context.Context, app *cli.App, path string, request ops.ImportRequest) error {
	input, err := app.OpenInput("the export", path)
	if err != nil {
		return err
	}
	defer input.Close()
	file, err := audit.ReadFile(path, input)
	if err == nil {
		defer file.Close()
		err = file.Check(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return refusal.WrongCall("%w", err)
	} else if err != nil {
		return err
	}
	engine, err := app.Open(ctx, streams.Create)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	imported := 0
	request.Caller, request.File = app.Caller(), file
	request.Each = func(result *events.Result) error {
		imported++
		if file.Thread() == "" {
			return app.PrintLine(result)
		}
		return app.Print(result)
	}
	_, err = engine.Import(ctx, request)
	switch {
	case err != nil && imported > 0:
		app.Notef("Imported so far: %s. To go on, add --skip-existing.", cli.Plural(imported, "thread"))
	case errors.Is(err, ops.ErrExists) && file.Thread() == "" && !request.SkipExisting:
		app.Notef("To pass over the threads that the store has with the same head, add --skip-existing.")
	case err == nil && imported == 0:
		app.Notef("No thread was left to import.")
	}
	return err
}

var unfitForFileName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// archiveName is a file name on any system. The head keeps apart threads whose IDs
// look alike, and those that have had the same ID.
func archiveName(thread string, head events.Digest) string {
	const longest = 48
	hint := unfitForFileName.ReplaceAllString(thread, "-")
	hint = strings.Trim(hint[:min(len(hint), longest)], "-")
	if hint == "" {
		hint = "thread"
	}
	return fmt.Sprintf("%s-%.20s.jsonl", hint, head)
}

// archive exports a thread into dir. The file is whole and on disk when it returns.
func archive(
	ctx context.Context, app *cli.App, engine *ops.Engine, dir string, thread ops.Summary,
) (path string, err error) {
	file, err := os.CreateTemp(dir, ".partial-*")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	buffered := bufio.NewWriter(file)
	head, err := engine.Export(ctx, app.Thread(thread.Thread), buffered)
	if err := errors.Join(err, buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return "", err
	}
	if head != thread.Head {
		return "", errors.New("it has changed meanwhile")
	}
	path = filepath.Join(dir, archiveName(thread.Thread, head))
	if err := os.Rename(file.Name(), path); err != nil {
		return "", err
	}
	return path, durable.SyncDir(dir)
}
