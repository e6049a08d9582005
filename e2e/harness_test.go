package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

// patience bounds every wait. It is reached only by a test that fails.
const patience = 2 * time.Minute

// binDir holds the commands. If FOLDGRAPH_E2E_BIN names a directory, nothing is built.
var binDir = os.Getenv("FOLDGRAPH_E2E_BIN")

func TestMain(m *testing.M) {
	if binDir != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "foldgraph-e2e-")
	if err == nil {
		var output []byte
		output, err = exec.Command("go", "build", "-ldflags=-w", "-o", dir+string(filepath.Separator), "../cmd/...").CombinedOutput()
		os.Stderr.Write(output)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building the commands:", err)
		_ = os.RemoveAll(dir)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	binDir = dir
	m.Run()
}

// binary is the path of "engine" or "replay".
func binary(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(binDir, name)
}

// repoPath is the absolute path of a file of the repository, such as "examples/report.yaml".
func repoPath(name string) string {
	path, _ := filepath.Abs(filepath.Join("..", name))
	return path
}

// site is a user's working directory. Its store is the default one, unless env or a flag names another.
type site struct {
	t     *testing.T
	dir   string
	data  string   // the default store, which exists only once a command has made it
	env   []string // added to each command's, as NAME=value
	stdin string
}

func newSite(t *testing.T) *site {
	dir := t.TempDir()
	return &site{t: t, dir: dir, data: filepath.Join(dir, ".foldgraph")}
}

// withEnv returns the same site with more environment variables.
func (s *site) withEnv(variables ...string) *site {
	with := *s
	with.env = slices.Concat(s.env, variables)
	return &with
}

// withStdin returns the same site, whose commands read text.
func (s *site) withStdin(text string) *site {
	with := *s
	with.stdin = text
	return &with
}

// write saves a file in the site, and returns its path.
func (s *site) write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// engine runs that command to its end.
func (s *site) engine(args ...string) *exited {
	s.t.Helper()
	return s.start("engine", args...).wait()
}

// replay runs that command to its end.
func (s *site) replay(args ...string) *exited {
	s.t.Helper()
	return s.start("replay", args...).wait()
}

// state is where a thread stands, or nil if it cannot be read.
func (s *site) state(thread string) *events.Result {
	s.t.Helper()
	if out := s.replay("state", "--json", "--", thread); out.code == 0 {
		return out.result()
	}
	return nil
}

// command prepares "engine", "replay" or a program's path to run in the site, apart from the user's own settings.
func (s *site) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if name == "engine" || name == "replay" {
		name = binary(name)
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = s.dir, strings.NewReader(s.stdin), time.Second
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "NATS_") || strings.HasPrefix(variable, "FOLDGRAPH_")
	}), s.env...)
	return cmd
}

// start runs a command in the background. It is killed when the test ends.
func (s *site) start(name string, args ...string) *process {
	s.t.Helper()
	p := &process{t: s.t, cmd: s.command(s.t.Context(), name, args...), done: make(chan struct{})}
	p.line = strings.Join(append([]string{name}, args...), " ")
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		s.t.Fatalf("%s: %v", p.line, err)
	}
	go func() {
		_ = p.cmd.Wait() // wait reports the exit status
		close(p.done)
	}()
	s.t.Cleanup(p.kill)
	return p
}

// process is a command in the background.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	line           string
	stdout, stderr transcript
	done           chan struct{} // closed once it has exited
}

// transcript is what a process has printed so far.
type transcript struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (o *transcript) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.Write(data)
}

func (o *transcript) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.String()
}

// kill is kill -9. It returns once the process is gone.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.done
}

// signal skips the test on Windows, which cannot send one.
func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows cannot send a signal to one process")
	}
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("%s: sending %v: %v\n%s", p.line, signal, err, &p.stderr)
	}
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// firstLine waits for the first line of standard output.
func (p *process) firstLine() string {
	p.t.Helper()
	eventually(p.t, "a line from "+p.line, func() bool { return !p.running() || strings.Contains(p.stdout.String(), "\n") })
	line, _, found := strings.Cut(p.stdout.String(), "\n")
	if !found {
		p.t.Fatalf("it printed no line: %s", p.wait())
	}
	return line
}

func (p *process) wait() *exited {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("%s: it did not exit\n%s%s", p.line, &p.stdout, &p.stderr)
	}
	return &exited{t: p.t, line: p.line, code: p.cmd.ProcessState.ExitCode(), stdout: p.stdout.String(), stderr: p.stderr.String()}
}

// exited is a command that has ended. Its methods fail the test.
type exited struct {
	t              *testing.T
	line           string
	code           int // -1 after a kill
	stdout, stderr string
}

func (e *exited) String() string {
	return fmt.Sprintf("%.500s\nexit status %d\nstdout: %.4000s\nstderr: %.4000s", e.line, e.code, e.stdout, e.stderr)
}

// ok requires exit status 0.
func (e *exited) ok() *exited {
	e.t.Helper()
	return e.exits(0)
}

// exits requires an exit status, and that standard error holds each of the texts.
func (e *exited) exits(code int, mentions ...string) *exited {
	e.t.Helper()
	if e.code != code {
		e.t.Fatalf("want exit status %d: %s", code, e)
	}
	for _, text := range mentions {
		if !strings.Contains(e.stderr, text) {
			e.t.Fatalf("want %q on standard error: %s", text, e)
		}
	}
	return e
}

// result is standard output as one result.
func (e *exited) result() *events.Result {
	e.t.Helper()
	return decode[*events.Result](e)
}

// is requires a result with a status, and the exit status that goes with it.
func (e *exited) is(status events.Status) *events.Result {
	e.t.Helper()
	code := 0
	if status == events.Failed || status == events.Cancelled {
		code = 1
	}
	result := e.exits(code).result()
	if result.Status != status {
		e.t.Fatalf("want the status %s: %s", status, e)
	}
	return result
}

// decode is standard output as one JSON value.
func decode[T any](e *exited) (value T) {
	e.t.Helper()
	if err := events.Unmarshal([]byte(e.stdout), &value); err != nil {
		e.t.Fatalf("standard output: %v: %s", err, e)
	}
	return value
}

// decodeLines is standard output as a JSON value on each line.
func decodeLines[T any](e *exited) (values []T) {
	e.t.Helper()
	for line := range strings.Lines(e.stdout) {
		one := *e
		one.stdout = line
		values = append(values, decode[T](&one))
	}
	return values
}

// wantJSON requires got to encode as the same JSON as want.
func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	if got, want := canonical(t, encode(t, got)), canonical(t, want); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func encode(t *testing.T, value any) string {
	t.Helper()
	data, err := events.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func canonical(t *testing.T, text string) string {
	t.Helper()
	value, err := events.ParseValue([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return encode(t, value)
}

// eventually waits until done reports true.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	natstest.Eventually(t, what, done)
}
