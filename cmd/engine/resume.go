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
		all       bulkResume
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
  engine resume --status failed --graph report`,
		Args:              checkResume,
		ValidArgsFunction: cli.Complete(app.CompleteThreads),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := ops.ResumeRequest{Caller: how.caller(app), Wait: how.wait()}
			if all.status != "" {
				return all.run(cmd.Context(), app, request)
			}
			request.Thread = args[0]
			answer, err := app.Value(cmd, "value")
			if err != nil {
				return err
			}
			if answer.Present {
				request.Answers = []events.Answer{{Interrupt: interrupt, Value: answer.Value}}
			}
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
	all.addFlags(cmd)
	return cmd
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
	case given("sign") && !given("interrupt"):
		return errors.New("--sign signs the answer to one question; give --interrupt and --value too")
	case given("status"):
		return nil
	case given("graph") || given("parallel"):
		return errors.New("--graph and --parallel go with --status")
	case given("interrupt") && !given("value"):
		return errors.New("--interrupt names the interrupt that --value answers; give --value too")
	case given("interrupt") && cmd.Flag("interrupt").Value.String() == "":
		return errors.New("--interrupt is empty; give the interrupt's ID, or leave it out")
	}
	return threadArgs()(cmd, args)
}
