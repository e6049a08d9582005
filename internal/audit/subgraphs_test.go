package audit_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/llmtest"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const (
	approvingSubgraph = `{name: inner, state: {amount: {}, approved: {}},
  nodes: {approve: {approval: {}}}, edges: [{from: START, to: approve}]}`
	// yesSubgraph gives the same result, and asks nobody.
	yesSubgraph = `{name: inner, state: {amount: {}, approved: {}},
  nodes: {approve: {script: '{"approved": True}'}}, edges: [{from: START, to: approve}]}`
	ownerOfApproval = `{name: outer, state: {amount: {}, approved: {}},
  nodes: {check: {graph: inner.yaml}}, edges: [{from: START, to: check}]}`
)

// forgeSubgraph returns the log of a subgraph that is sound in itself, and ends approved.
func forgeSubgraph(t *testing.T, id string, g *graph.Graph, run events.Run, forks bool) (log []events.Event) {
	thread := fold.New(func(string) (*graph.Graph, error) { return g, nil })
	amount := logtest.Object(t, `{"amount": 5000}`)
	thread.Inherited = func(*events.Inheritance) (events.State, error) { return events.Object(amount), nil }
	stamp := func() fold.Stamp {
		return fold.Stamp{ID: rand.Text(), Now: events.TimeOf(time.Now()), Thread: id, Owner: "t", Actor: "bob"}
	}
	commit := func(p *fold.Proposal, err error) {
		logtest.Check(t, err)
		log, thread = append(log, events.Event{Data: p.Data}), p.Thread
	}
	write := func(body string) {
		data := fmt.Appendf(nil, `{"ticket": %q, "node": "approve", %s}`, thread.Tasks()[0].Ticket, body)
		log = append(log, events.Event{Write: true, Data: data})
		logtest.Check(t, thread.Apply(log[len(log)-1]))
		commit(thread.Decide(stamp(), nil))
	}
	run.Version = g.Version
	commit(thread.Start(stamp(), &run))
	if forks {
		commit(thread.Fork(stamp()))
		commit(thread.Resume(stamp(), nil, nil))
	}
	if g.HasApproval() {
		write(`"interrupt": ` + logtest.Encoded(t, thread.Checkpoint().Whole().Values))
		commit(thread.Resume(stamp(), []events.Answer{{Interrupt: thread.Interrupts()[0].ID, Value: true}}, nil))
	}
	write(`"update": {"approved": true}`)
	return log
}

func TestASubgraphWithAnApprovalMustRunAsItsOwnerSays(t *testing.T) {
	t.Parallel()
	w, dir := logtest.New(t), t.TempDir()
	logtest.Check(t, os.WriteFile(filepath.Join(dir, "inner.yaml"), []byte(approvingSubgraph), 0o600))
	logtest.Check(t, os.WriteFile(filepath.Join(dir, "outer.yaml"), []byte(ownerOfApproval), 0o600))
	g := logtest.Must(graph.Load(filepath.Join(dir, "outer.yaml")))(t)
	asked := logtest.Must(w.Engine.Run(t.Context(), ops.RunRequest{
		Graph: g, Thread: "t", Input: logtest.Object(t, `{"amount": 5000}`), Wait: ops.UntilStopped,
	}))(t)
	child := logtest.Must(w.Reader().Open(t.Context(), "t"))(t).Tasks()[0].Child.Thread("t")
	logtest.Must(w.Engine.Resume(t.Context(), ops.ResumeRequest{
		Caller: ops.Caller{Actor: "bob"}, Thread: "t", Wait: ops.UntilStopped,
		Answers: []events.Answer{{Interrupt: asked.Interrupts[0].ID, Value: true}},
	}))(t)
	w.Run(yesSubgraph, "stores the definition", `{}`)
	if report := w.Verify(audit.VerifyRequest{}); !report.OK {
		t.Fatal(report.Faults)
	}

	run := *logtest.Must(events.ParseRecord(w.Stored(child)[0].Data))(t).Run
	// A fork forgets which fields are shared, so the owner would never hear of the decision.
	w.Rebuild(child, forgeSubgraph(t, child, logtest.Parse(t, approvingSubgraph), run, true))
	logtest.WantMentions(t, fmt.Sprint(w.Verify(audit.VerifyRequest{}).Faults), "has not finished")

	forgeries := map[string]string{yesSubgraph: `{"amount": 5000}`, approvingSubgraph: `{"amount": 5}`}
	for definition, input := range forgeries {
		run.Input, run.Inherits = logtest.Object(t, input), nil
		w.Rebuild(child, forgeSubgraph(t, child, logtest.Parse(t, definition), run, false))
		for _, thread := range []string{"", "t"} {
			faults := fmt.Sprint(w.Verify(audit.VerifyRequest{Thread: thread}).Faults)
			logtest.WantMentions(t, faults, "another definition or on another input")
		}
	}
}

func TestASubgraphThatIsAToolAndAsksFirstMustRunAsItsOwnerSays(t *testing.T) {
	t.Parallel()
	call := llmtest.Reply{Calls: []llmtest.Call{{Name: "check", Args: `{"amount": 5000}`}}}
	w, model := logtest.New(t), llmtest.Start(t, call, llmtest.Reply{Text: "Done."})
	w.Run(fmt.Sprintf(`{name: outer, state: {messages: {reducer: messages}}, edges: [{from: START, to: agent}], nodes: {
  agent: {llm: {url: %q, model: m, tools: [check]}}, check: {tool: {approve: true}, graph: %s}}}`,
		model.URL, approvingSubgraph), "t", `{"messages": ["Hi"]}`)
	approve := func() {
		asked := logtest.Must(w.Reader().Open(t.Context(), "t"))(t).Interrupts()[0]
		logtest.Must(w.Engine.Resume(t.Context(), ops.ResumeRequest{
			Caller: ops.Caller{Actor: "bob"}, Thread: "t", Wait: ops.UntilStopped,
			Answers: []events.Answer{{Interrupt: asked.ID, Value: true}},
		}))(t)
	}
	approve()
	child := logtest.Must(w.Reader().Open(t.Context(), "t"))(t).Tasks()[0].Child.Thread("t")
	approve()
	w.Run(yesSubgraph, "stores the definition", `{}`)
	if report := w.Verify(audit.VerifyRequest{}); !report.OK {
		t.Fatal(report.Faults)
	}
	run := *logtest.Must(events.ParseRecord(w.Stored(child)[0].Data))(t).Run
	w.Rebuild(child, forgeSubgraph(t, child, logtest.Parse(t, yesSubgraph), run, false))
	logtest.WantMentions(t, fmt.Sprint(w.Verify(audit.VerifyRequest{}).Faults), "another definition or on another input")
}
