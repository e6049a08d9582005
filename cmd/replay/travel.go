package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func (r *replay) forkCommand() *cobra.Command {
	var step int
	var to string
	cmd := &cobra.Command{
		Use:   "fork THREAD --step N --to NEW",
		Short: "Start a new thread with the history up to a step",
		Long: `Copies a thread's history up to a checkpoint, subgraphs included, into a new
thread, and prints its result. It runs nothing, and leaves THREAD as it is.`,
		Example: `  replay fork t1 --step 2 --to t1-again --reason 'try another price'
  engine update t1-again --values '{"price": 40}'
  engine resume t1-again`,
		Args:              cli.Args("THREAD"),
		ValidArgsFunction: cli.Complete(r.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := events.CheckThreadID(to); err != nil && cmd.Flags().Changed("to") {
				return refusal.WrongCall("--to: %w", err)
			}
			required := []string{"step", "to"}
			return r.travel(cmd, required, func(ctx context.Context, engine *ops.Engine) (*ops.Outcome, error) {
				return engine.Fork(ctx, ops.ForkRequest{Caller: r.Caller(), Thread: args[0], Step: step, To: to})
			})
		},
	}
	cmd.Flags().IntVar(&step, "step", 0, "copy up to and including step `N`")
	cmd.Flags().StringVar(&to, "to", "", "the `ID` of the new thread")
	return cmd
}

func (r *replay) rewindCommand() *cobra.Command {
	var step int
	cmd := &cobra.Command{
		Use:   "rewind THREAD --step N",
		Short: "Take a thread back to an earlier checkpoint",
		Long: `Appends a copy of an earlier checkpoint as a new step, and prints the result.
The steps between stay in the history. It runs nothing, and refuses a running thread.`,
		Example: `  replay rewind t1 --step 2 --reason 'the feed was stale'
  engine resume t1`,
		Args:              cli.Args("THREAD"),
		ValidArgsFunction: cli.Complete(r.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			return r.travel(cmd, []string{"step"}, func(ctx context.Context, engine *ops.Engine) (*ops.Outcome, error) {
				return engine.Rewind(ctx, ops.StepRequest{Caller: r.Caller(), Thread: args[0], Step: step})
			})
		},
	}
	cmd.Flags().IntVar(&step, "step", 0, "go back to step `N`")
	return cmd
}

func (r *replay) travel(
	cmd *cobra.Command, required []string, do func(context.Context, *ops.Engine) (*ops.Outcome, error),
) error {
	for _, name := range required {
		if !cmd.Flags().Changed(name) {
			return refusal.WrongCall("--%s is missing; the form is: replay %s", name, cmd.Use)
		}
	}
	engine, err := r.Open(cmd.Context(), streams.MustExist)
	if err != nil {
		return err
	}
	defer r.Close(engine)
	outcome, err := do(cmd.Context(), engine)
	if err != nil {
		return err
	}
	err = r.printResult(outcome.Result)
	if err == nil && !r.json && len(outcome.Next) > 0 {
		r.Notef("\nNothing has run. To go on: %s", r.ThreadCommand("engine", "resume", outcome.Thread))
	}
	return err
}
