package nodes

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/secret"
)

// exitGrace is how long a server has to end by itself, once its input is closed.
const exitGrace = 2 * time.Second

// serverProcess is a running command that speaks MCP on its standard input and output.
type serverProcess struct {
	program string // as written, which holds no secret
	stop    func() // does not wait
	users   int    // guarded by the mutex of [Commands]

	ready      chan struct{} // closed once session or connectErr is set
	session    *mcp.ClientSession
	connectErr error
	lost       atomic.Bool // the session has ended, or never began

	exited chan struct{} // closed once exit and stderr are complete
	exit   error
	stderr tail
}

// fillCommand gives a command's arguments, and its environment: this process's without credentials, and the node's.
func fillCommand(m *graph.MCP, known *secrets) (argv, env []string, err error) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		isOurs := strings.HasPrefix(name, "NATS_") || strings.HasPrefix(name, "FOLDGRAPH_")
		if !isOurs && (name == "PWD" || !secret.NamesCredential(name)) {
			env = append(env, variable)
		}
	}
	for name, template := range m.Env {
		value, unset := known.expand(template, secret.NamesCredential(name))
		env, err = append(env, name+"="+value), cmp.Or(err, unset)
	}
	for _, template := range m.Command {
		word, unset := known.expand(template, false)
		argv, err = append(argv, word), cmp.Or(err, unset)
	}
	return argv, env, err
}

func startServer(m *graph.MCP) (*serverProcess, error) {
	var known secrets
	argv, env, err := fillCommand(m, &known)
	if err != nil {
		return nil, err
	}
	p := &serverProcess{program: m.Command[0], ready: make(chan struct{}), exited: make(chan struct{})}
	life, kill := context.WithCancel(context.Background())
	output, outputEnd := io.Pipe()
	cmd := exec.CommandContext(life, argv[0], argv[1:]...)
	cmd.Env, cmd.WaitDelay = env, pipeGrace
	cmd.Stdout, cmd.Stderr = outputEnd, io.MultiWriter(&p.stderr, lossy{os.Stderr})
	killWithChildren(cmd)
	killWithParent(cmd)
	input, err := cmd.StdinPipe()
	if err == nil {
		started := make(chan error)
		go p.run(cmd, outputEnd, started)
		err = <-started
	}
	if err != nil {
		kill()
		return nil, final("%s cannot be started: %s", p.program, known.maskError(err.Error()))
	}
	p.stop = func() {
		_ = input.Close() // it may be closed already
		time.AfterFunc(exitGrace, kill)
	}
	go p.connect(life, &mcp.IOTransport{Reader: onlyMessages(output), Writer: input, MaxLineLength: maxOutputBytes})
	return p, nil
}

// run keeps its thread, since Linux takes the end of the thread that started a process for its parent's.
func (p *serverProcess) run(cmd *exec.Cmd, output io.Closer, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Start()
	started <- err
	if err != nil {
		return
	}
	p.exit = cmd.Wait()
	_ = cmd.Cancel() // for the children that it has left
	close(p.exited)
	_ = output.Close()
}

// connect belongs to no task, since the first may be cancelled while others wait.
func (p *serverProcess) connect(life context.Context, transport mcp.Transport) {
	p.session, p.connectErr = connectMCP(life, transport)
	p.lost.Store(p.connectErr != nil)
	close(p.ready)
	if p.connectErr == nil {
		_ = p.session.Wait() // each request gets its own error
	}
	p.lost.Store(true)
	p.stop()
}

// onlyMessages passes on the protocol's lines. Many servers also print a banner or a log, which goes to standard error.
func onlyMessages(output io.ReadCloser) io.ReadCloser {
	messages, end := io.Pipe()
	go func() {
		defer output.Close()
		lines := bufio.NewScanner(output)
		lines.Buffer(nil, maxOutputBytes)
		for lines.Scan() {
			line := trimJSON(lines.Bytes())
			var to io.Writer = os.Stderr
			if bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`)) {
				to = end
			}
			_, _ = fmt.Fprintf(to, "%s\n", line) // the session may have ended
		}
		end.CloseWithError(lines.Err())
	}()
	return messages
}

// use returns when ctx ends, even if the process has stopped reading and a request cannot be written.
func (p *serverProcess) use(ctx context.Context, requests func(*mcp.ClientSession) error) error {
	done := make(chan error, 1)
	go func() {
		<-p.ready
		err := cmp.Or(p.connectErr, ctx.Err())
		if err == nil {
			err = requests(p.session)
		}
		if errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrClosed) { // its exit will tell why
			p.stop()
			<-p.exited
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *serverProcess) hasLostSession() bool { return p.lost.Load() }

func (p *serverProcess) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// lastWords tells how the process has exited.
func (p *serverProcess) lastWords() string {
	said := p.stderr
	if len(said.data) == stderrBytes { // its first line may be the end of a secret, which no mask would find
		_, said.data, _ = bytes.Cut(said.data, []byte("\n"))
	}
	if p.exit == nil {
		return fmt.Sprintf("%s exited before it answered%s", p.program, &said)
	}
	return fmt.Sprintf("%s exited before it answered (%v)%s", p.program, p.exit, &said)
}
