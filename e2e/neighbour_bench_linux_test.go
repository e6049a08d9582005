package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/internal/natstest"
)

// sendsTo is a graph, in YAML's flow style, that sends width tasks to a node.
func sendsTo(name string, width int, node string) string {
	return fmt.Sprintf(`{name: %s, nodes: {w: %s}, edges: [{from: START, to: [w], route: '[Send("w", {}) for i in range(%d)]'}]}`, name, node, width)
}

// BenchmarkAQuietRunBeside times a one-step run in a service whose data is capped at 2 GiB: alone, beside
// a noisy thread, and after the service has been killed and has found that thread again. Each
// round of it takes a quarter of a second, so give it a count, as in -benchtime 60x.
func BenchmarkAQuietRunBeside(b *testing.B) {
	const quick, endless = `{script: "None"}`, `{script: "while True:\n  pass"}`
	subgraphs := func(name string, width int, inner string) string { return sendsTo(name, width, "{graph: "+inner+"}") }
	for _, c := range []struct{ name, graph string }{
		{"a nested fan-out of 1000 by 1000", subgraphs("noisy", 1000, subgraphs("inner", 1000, sendsTo("leaf", 1, quick)))},
		{"300 busy scripts in subgraphs", subgraphs("noisy", 300, sendsTo("busy", 1, endless))},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir := b.TempDir()
			for name, text := range map[string]string{"noisy.yaml": c.graph, "quiet.yaml": sendsTo("quiet", 1, quick)} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					b.Fatal(err)
				}
			}
			service := startNeighbourhood(b, dir)
			service.timeQuietRuns("alone", 4)
			service.run(`{"graph": "noisy", "thread": "noisy"}`, "running")
			service.timeQuietRuns("beside", b.N)
			service.kill("beside")

			service = startNeighbourhood(b, dir)
			service.timeQuietRuns("restarted", b.N)
			service.kill("restarted")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// neighbourhood is engine serve under the cap.
type neighbourhood struct {
	b    *testing.B
	cmd  *exec.Cmd
	conn *nats.Conn
}

func startNeighbourhood(b *testing.B, dir string) *neighbourhood {
	cmd := exec.CommandContext(b.Context(), "sh", "-c", `ulimit -d 2097152 && exec "$0" "$@"`,
		binary("engine"), "serve", "noisy.yaml", "quiet.yaml", "--listen", "127.0.0.1:0")
	cmd.Dir, cmd.Env = dir, []string{"FOLDGRAPH_DATA=" + filepath.Join(dir, "data")}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() }) // the benchmark's context has killed it
	var ready struct{ NATS, Token string }
	if err := json.NewDecoder(bufio.NewReader(stdout)).Decode(&ready); err != nil {
		b.Fatal(err)
	}
	return &neighbourhood{b, cmd, natstest.Connect(b, ready.NATS, nats.Token(ready.Token))}
}

func (n *neighbourhood) run(request, status string) {
	reply := natstest.Request(n.b, n.conn, "fg.api.run", []byte(request))
	if !strings.Contains(string(reply.Data), `"status":"`+status+`"`) {
		n.b.Fatalf("want a run that is %s, got %s", status, reply.Data)
	}
}

func (n *neighbourhood) timeQuietRuns(when string, count int) {
	var took []time.Duration
	for range count {
		time.Sleep(250 * time.Millisecond)
		began := time.Now()
		n.run(`{"graph": "quiet", "wait": true}`, "done")
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	n.b.ReportMetric(took[count/2].Seconds()*1000, when+"-median-ms")
	n.b.ReportMetric(took[count-1].Seconds()*1000, when+"-worst-ms")
}

func (n *neighbourhood) kill(when string) {
	n.conn.Close()
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait() // which reports the kill
	n.b.ReportMetric(float64(n.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10), when+"-MiB")
}
