package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// source is the log that a reading command has opened.
type source struct {
	*ops.Engine
	file *audit.File // or nil
}

// needs says what a command can do without.
type needs struct {
	mayLackStore bool // no store reads as an empty one
	mayBeDamaged bool // a file need not be intact
}

// reading gives a command the flag --file, and completes its first argument.
func (r *replay) reading(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&r.file, "file", "", "read this export `FILE`, or - for standard input, in place of a store")
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cli.Complete(r.CompleteThreads)
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		missing := ops.Code(err) == ops.NoStore || ops.Code(err) == ops.UnknownThread
		if missing && len(args) > 0 && filepath.Ext(args[0]) == ".jsonl" {
			r.Notef("To read an export, write --file %s", cli.Safe(args[0]))
		}
		return err
	}
	return cmd
}

// read calls use with the file or the store that the flags name. It creates nothing.
func (r *replay) read(cmd *cobra.Command, needs needs, use func(context.Context, source) error) error {
	ctx := cmd.Context()
	if cmd.Flags().Changed("file") {
		file, err := r.openFile(needs)
		if err != nil {
			return err
		}
		defer file.Close()
		engine := ops.OnIndexedFile(file, r.Index())
		defer r.Close(engine)
		return use(ctx, source{Engine: engine, file: file})
	}
	engine, err := r.OpenPlain(ctx, streams.ReadOnly)
	if ops.Code(err) == ops.NoStore && needs.mayLackStore {
		r.Warnf("%v", err)
		engine, err = ops.OnIndexedFile(new(audit.File), r.Index()), nil
	}
	if err != nil {
		return err
	}
	defer r.Close(engine)
	return use(ctx, source{Engine: engine})
}

func (r *replay) openFile(needs needs) (*audit.File, error) {
	in, err := r.OpenInput("--file", r.file)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	file, err := audit.ReadFile(r.file, in)
	if err != nil || needs.mayBeDamaged {
		return file, err
	}
	if err := file.Intact(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// readThread is read for a command whose THREAD may be left out with the --file of one thread.
func (r *replay) readThread(cmd *cobra.Command, args []string, use func(context.Context, source, string) error) error {
	if len(args) == 0 && !cmd.Flags().Changed("file") {
		return refusal.WrongCall("THREAD is missing; replay threads lists them")
	}
	return r.read(cmd, needs{}, func(ctx context.Context, log source) error {
		switch {
		case len(args) > 0:
			return use(ctx, log, args[0])
		case log.file.Thread() == "":
			return refusal.WrongCall("THREAD is missing, and %s is the export of a selection; "+
				"replay threads --file lists its threads", r.file)
		}
		return use(ctx, log, log.file.Thread())
	})
}

// threadAnd checks the arguments of a command that has others after its THREAD,
// which may be left out with --file.
func threadAnd(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("file") && len(args) <= len(names) {
			return cli.Args(names...)(cmd, args)
		}
		return cli.Args(append([]string{"THREAD"}, names...)...)(cmd, args)
	}
}

// optionalThread refuses an empty argument, which would stand for all threads.
func optionalThread(args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	if args[0] == "" {
		return "", refusal.WrongCall("THREAD is empty; give an ID, or leave it out for all threads")
	}
	return args[0], nil
}
