package main

import (
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func runCommand(app *cli.App) *cobra.Command {
	var (
		request ops.RunRequest
		ifBusy  string
		how     waitFlags
	)
	cmd := &cobra.Command{
		Use:   "run GRAPH",
		Short: "Run a graph to its end or to an interrupt",
		Long: `Run a graph to its end or to an interrupt, and print the result. GRAPH is a file,
or the name of a deployed graph.

On an unfinished thread, a run with no --input resumes it, and one with --input
drops the unfinished superstep. Ctrl-C cancels the run and keeps finished tasks.

If the graph is deployed and a fold service is up, that runs it. The command then
follows the run, and Ctrl-C only stops following.`,
		Example: `  engine run examples/report.yaml --thread t1 --input '{"topics": ["a", "b"]}'
  engine run report --input @input.json --context '{"user": "alice"}' --stream
  engine run report --thread t1 --detach --request-id order-17`,
		Args:              cli.Args("GRAPH"),
		ValidArgsFunction: cli.Complete(cli.CompleteGraphs),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Caller = how.caller(app)
			if ifBusy == "reject" {
				request.IfBusy = ops.Reject
			}
			if err := readRun(app, cmd, args[0], &request); err != nil {
				return err
			}
			return how.runAndReport(cmd.Context(), app, runOrResume{run: &request})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Thread, "thread", "", "the thread's `ID`: any text of 1 to 256 bytes (default a new ULID)")
	flags.String("input", "", "a `JSON` object to fold into the state")
	flags.String("context", "", "a `JSON` object that nodes read as task.context")
	cli.ChoiceVar(cmd, flags, &ifBusy, "if-busy", "enqueue", "what to do if the thread has a run in progress",
		"enqueue", "reject")
	how.addFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("thread", app.CompleteThreads)
	return cmd
}

// readRun completes a request, and finds its faults before any store is made.
func readRun(app *cli.App, cmd *cobra.Command, graph string, request *ops.RunRequest) (err error) {
	if cmd.Flags().Changed("thread") {
		if err := checkThread(request.Thread); err != nil {
			return err
		}
	}
	request.Graph, err = app.Graphs().Load(cmd.Context(), graph)
	if err != nil {
		return err
	}
	request.Input, err = app.Object(cmd, "input")
	if err != nil {
		return err
	}
	request.Context, err = app.Object(cmd, "context")
	if err != nil {
		return err
	}
	request.Thread = request.ThreadID(events.NewID)
	return request.Check()
}

func checkThread(id string) error {
	if err := events.CheckThreadID(id); err != nil {
		return refusal.WrongCall("%w", err)
	}
	return nil
}
