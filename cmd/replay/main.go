// Command replay reads foldgraph's log, and time-travels.
package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
)

func main() { newReplay().Main() }

// replay is one run of the command.
type replay struct {
	*cli.App
	json bool   // --json
	file string // --file
}

func newReplay() *replay {
	r := &replay{App: cli.New(&cobra.Command{
		Use:   "replay",
		Short: "Read the log of graph runs, audit it, and time-travel",
		Long: `replay reads the log that engine writes. It runs reducers and routers, and never
a node. Only fork and rewind write anything.

It prints for people, with times in UTC; --json prints for programs. With --file
it reads an export, and needs no store. The exit status is 1 if verify finds a
fault, try finds a difference, or the operation could not be done, and 2 for a
wrong call.`,
		Example: `  replay threads --status interrupted
  replay history t1
  replay fork t1 --step 2 --to t1-again
  replay export t1 > t1.jsonl && replay verify --file t1.jsonl`,
	})}
	r.Elsewhere = map[string]string{"list": "replay threads", "version": "replay --version"}
	const engineCommands = "run resume update cancel signal migrate delete prune import seal " +
		"rerun validate draw deploy serve work memory"
	for name := range strings.FieldsSeq(engineCommands) {
		r.Elsewhere[name] = "engine " + name
	}
	r.Root.PersistentFlags().BoolVar(&r.json, "json", false, "print JSON")
	r.Root.AddCommand(
		r.threadsCommand(),
		r.sqlCommand(),
		r.historyCommand(),
		r.stateCommand(),
		r.eventsCommand(),
		r.followCommand(),
		r.diffCommand(),
		r.blameCommand(),
		r.forkCommand(),
		r.rewindCommand(),
		r.verifyCommand(),
		r.exportCommand(),
		r.reportCommand(),
		r.tryCommand(),
		r.promptCommand(),
		r.uiCommand(),
	)
	return r
}
