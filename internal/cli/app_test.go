package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/streams"
)

// runTool runs a command line of a tool whose one command, "group do THING", calls do.
func runTool(t *testing.T, line string, do func(*App) error) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	app := New(&cobra.Command{Use: "tool"})
	app.Stdout = &out
	app.SetStderr(&errs)
	group := &cobra.Command{Use: "group"}
	group.AddCommand(&cobra.Command{Use: "do THING", Args: Args("THING"), RunE: func(*cobra.Command, []string) error { return do(app) }})
	app.Root.AddCommand(group)
	return app.Run(t.Context(), strings.Fields(line)), out.String(), errs.String()
}

func clearEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "NATS_") || strings.HasPrefix(name, "FOLDGRAPH_") {
			t.Setenv(name, "")
		}
	}
}

func TestExitStatusAndMessage(t *testing.T) {
	for _, c := range []struct {
		line   string
		err    error
		status int
		stderr string
	}{
		{"--actor me group do x --reason why", nil, 0, ""},
		{"--version", nil, 0, ""},
		{"completion zsh", nil, 0, ""},
		{"group", nil, 0, ""},
		{"group od", nil, 2, `there is no command "od" (did you mean "do"?)`},
		{"completion bsah", nil, 2, "bsah"},
		{"group do", nil, 2, "THING is missing\nUsage: tool group do THING"},
		{"group do x y", nil, 2, `"y" is one too many`},
		{"group do x --nope", nil, 2, "unknown flag: --nope"},
		{"group do x --sync never", nil, 2, "always, lazy"},
		{"group do x --reason \xff", nil, 2, "--reason"},
		{"group do x", errors.New("bad \x1b[2J"), 1, `tool: bad \x1b[2J`},
		{"group do x", refusal.Refused("no"), 1, "tool: no"},
		{"group do x", ErrReported, 1, ""},
		{"group do x", fmt.Errorf("put: %w", memory.ErrWrongCall), 2, "put"},
		{"group do x", graph.Faults{{File: "g.yaml", Line: 2, Column: 3, Message: "odd"}}, 2, "g.yaml:2:3: odd"},
	} {
		status, _, stderr := runTool(t, c.line, func(*App) error { return c.err })
		if status != c.status || !strings.Contains(stderr, c.stderr) || c.stderr == "" && stderr != "" {
			t.Errorf("%s with %v: got %d %q, want %d %q", c.line, c.err, status, stderr, c.status, c.stderr)
		}
	}
}

func TestWhichStore(t *testing.T) {
	for _, c := range []struct{ data, url, flags, want string }{
		{"", "", "", "dir .foldgraph"},
		{"env", "", "", "dir env"},
		{"env", "", "--data flag", "dir flag"},
		{"env", "", "--nats flag", "url flag"},
		{"env", "nats://env", "", "url nats://env"},
		{"", "nats://env", "--data flag", "dir flag"},
		{"", "", "--data a --nats b", "give one of them"},
		{"", "", "--data=", "--data is empty"},
		{"", "", "--namespace a.b", "letters, digits"},
		{"", "", "--nats u --tls-cert c", "give both"},
		{"", "", "--nats u --tls-ca missing.pem", "missing.pem"},
		{"", "", "--nats u --creds missing.creds", "missing.creds"},
		{"", "", "--nats u --password p", "needs --user"},
	} {
		clearEnvironment(t)
		t.Setenv("FOLDGRAPH_DATA", c.data)
		t.Setenv("NATS_URL", c.url)
		var got string
		status, _, stderr := runTool(t, "group do x "+c.flags, func(app *App) error {
			cfg, err := app.StoreConfig(streams.Create)
			if got = "dir " + cfg.Dir; cfg.URL != "" {
				got = "url " + cfg.URL
			}
			return err
		})
		if (status != 0 || got != c.want) && (status != 2 || !strings.Contains(stderr, c.want)) {
			t.Errorf("%+v: got %q, status %d, %s", c, got, status, stderr)
		}
	}
}

func TestSecretsAreNotShown(t *testing.T) {
	t.Setenv("NATS_PASSWORD", "hunter2")
	t.Setenv("NATS_URL", "nats://al:hunter2@host")
	if _, help, _ := runTool(t, "--help", nil); strings.Contains(help, "hunter2") || !strings.Contains(help, "NATS_PASSWORD") {
		t.Errorf("the help is:\n%s", help)
	}
	var got string
	runTool(t, "group do x --nats nats://al:hunter2@a,hunter2@b --token hunter2", func(app *App) error {
		got = app.ThreadCommand("engine", "resume", "-t 1", "--value", "JSON")
		return nil
	})
	if want := "engine resume --value JSON --nats nats://a,b -- '-t 1'"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
