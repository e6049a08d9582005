// Command mesh measures a fold service from outside, as the services of a mesh see it: steps
// through a queue, and runs that a trigger starts.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	w "github.com/foldgraph/foldgraph/bench/workload"
)

const stepsGraph = `
name: steps
max_steps: 1000000
state: {size: {}, n: {reducer: sum}}
nodes: {step: {queue: work}}
edges:
  - {from: START, to: step}
  - {from: step, to: [step, END], route: '"step" if state["n"] < state["size"] else END'}
`

const triggeredGraph = `
name: triggered
state: {n: {}}
triggers: [{name: new, stream: %s, deliver: all, input: '{"n": message}'}]
nodes: {step: {script: None}}
edges: [{from: START, to: step}]
`

var ctx = context.Background()

func main() { w.Main(open) }

// mesh is a fold service, and a connection to its store.
type mesh struct {
	w.Job
	namespace  string
	url, token string
	service    *exec.Cmd
	conn       *nats.Conn
	js         jetstream.JetStream
}

func open(job w.Job) *w.Engine {
	m := &mesh{Job: job, namespace: filepath.Base(job.Dir)}
	m.serve()
	e := &w.Engine{
		Chain:  m.run,
		Own:    map[string]func() w.Figures{"trigger": m.trigger},
		Stored: func() int64 { return w.DirBytes(job.Dir) },
		Close:  m.stop,
		Server: m.service.Process.Pid,
	}
	switch job.Engine {
	case "go-worker":
		m.startGoWorker()
	case "bare":
		e.Chain = m.startBare()
	default:
		m.startStockWorker()
	}
	return e
}

func (m *mesh) stream(name string) string { return strings.ToUpper(m.namespace) + "_" + name }

func (m *mesh) serve() {
	args := []string{"serve", "--namespace", m.namespace}
	graphs := map[string]string{"steps": stepsGraph, "triggered": fmt.Sprintf(triggeredGraph, m.stream("ORDERS"))}
	for name, text := range graphs {
		file := filepath.Join(m.Dir, name+".yaml")
		w.Check(os.WriteFile(file, []byte(text), 0o600))
		args = append(args, file)
	}
	if m.URL == "" {
		args = append(args, "--data", filepath.Join(m.Dir, "data"))
	} else {
		args = append(args, "--nats", m.URL, "--replicas", "3")
	}
	if m.URL != "" && !m.Baseline {
		args = append(args, "--index", filepath.Join(m.Dir, "index.db"))
	}
	m.service = exec.Command(filepath.Join(m.Bin, "engine"), args...)
	m.service.SysProcAttr = w.EndsWithParent()
	m.service.Stderr = w.Must(os.Create(filepath.Join(m.Dir, "log")))
	output := w.Must(m.service.StdoutPipe())
	w.Check(m.service.Start())
	line, err := bufio.NewReader(output).ReadBytes('\n')
	if err != nil {
		w.Check(fmt.Errorf("engine serve did not start: %s", w.Must(os.ReadFile(filepath.Join(m.Dir, "log")))))
	}
	var ready struct{ NATS, Token string }
	w.Check(json.Unmarshal(line, &ready))
	m.url, m.token = ready.NATS, ready.Token
	m.conn = w.Must(nats.Connect(m.url, nats.Token(m.token)))
	m.js = w.Must(jetstream.New(m.conn))
}

// stop leaves a shared cluster empty for the next job.
func (m *mesh) stop() {
	w.Check(m.service.Process.Kill())
	_ = m.service.Wait() // it reports the kill
	if m.URL == "" {
		return
	}
	for name := range m.js.StreamNames(ctx).Name() {
		w.Check(m.js.DeleteStream(ctx, name))
	}
}

func (m *mesh) run(thread string, steps int) int {
	request := fmt.Appendf(nil, `{"graph":"steps","thread":%q,"input":{"size":%d},"wait":true,"timeout":"5m"}`, thread, steps)
	reply := w.Must(m.conn.RequestWithContext(ctx, m.namespace+".api.run", request))
	var result struct {
		Status string
		Values struct{ N int }
	}
	if json.Unmarshal(reply.Data, &result) != nil || result.Status != "done" {
		w.Check(fmt.Errorf("the thread %s gave %s", thread, reply.Data))
	}
	return result.Values.N
}

// trigger stores its messages, and times them from the first run's notice to the last.
// A trigger takes a moment to find a new stream, and that is left out.
func (m *mesh) trigger() w.Figures {
	notices := make(chan *nats.Msg, 4*m.Size)
	w.Must(m.conn.ChanSubscribe(m.namespace+".run.triggered.done", notices))
	subject := "orders." + m.namespace
	w.Must(m.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: m.stream("ORDERS"), Subjects: []string{subject}, Storage: jetstream.MemoryStorage,
	}))
	for i := range m.Size {
		w.Must(m.js.PublishAsync(subject, fmt.Append(nil, i)))
	}
	done := map[string]bool{}
	next := func() {
		var notice struct{ Thread string }
		w.Check(json.Unmarshal((<-notices).Data, &notice))
		done[notice.Thread] = true
	}
	next()
	return w.Rate(m.Size-1, func() {
		for len(done) < m.Size {
			next()
		}
	})
}
