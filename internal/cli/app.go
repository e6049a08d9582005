// Package cli is what the commands engine and replay share: their flags, how
// they open a store, read JSON and print, and what their exit status means.
package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/memlimit"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

// version is set by a release: -ldflags "-X github.com/foldgraph/foldgraph/internal/cli.version=v1.2.3".
var version string

// App is one run of a command. Add subcommands to Root, and call [App.Main].
type App struct {
	Root *cobra.Command
	// Stdin and Stdout are the process's, unless a test replaces them.
	Stdin  io.Reader
	Stdout io.Writer
	// Observers, if set, makes the observers of each engine that the command opens.
	Observers func(*zap.Logger) ([]ops.Observer, error)
	// Elsewhere maps a word that is no command here to the command that was probably meant.
	Elsewhere map[string]string
	// SQLTimeout, if set, is how long a user's SQL may run.
	SQLTimeout time.Duration

	flags     sharedFlags
	console   *console
	log       logging
	started   bool   // the arguments and flags were accepted
	stdinUser string // the flag or argument that has read standard input
}

// New gives root the shared flags, --version and shell completion.
func New(root *cobra.Command) *App {
	a := &App{Root: root, Stdin: os.Stdin, Stdout: os.Stdout, console: newConsole(os.Stderr)}
	root.Version = Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetUsageTemplate(usageTemplate)
	a.addFlags()
	return a
}

// Version is the release, or what the Go toolchain recorded of the build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

// SetStderr replaces standard error.
func (a *App) SetStderr(w io.Writer) { a.console = newConsole(w) }

// Main runs the process's arguments, and exits. The first Ctrl-C or SIGTERM ends
// the command's context with a cause that matches [ErrStopped]; the second exits.
func (a *App) Main() {
	memlimit.Set()
	parent := events.Trace{Traceparent: os.Getenv("TRACEPARENT"), Tracestate: os.Getenv("TRACESTATE")}
	os.Exit(a.Run(traceparent.Into(a.untilSignal(), parent), os.Args[1:]))
}

// Run runs a command line, prints its error, and returns the exit status.
func (a *App) Run(ctx context.Context, args []string) int {
	a.Root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	a.Root.SetIn(a.Stdin)
	a.Root.SetOut(a.Stdout)
	a.Root.SetErr(a.console)
	a.Root.InitDefaultCompletionCmd(args...)
	a.prepare(a.Root)
	cmd, err := a.Root.ExecuteContextC(ctx)
	a.console.setLine("")
	if err == nil {
		return 0
	}
	if !a.started {
		a.Notef("%s: %s\nUsage: %s\nSee '%s --help'.",
			a.Root.Name(), a.explainUsage(err, args), cmd.UseLine(), cmd.CommandPath())
		return exitWrongCall
	}
	a.report(ctx, err)
	return Status(err)
}

func (a *App) explainUsage(err error, args []string) string {
	message := strings.TrimSpace(err.Error())
	switch {
	case len(args) > 0 && a.Elsewhere[args[0]] != "":
		return fmt.Sprintf("there is no command %q; use %s", args[0], a.Elsewhere[args[0]])
	case strings.HasPrefix(message, "unknown shorthand flag"):
		return message + "; put -- before an argument that starts with a dash"
	}
	return message
}

// prepare notes when a command starts, since every error before that is one of usage.
func (a *App) prepare(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
	if !cmd.Runnable() {
		cmd.Args, cmd.RunE = noSuchCommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.started = true
			if err := a.checkCaller(); err != nil {
				return err
			}
			return run(cmd, args)
		}
	}
}

func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("there is no command %q (did you mean %q?)", args[0], near[0])
	}
	return fmt.Errorf("there is no command %q", args[0])
}

// Args checks a command's arguments against their names, and says which is
// missing. "[NAME]" is optional, and a last "NAME..." or "[NAME...]" repeats.
func Args(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		}
		if len(args) > len(names) && (len(names) == 0 || !strings.Contains(names[len(names)-1], "...")) {
			return fmt.Errorf("the argument %q is one too many; %s",
				args[len(names)], adviseOnExtra(cmd, args[len(names)]))
		}
		return nil
	}
}

func adviseOnExtra(cmd *cobra.Command, extra string) string {
	for _, name := range []string{"input", "value", "values"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && !flag.Changed && json.Valid([]byte(extra)) {
			return "JSON goes after --" + name
		}
	}
	return "quote a value that has spaces"
}

// usageTemplate lists the many shared flags only in the root's help.
const usageTemplate = `Usage:
  {{if .HasAvailableSubCommands}}{{.CommandPath}} COMMAND [flags]{{else}}{{.UseLine}}{{end}}
{{- if .HasExample}}

Examples:
{{.Example}}{{end}}
{{- if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}{{end}}
{{- if .HasAvailableLocalFlags}}

Flags:
{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}{{end}}
{{- if .HasParent}}

'{{.Root.Name}} --help' lists the flags of every command, such as --data, --nats, --actor and --reason.{{end}}
`
