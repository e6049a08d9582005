//go:build unix

package nodes_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/nodes"
)

// command runs a program as a Go node, which turns its error into a write.
func command(t *testing.T, argv ...string) *events.Write {
	call := attemptOf(&graph.Node{Kind: graph.FuncNode})
	call.Func = func(ctx context.Context, _ *nodes.Attempt) (*events.Write, error) {
		return nodes.Command(argv)(ctx, &nodes.Job{Task: events.Task{State: events.Some("$(not run) 世界")}})
	}
	return new(nodes.Runner).Run(t.Context(), call)
}

func TestCommand(t *testing.T) {
	t.Parallel()
	sh := func(text string) *events.Write { return command(t, "sh", "-c", text) }
	if write := sh(`read -r task; printf '{"update": %s}\r\n' "$task"`); write.Update["state"] != "$(not run) 世界" {
		t.Errorf("the command read %s", encode(t, write))
	}
	if write := sh(`echo '{"interrupt": "sure?"}'`); write.Interrupt.Value != "sure?" {
		t.Errorf("an interrupt gave %s", encode(t, write))
	}
	if retried(wantFailure(t, sh(`echo '{"error": {"message": "declined", "retry": false}}'; exit 1`), events.NodeError, "declined")) {
		t.Error("the command's own error lost its retry")
	}
	wantFailure(t, sh(`echo '{"update": {}}'; echo out of luck >&2; exit 3`), events.NodeError, "exit status 3: out of luck")
	wantFailure(t, sh(`true`), events.NodeError, "printed nothing")
	wantFailure(t, sh(`echo starting; echo '{"update": {}}'`), events.NodeError, "logs belong on standard error")
	wantFailure(t, sh(`echo '{"price": 3}'`), events.NodeError, `none of "update"`)
	wantFailure(t, command(t, "yes"), events.TooLarge, "16 MiB")
	wantFailure(t, command(t, filepath.Join(t.TempDir(), "missing")), events.NodeError, "missing")
	wantFailure(t, command(t), events.NodeError, "no command")
}

func TestCancelKillsTheCommandsChildren(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := nodes.Command([]string{"sh", "-c", `(sleep 20; echo survived) > "$0" & wait`, pipe})(ctx, new(nodes.Job))
		done <- err
	}()
	child, err := os.Open(pipe) // returns once the child has opened its end
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	cancel()
	if last, err := io.ReadAll(child); len(last) > 0 || err != nil {
		t.Errorf("the child wrote %q, %v", last, err)
	}
	if err := <-done; err == nil {
		t.Error("the cancelled command succeeded")
	}
}
