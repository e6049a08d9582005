package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/streams"
)

func resumeCommand(app *cli.App) *cobra.Command {
	var (
		interrupt string
		how       attendance
	)
	cmd := &cobra.Command{
		Use:               "resume THREAD",
		Short:             "Go on after an interrupt, failure, cancel, crash or edit",
		Args:              cli.Args("THREAD"),
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := service.ResumeRequest{Caller: how.caller(app), Thread: args[0], Wait: how.wait()}
			answer, err := app.Value(cmd, "value")
			if err != nil {
				return err
			}
			if answer.Present {
				request.Answers = []events.Answer{{Interrupt: interrupt, Value: answer.Value}}
			}
			return how.attend(cmd.Context(), app, streams.MustExist, request.Thread, func(ctx context.Context, s *service.Stack) (*service.Outcome, error) {
				return s.Resume(ctx, request)
			})
		},
	}
	cmd.Flags().String("value", "", "the answer to an interrupt: any `JSON`, null too")
	cmd.Flags().StringVar(&interrupt, "interrupt", "", "the `ID` of the interrupt to answer, if several are open")
	how.addFlags(cmd)
	return cmd
}
