// Command engine runs graphs on a log in NATS JetStream.
package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
)

func main() { newApp().Main() }

func newApp() *cli.App {
	app := cli.New(&cobra.Command{
		Use:   "engine",
		Short: "Run graphs on a log in NATS JetStream",
		Long: `engine runs graphs, and records every step in a log that replay reads.

Results go to standard output as JSON. A JSON flag takes text, @file, or - for
standard input. The exit status is 0 for a run that is done or interrupted, 1 for
one that failed or an operation that could not be done, and 2 for a wrong call,
graph file or input, with nothing written.`,
		Example: `  engine run examples/report.yaml --thread t1 --input '{"topics": ["a", "b"]}'
  engine resume t1 --value true
  engine validate examples/*.yaml`,
	})
	app.Observers = tracers
	app.Elsewhere = map[string]string{
		"invoke": "engine run", "stream": "engine run --stream",
		"status": "replay state", "version": "engine --version",
	}
	for name := range strings.FieldsSeq("threads history state events follow diff blame fork rewind verify export try prompt ui") {
		app.Elsewhere[name] = "replay " + name
	}
	// A script may pass the same flags to both commands.
	app.Root.PersistentFlags().Bool("json", true, "results are always JSON")
	_ = app.Root.PersistentFlags().MarkHidden("json")
	app.Root.AddCommand(
		runCommand(app),
		resumeCommand(app),
		updateCommand(app),
		cancelCommand(app),
		signalCommand(app),
		migrateCommand(app),
		rerunCommand(app),
		deleteCommand(app),
		pruneCommand(app),
		importCommand(app),
		backupCommand(app),
		restoreCommand(app),
		sealCommand(app),
		projectCommand(app),
		repairCommand(app),
		validateCommand(app),
		drawCommand(app),
		deployCommand(app),
		graphsCommand(app),
		serveCommand(app),
		workCommand(app),
		rejectedCommand(app),
		memoryCommand(app),
		userCommand(app),
	)
	return app
}
