package main

import (
	"context"
	"errors"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/leaf/word"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

func workCommand(app *cli.App) *cobra.Command {
	var options nodes.WorkOptions
	cmd := &cobra.Command{
		Use:   "work QUEUE [flags] -- COMMAND...",
		Short: "Make a command the worker of a queue",
		Long: `Run a command once for each task of a queue, with the task on standard input as one
line of JSON. It prints one of these, and logs to standard error:

  {"update": {...}}      with "goto" if it routes
  {"interrupt": VALUE}
  {"error": {"message": "...", "retry": false}}

An exit status other than 0 is an error. No shell reads the command. On SIGTERM or
Ctrl-C the tasks in flight finish first.`,
		Example: `  engine work pricing -- python3 price.py
  engine work pricing --concurrency 8 -- jq -c '{update: {price: (.state.cents * 2)}}'`,
		Args: workArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			return work(cmd.Context(), app, args[0], args[1:], options)
		},
	}
	cmd.Flags().IntVar(&options.Concurrency, "concurrency", 1, "run up to `N` tasks at once")
	cli.DurationVar(cmd.Flags(), &options.Drain, "drain", defaultDrain,
		"how long tasks in flight have to finish, once it is told to stop")
	return cmd
}

func workArgs(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash > 1 {
		return errors.New("only the queue stands before --")
	}
	return cli.Args("QUEUE", "COMMAND...")(cmd, args)
}

func work(ctx context.Context, app *cli.App, queue string, command []string, options nodes.WorkOptions) error {
	if err := word.CheckQueue(queue); err != nil {
		return refusal.WrongCall("the queue name %q %w", queue, err)
	}
	switch _, missing := exec.LookPath(command[0]); {
	case missing != nil:
		return refusal.WrongCall("the command cannot be run: %w; for a shell's line, use -- sh -c LINE", missing)
	case options.Concurrency < 1:
		return refusal.WrongCall("--concurrency must be at least 1")
	case options.Drain <= 0:
		return refusal.WrongCall("--drain must be more than 0")
	}
	app.LogInfo()
	engine, err := app.OpenPlain(ctx, streams.Worker)
	if ops.Code(err) == ops.NoStore { // it has started before the fold service
		engine, err = app.OpenPlain(ctx, streams.Create)
	}
	if err != nil {
		return err
	}
	defer app.Close(engine)
	return engine.Work(ctx, queue, nodes.Command(command), options)
}
