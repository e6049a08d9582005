package main

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

func (r *replay) diffCommand() *cobra.Command {
	var other string
	cmd := &cobra.Command{
		Use:   "diff THREAD STEP STEP",
		Short: "Show what changed between two checkpoints",
		Long: `Shows what turns the first checkpoint into the second. A STEP is a number, or
"last". With --with, the second is of another thread, such as a fork.`,
		Example: `  replay diff t1 1 2
  replay diff t1 last last --with t1-again`,
		Args: threadAnd("STEP", "STEP"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			points, steps := make([]views.Point, 2), len(args)-2
			for i := range points {
				if points[i].Step, err = parseStep(args[steps+i]); err != nil {
					return err
				}
			}
			return r.readThread(cmd, args[:steps], func(ctx context.Context, log source, thread string) error {
				points[0].Thread, points[1].Thread = thread, cmp.Or(other, thread)
				return r.printDiff(ctx, log, points)
			})
		},
	}
	cmd.Flags().StringVar(&other, "with", "", "the `THREAD` of the second step")
	_ = cmd.RegisterFlagCompletionFunc("with", r.CompleteThreads) // the flag exists
	return r.reading(cmd)
}

func parseStep(text string) (int, error) {
	if text == "last" {
		return views.LastStep, nil
	}
	step, err := strconv.Atoi(text)
	if err != nil {
		return 0, refusal.WrongCall(`a STEP is a number or "last", not %q`, text)
	}
	return step, nil
}

func (r *replay) printDiff(ctx context.Context, log source, points []views.Point) error {
	diff, err := log.Diff(ctx, ops.DiffRequest{Caller: r.Caller(), From: points[0], To: points[1]})
	if err != nil {
		return err
	}
	if r.json {
		return r.Print(diff)
	}
	return r.write(func(p *page) error {
		p.line("From %s step %d to %s step %d:", diff.From.Thread, diff.From.Step, diff.To.Thread, diff.To.Step)
		for _, change := range diff.Changes {
			p.line("  %s", describeChange(change, math.MaxInt32/2))
		}
		if len(diff.Changes) == 0 {
			p.line("  no value differs")
		}
		if !slices.Equal(diff.From.Next, diff.To.Next) {
			p.line("Next was %s, and is %s.", describeNext(diff.From.Next), describeNext(diff.To.Next))
		}
		return nil
	})
}
