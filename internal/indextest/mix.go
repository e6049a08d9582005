// Package indextest checks that a database of the index's tables equals a fresh fold of the log, whatever has happened.
package indextest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// definitions has the graphs of the mix. A thread's ID begins with the name of its own.
var definitions = map[string]string{
	"report": logtest.Report, "approval": logtest.Approval, "nested": logtest.Nested,
	"remote": logtest.Remote, "counting": logtest.Counting(40),
}

var graphs = []string{"report", "approval", "nested", "remote", "counting"}

// Mix does random things to a few threads.
type Mix struct {
	// World stays open, and runs nothing.
	*logtest.World
	// Done counts the operations that were not refused, by name.
	Done map[string]int

	t      testing.TB
	random *rand.Rand
	config streams.Config
	runner *logtest.World
}

// NewMix opens a new store until the test ends.
func NewMix(t testing.TB, seed uint64) *Mix {
	t.Helper()
	m := &Mix{t: t, random: rand.New(rand.NewPCG(seed, 0)), Done: map[string]int{}}
	m.config = streams.Config{Dir: t.TempDir(), LazySync: true, Streams: 1 + int(seed%2)}
	m.World, m.runner = logtest.Open(t, m.config), logtest.Open(t, m.config)
	return m
}

// Dir is the directory of the store.
func (m *Mix) Dir() string { return m.config.Dir }

// Step runs, answers, forks, rewinds, edits, migrates, cancels or deletes a thread, or stops the engine in mid-run.
func (m *Mix) Step() {
	m.t.Helper()
	name := graphs[m.random.IntN(len(graphs))]
	operations := []string{
		"run", "run", "run", "resume", "resume", "resume", "fork", "rewind", "update", "migrate", "cancel", "delete", "kill",
	}
	operation, thread := operations[m.random.IntN(len(operations))], m.thread(name)
	step := 0
	if header, err := m.Reader().Header(m.t.Context(), thread); err == nil {
		step = m.random.IntN(max(header.Step+1, 1))
	} else {
		operation = "run"
	}
	err := m.do(operation, name, thread, step)
	switch {
	case err == nil:
		m.Done[operation]++
	case ops.Code(err) == ops.Internal:
		m.t.Fatalf("%s %s: %v", operation, thread, err)
	}
}

func (m *Mix) thread(graph string) string { return fmt.Sprint(graph, " '", m.random.IntN(3)) }

func (m *Mix) do(operation, name, thread string, step int) (err error) {
	ctx, engine, by := m.t.Context(), m.runner.Engine, ops.Caller{Actor: "alice", Reason: operation}
	run := ops.RunRequest{
		Caller: by, Graph: logtest.Parse(m.t, definitions[name]), Thread: thread,
		Input: m.values(name), IfBusy: ops.Enqueue, Wait: ops.UntilStopped,
	}
	if header, err := m.Reader().Header(ctx, thread); name == "remote" || err == nil && header.Unfinished() {
		run.Wait = ops.Detach // it might wait for ever
	}
	switch operation {
	case "run":
		_, err = engine.Run(ctx, run)
	case "resume":
		request := ops.ResumeRequest{Caller: by, Thread: thread, Wait: run.Wait}
		if state, err := engine.State(ctx, ops.ThreadRequest{Thread: thread}); err == nil && len(state.Interrupts) > 0 {
			request.Answers = []events.Answer{{Value: "a\x00b"}}
		}
		_, err = engine.Resume(ctx, request)
	case "fork":
		_, err = engine.Fork(ctx, ops.ForkRequest{Caller: by, Thread: thread, Step: step, To: m.thread(name)})
	case "rewind":
		_, err = engine.Rewind(ctx, ops.StepRequest{Caller: by, Thread: thread, Step: step})
	case "update":
		_, err = engine.Update(ctx, ops.UpdateRequest{Caller: by, Thread: thread, Values: run.Input})
	case "migrate":
		later := strings.Replace(definitions[name], "\nnodes:", "\ndescription: later\nnodes:", 1)
		_, err = engine.Migrate(ctx, ops.MigrateRequest{Caller: by, Thread: thread, Graph: logtest.Parse(m.t, later)})
	case "cancel":
		_, err = engine.Cancel(ctx, ops.CancelRequest{Caller: by, Thread: thread})
	case "delete":
		_, err = engine.Delete(ctx, ops.DeleteRequest{Caller: by, Thread: thread})
	case "kill":
		run.Wait = ops.Detach
		_, err = engine.Run(ctx, run)
		logtest.Check(m.t, engine.Close())
		m.runner = logtest.Open(m.t, m.config)
	}
	return err
}

// values fit a graph, and are now small and now too large for the column state.
func (m *Mix) values(graph string) map[string]any {
	text := strings.Repeat("é", m.random.IntN(800))
	switch graph {
	case "report":
		return map[string]any{"topics": []any{"a", text}}
	case "approval", "nested":
		return map[string]any{"verdict": text}
	}
	return map[string]any{"n": int64(m.random.IntN(3))}
}
