package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func importCommand(app *cli.App) *cobra.Command {
	var evenIfErased bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Restore a thread from an export",
		Long: `Restore a thread from a file that replay export or engine prune --archive wrote, or
from standard input for -, and print its result. The thread keeps its ID and its
head, and replay events shows who imported it. A damaged file, a thread that exists
and one that was erased from this store are refused, and nothing is stored.`,
		Example: `  engine import t1.jsonl
  replay export t1 --data old | engine import - --data new`,
		Args: cli.Args("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return importFile(cmd.Context(), app, args[0], evenIfErased)
		},
	}
	cmd.Flags().BoolVar(&evenIfErased, "restore-erased", false,
		"import the thread even if it was erased from this store")
	return cmd
}

func importFile(ctx context.Context, app *cli.App, path string, evenIfErased bool) error {
	input, err := app.OpenInput("the export", path)
	if err != nil {
		return err
	}
	defer input.Close()
	file, err := audit.ReadFile(path, input)
	if err == nil {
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
	result, err := engine.Import(ctx, ops.ImportRequest{Caller: app.Caller(), File: file, RestoreErased: evenIfErased})
	if err != nil {
		return err
	}
	return app.Print(result)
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
	return path, syncDir(dir)
}

// makeArchiveDir makes dir, and each parent that it lacks, durably.
func makeArchiveDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeArchiveDir(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(parent)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
