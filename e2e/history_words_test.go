package e2e

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/llmtest"
)

const approvalWithForm = `
name: claim
state: {approved: {}}
nodes:
  adjust:
    approval: {need: 2, expires: 1h, form: {type: object, required: [payout]}}
edges: [{from: START, to: adjust}]`

func TestAnApprovalWithAFormSaysHowToAnswerAndWhoDid(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	run := s.engine("run", s.write("claim.yaml", approvalWithForm), "--thread", "t")
	id := run.is(events.Interrupted).Interrupts[0].ID
	run.exits(0, `{"approved": true, "data": DATA}`)
	s.answer("t", id, "true", "bob").exits(1, "payout", `{"approved": true, "data": {...}}`)
	s.answer("t", id, `{"approved": true, "data": {"payout": 8}}`, "bob").is(events.Interrupted)
	s.answer("t", id, `{"approved": true, "data": {"payout": 7}}`, "cat").is(events.Done)
	s.replay("blame", "t", "approved").ok().prints("adjust, answered by bob and cat")
}

func TestSQLTellsAnExpiredApprovalFromADeclinedOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.engine("run", s.write("late.yaml", strings.Replace(approvalWithForm, "1h", "1ms", 1)), "--thread", "late").ok()
	asked := s.engine("run", s.write("claim.yaml", approvalWithForm), "--thread", "no").is(events.Interrupted)
	s.answer("no", asked.Interrupts[0].ID, "false", "bob").is(events.Done)
	if s.state("late").Status != events.Done { // the deadline may have passed before the first command ended
		s.engine("resume", "late").is(events.Done)
	}
	rows := decode[any](s.replay("sql", "SELECT actor, detail FROM decisions ORDER BY thread", "--json").ok())
	wantJSON(t, rows, `[{"actor": "expiry", "detail": "expired"}, {"actor": "bob", "detail": "declined"}]`)
}

func TestHistoryTellsAnAgentsMessagesAndCalls(t *testing.T) {
	t.Parallel()
	s := agentSite(t, llmtest.Start(t,
		llmtest.Reply{Calls: []llmtest.Call{{Name: "lookup", Args: `{"id": "C3"}`}}},
		llmtest.Reply{Text: "One moment.", Calls: []llmtest.Call{{Name: "refund", Args: `{"id": "A1"}`}}},
		llmtest.Reply{Text: "As you wish."},
	))
	s.engine("run", repoPath("examples/support/support.yaml"), "--thread", "t", "--input", hello).is(events.Interrupted)
	s.engine("resume", "t", "--value", "false", "--actor", "bob").is(events.Done)
	s.replay("history", "t").ok().prints(
		`messages += human: "Hello"`,
		`messages += ai calls lookup {"id": "C3"}`,
		`messages += tool lookup: "No such order."`,
		`messages += ai: "One moment.", and calls refund {"id": "A1"}`,
		`refund asks whether to run with {"id": "A1"}`,
		`refund is answered false by bob, to the call with {"id": "A1"}`,
		`messages += tool refund failed: `,
		`messages += ai: "As you wish."`,
	)
}
