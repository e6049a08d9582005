package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func resumeCommand(app *cli.App) *cobra.Command {
	var (
		interrupt string
		keyFile   string
		how       waitFlags
		all       bulkFlags
	)
	cmd := &cobra.Command{
		Use:   "resume THREAD",
		Short: "Go on after an interrupt, failure, cancel, crash or edit",
		Long: `Go on with an unfinished thread, and print the result. Only tasks that have not
finished run. Without --value, open interrupts stay open. If the graph is
deployed and a fold service is up, that runs it, and Ctrl-C only stops following.

With --status in place of THREAD, resume every such thread, and print an array of
their results. The status running takes the threads that no live process drives.
A thread that has not run since a fork, a rewind or an update is skipped.`,
		Example: `  engine resume t1
  engine resume t1 --value '{"approved": true}' --actor alice
  engine resume t1 --interrupt 5f0c… --value false
  engine resume t1 --interrupt 5f0c… --value true --actor bob --sign ~/.ssh/id_ed25519
  engine resume --status failed --graph report
  engine resume --where "status = 'interrupted' AND state->>'amount' < 100" --value true`,
		Args:              cobra.MatchAll(checkResume, all.args()),
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := ops.ResumeRequest{Caller: how.caller(app), Wait: how.wait()}
			answer, err := app.Value(cmd, "value")
			if err != nil {
				return err
			}
			if answer.Present {
				request.Answers = []events.Answer{{Interrupt: interrupt, Value: answer.Value}}
			}
			if all.picks() {
				return resumeMany(cmd.Context(), app, &all, request)
			}
			request.Thread = args[0]
			if cmd.Flags().Changed("sign") {
				signer, release, err := openKey(cmd.Context(), app, keyFile)
				if err != nil {
					return err
				}
				defer release()
				request.Signer = signer
			}
			return how.runAndReport(cmd.Context(), app, runOrResume{resume: &request})
		},
	}
	cmd.Flags().String("value", "", "the answer to an interrupt: any `JSON`, null too")
	cmd.Flags().StringVar(&interrupt, "interrupt", "", "the `ID` of the interrupt to answer")
	cmd.Flags().StringVar(&keyFile, "sign", "",
		"sign the answer with the actor's SSH key: a private key's `FILE`, or the public one of a key in ssh-agent")
	how.addFlags(cmd)
	all.add(cmd)
	cli.ChoiceVar(cmd, cmd.Flags(), &all.status, "status", "", "resume every thread that has this status",
		string(events.Failed), string(events.Cancelled), string(events.Interrupted), string(events.Running))
	cmd.Flags().StringVar(&all.graph, "graph", "", "of many threads, only those of the graph with this `NAME`")
	return cmd
}

func resumeMany(ctx context.Context, app *cli.App, all *bulkFlags, each ops.ResumeRequest) error {
	var resumed *ops.Resumed
	err := actOnMany(ctx, app, all, func(engine *ops.Engine, many ops.Many) (_ []*events.Result, err error) {
		request := ops.ResumeManyRequest{Caller: each.Caller, Many: many, Answers: each.Answers, Wait: each.Wait}
		resumed, err = engine.ResumeMany(ctx, request)
		if resumed == nil {
			return nil, err
		}
		return resumed.Results, err
	})
	if resumed == nil || ctx.Err() == nil {
		return err
	}
	if resumed.Followed {
		app.Notef("The runs that were left to the fold service go on.")
	}
	if resumed.Drove {
		app.Notef("The runs that were under way here are cancelled. To go on with those:\n  %s",
			app.CommandLine("engine", "resume", "--status", "cancelled"))
	}
	return err
}

func openKey(ctx context.Context, app *cli.App, path string) (_ ssh.Signer, release func(), _ error) {
	text, err := app.ReadText(ctx, "--sign", "@"+path)
	if err != nil {
		return nil, nil, err
	}
	signer, release, err := sshsign.OpenKey([]byte(text), os.Getenv("SSH_AUTH_SOCK"))
	if err != nil {
		return nil, nil, refusal.WrongCall("--sign: %s: %w", path, err)
	}
	return signer, release, nil
}

func checkResume(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	switch {
	case given("status") && len(args) > 0:
		return errors.New("give a THREAD or --status, not both")
	case given("status") && (given("value") || given("interrupt") || given("stream")):
		return errors.New("--value, --interrupt and --stream are for one THREAD, and do not go with --status")
	case given("where") && (given("interrupt") || given("stream")):
		return errors.New("--interrupt and --stream are for one THREAD, and do not go with --where")
	case given("sign") && !given("interrupt"):
		return errors.New("--sign signs the answer to one question; give --interrupt and --value too")
	case given("status") || given("where"):
		return nil
	case given("graph") || given("parallel"):
		return errors.New("--graph and --parallel go with --status or --where")
	case given("interrupt") && !given("value"):
		return errors.New("--interrupt names the interrupt that --value answers; give --value too")
	case given("interrupt") && cmd.Flag("interrupt").Value.String() == "":
		return errors.New("--interrupt is empty; give the interrupt's ID, or leave it out")
	}
	return nil
}
