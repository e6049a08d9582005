package nodes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

const (
	maxOutputBytes = events.MaxValueBytes + 4<<10
	stderrBytes    = 4 << 10
	// pipeGrace is how long a command's children may hold its output open once it has ended.
	pipeGrace = 2 * time.Second
)

// Command returns a handler that runs a program once for each task, with no shell.
// The program reads the task on standard input, as one line of JSON, and prints a
// write without its ticket. An exit status other than 0 is an error, which quotes
// the end of standard error; all of that also goes to this process's.
func Command(argv []string) Handler {
	argv = slices.Clone(argv)
	return func(ctx context.Context, job *Job) (*events.Write, error) {
		if len(argv) == 0 {
			return nil, errors.New("the worker has no command to run")
		}
		task, err := job.encode()
		if err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		stdout, stderr := &head{full: stop}, new(tail)
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdin = bytes.NewReader(append(task, '\n'))
		cmd.Stdout, cmd.Stderr = stdout, io.MultiWriter(stderr, lossy{os.Stderr})
		if trace := job.Task.Trace; trace.Traceparent != "" {
			cmd.Env = append(cmd.Environ(), "TRACEPARENT="+trace.Traceparent, "TRACESTATE="+trace.Tracestate)
		}
		cmd.WaitDelay = pipeGrace
		killWithChildren(cmd)
		return commandResult(argv[0], cmd.Run(), stdout, stderr)
	}
}

// encode returns the task as a command reads it.
func (j *Job) encode() ([]byte, error) {
	if j.sentState == nil {
		return events.Marshal(j.Task)
	}
	return events.Marshal(sentTask{Task: j.Task, State: j.sentState})
}

func commandResult(name string, exit error, stdout *head, stderr *tail) (*events.Write, error) {
	if stdout.overflowed {
		return nil, events.Errorf(events.TooLarge, "%s printed more than the limit of %d MiB",
			name, events.MaxValueBytes>>20)
	}
	output := trimJSON(stdout.data)
	write, malformed := events.ParseOutput(output)
	switch {
	case malformed == nil && write.Error != nil:
		return nil, write.Error // its own account, whatever its status
	case exit != nil && !errors.Is(exit, exec.ErrWaitDelay):
		return nil, fmt.Errorf("%s failed: %w%s", name, exit, stderr)
	case len(output) == 0:
		return nil, fmt.Errorf(`%s printed nothing; it must print a write, such as {"update": {}}%s`, name, stderr)
	case malformed != nil:
		return nil, fmt.Errorf(
			`%s printed %q, which is not one write such as {"update": {}} (logs belong on standard error): %w`,
			name, excerpt(string(output)), malformed)
	}
	return write, nil
}

// head keeps a command's output, and stops the command when there is too much.
type head struct {
	data       []byte
	overflowed bool
	full       func()
}

func (h *head) Write(p []byte) (int, error) {
	h.overflowed = h.overflowed || len(h.data)+len(p) > maxOutputBytes
	if h.overflowed {
		h.full()
	} else {
		h.data = append(h.data, p...)
	}
	return len(p), nil
}

// tail keeps the end of what it is given.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.data = t.data[max(len(t.data)-stderrBytes, 0):]
	return len(p), nil
}

func (t *tail) String() string {
	if text := strings.TrimSpace(strings.ToValidUTF8(string(t.data), "\uFFFD")); text != "" {
		return ": " + text
	}
	return ""
}

// lossy keeps a closed log from failing a task.
type lossy struct{ log io.Writer }

func (l lossy) Write(p []byte) (int, error) {
	_, _ = l.log.Write(p)
	return len(p), nil
}
