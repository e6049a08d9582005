package fold_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// ballot plays "ballot NAME[:GROUP] JSON" of a story: an answer to the first open question.
func (d *driver) ballot(who, value string) (*fold.Proposal, error) {
	stamp := d.stamp()
	name, group, _ := strings.Cut(who, ":")
	stamp.Actor, stamp.Groups = name, strings.Fields(group)
	answer := events.Answer{Interrupt: d.thread.Interrupts()[0].ID, Value: object(`{"v": ` + value + `}`)["v"]}
	return d.thread.Resume(stamp, []events.Answer{answer}, nil)
}

func (d *driver) overriding() fold.Stamp {
	stamp := d.stamp()
	stamp.Override, stamp.Reason = true, "agreed by phone"
	return stamp
}

const gated = `
state: {amount: {}, ok: {}}
nodes:
  check: {script: None}
  approve:
    approval:
      show: state["amount"]
      not: '"ann"'
      group: credit
      need: 2
      expires: 1h
      form: {required: [limit], properties: {limit: {maximum: 10}}}
    response: '{"ok": reply["approved"]}'
  pay: {script: None}
edges: [{from: START, to: check}, {from: check, to: approve}, {from: approve, to: pay}]
`

const filledIn = `{"approved": true, "data": {"limit": 10}}`

// askedOf runs a graph up to its approval, which excludes ann.
func askedOf(t *testing.T, yaml string) *driver {
	d := newDriver(t, yaml)
	d.start(`{"amount": 5}`)
	d.deliver([]string{d.output(d.ready()[0])})
	d.decide()
	d.command(`write approve {"node": "approve", "interrupt": 5, "not": ["ann"]}`)
	d.decide()
	return d
}

func TestAnApprovalRefusesAnswersWithTheirCause(t *testing.T) {
	d := askedOf(t, gated)
	d.commit(d.ballot("bob:credit", filledIn))
	d.decide()
	for _, c := range []struct{ who, value, cause string }{
		{"eve:sales", filledIn, `not in the group "credit"`},
		{"ann:credit", "false", "excluded"},
		{"http:credit", filledIn, "names nobody"},
		{"nats:credit", filledIn, "names nobody"},
		{"expiry:credit", "null", "names nobody"},
		{"bob:credit", "false", "answered it already"},
		{"cat:credit", `"yes"`, "is true, false or"},
		{"cat:credit", `{"approved": true, "note": 1}`, "is true, false or"},
		{"cat:credit", "true", "missing property 'limit'"},
		{"cat:credit", `{"approved": false, "data": {"limit": 10.000000000000000001}}`, "data.limit: maximum"},
		{"cat:credit", `{"approved": true, "data": {"limit": 1e-99999999}}`, "too close to 0"},
	} {
		d.refuses(c.cause)(d.ballot(c.who, c.value))
	}
	d.refuses("must name")(d.thread.Resume(d.stamp(), []events.Answer{{Value: true}}, nil))
	d.command("cancel")
	d.refuses("cancelled")(d.ballot("cat:credit", filledIn))
	d.command("resume")
	d.command("wait 1h")
	d.refuses("expired")(d.ballot("cat:credit", filledIn))
	d.decide()
	d.mentions(text(d.ready()[0].Signal), `"approved":false,"by":["bob"],"expired":true`)
	d.checkReplay()
}

func TestWithoutAGroupTheOwnerAndOperatorsMayAnswer(t *testing.T) {
	ask := events.Interrupt{Approval: &events.Approval{Need: 1, User: "ann"}}
	for who, may := range map[[2]string]bool{
		{"ann", "user"}: true, {"bob", "user"}: false, {"bob", "operator"}: true,
		{"bob", "admin"}: true, {"bob", "auditor"}: false, {"bob", ""}: true,
	} {
		if err := fold.CheckApprover(ask, who[0], events.Credentials{Role: events.Role(who[1])}); (err == nil) != may {
			t.Errorf("%v: %v", who, err)
		}
	}
}

// forgedLast replays the log with its last record edited, which no digest shows.
func (d *driver) forgedLast(old, edited string) string {
	d.Helper()
	log := slices.Clone(d.log)
	last := &log[len(log)-1]
	last.Data = bytes.ReplaceAll(last.Data, []byte(old), []byte(edited))
	_, _, err := d.replay(log)
	if err == nil {
		d.Fatalf("a record with %s for %s verifies", edited, old)
	}
	return err.Error()
}

func TestAnAuditChecksTheRulesAgain(t *testing.T) {
	d := askedOf(t, gated)
	d.commit(d.ballot("bob:credit", filledIn))
	d.mentions(d.forgedLast(`"bob"`, `"ann"`), "forged", "excluded")
	d.mentions(d.forgedLast(`"credit"`, `"sales"`), "forged", "not in the group")
	d.mentions(d.forgedLast(`"limit":10`, `"limit":11`), "forged", "form")
	d.mentions(d.forgedLast(`"groups"`, `"grade":"signed","groups"`), "forged", "signature")
	d.commit(d.ballot("cat:credit", filledIn))
	d.mentions(d.forgedLast(`"cat"`, `"bob"`), "forged", "already")
	d.commit(d.thread.Update(d.overriding(), nil, "approve", nil))
	d.mentions(d.forgedLast(`"override":true`, `"override":false`), "forged", "no override")
	d.mentions(d.forgedLast(`"override":true`, `"override":true,"owner":"other"`), "forged", "is a subgraph")
	const answers = `"answers":[{"interrupt":"any","actor":"bob","value":true}]`
	d.mentions(d.forgedLast(`"override":true`, `"override":true,`+answers), "forged", "only a resume")
}

func TestAnAuditRunsAnApprovalAgain(t *testing.T) {
	const asks, says = `"interrupt": 5, "not": ["ann"]`, `"update": {"ok": false}`
	for _, c := range []struct{ question, result, fault string }{
		{asks, says, ""},
		{asks, `"update": {"ok": true}`, "a result that its answers do not give"},
		{asks, `"update": {"ok": false, "amount": 6}`, "a result that its answers do not give"},
		{asks, `"update": {}`, "a result that its answers do not give"},
		{asks, asks, "a result that its answers do not give"},
		{`"interrupt": 5`, says, "excludes other people"},
		{`"interrupt": 1, "not": ["ann"]`, says, "a question that the state does not give"},
	} {
		for _, migrates := range []bool{false, true} {
			d := newDriver(t, gated)
			d.start(`{"amount": 5}`)
			d.deliver([]string{d.output(d.ready()[0])})
			d.decide()
			d.command(`write approve {"node": "approve", ` + c.question + `}`)
			d.decide()
			d.commit(d.ballot("bob:credit", "false"))
			d.command(`write approve {"node": "approve", ` + c.result + `}`)
			if migrates { // the write is judged by the definition that it was made under
				d.command("cancel")
				later := d.parse(strings.Replace(gated, `reply["approved"]`, "True", 1))
				d.commit(d.thread.Migrate(d.overriding(), fold.Migration{Graph: later}))
				d.command("resume")
			}
			d.decide()
			_, _, err := d.replay(d.log)
			if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("%v, migrated %v: %v", c, migrates, err)
			}
		}
	}
}

func TestASignedAnswerCannotTakeItsRecordsReason(t *testing.T) {
	d := newDriver(t, "nodes: {ask: {script: None}}\nedges: [{from: START, to: ask}]")
	d.start(`{}`)
	d.command(`write ask {"node": "ask", "interrupt": 5}`)
	d.decide()
	stamp, ask := d.stamp(), d.thread.Interrupts()[0]
	stamp.Grade = events.Signed
	answer := events.Answer{Interrupt: ask.ID, Actor: stamp.Actor, Value: true}
	message, _ := events.StatementOf(d.thread.Header().Thread, ask, answer)
	answer.Signature = &events.Signature{Message: message}
	d.commit(d.thread.Resume(stamp, []events.Answer{answer}, nil))
	d.checkReplay()

	forged := *d.thread.Record()
	forged.Reason, forged.Answers = "never said", slices.Clone(forged.Answers)
	forged.Answers[0].Time = 0
	data, _ := events.Marshal(&forged)
	d.mentions(d.forgedLast(string(d.log[len(d.log)-1].Data), string(data)), "has no time")
}

func TestAWriteCannotStandInForAnswers(t *testing.T) {
	d := newDriver(t, "state: {approved: {}}\nnodes: {approve: {approval: {}}}\nedges: [{from: START, to: approve}]")
	d.start(`{}`)
	d.command(`write approve {"node": "approve", "update": {"approved": true}}`)
	d.decide()
	d.expect(d.thread.Result(d.now), "failed forbidden_write", `{}`)
}

func TestWhatCouldPassAnApprovalByNeedsAnOverride(t *testing.T) {
	d := newDriver(t, gated)
	d.start(`{"amount": 5}`)
	migrate := func(stamp fold.Stamp, old, edited string) (*fold.Proposal, error) {
		return d.thread.Migrate(stamp, fold.Migration{Graph: d.parse(strings.Replace(gated, old, edited, 1))})
	}
	free := func(p *fold.Proposal, err error) {
		t.Helper()
		if err != nil || p.Record.Override {
			t.Fatalf("want no override, got %v", err)
		}
	}
	d.refuses("an update")(d.thread.Update(d.stamp(), object(`{"amount": 1}`), "", nil))
	d.refuses("changes the approval")(migrate(d.stamp(), "need: 2", "need: 1"))
	d.refuses("changes the approval")(migrate(d.stamp(), `reply["approved"]`, "True"))
	d.refuses("a way around")(migrate(d.stamp(), "to: approve", "to: [approve, pay]"))
	d.command("cancel")
	d.refuses("a way around")(d.thread.Migrate(d.stamp(), fold.Migration{
		Graph: d.graph, Renames: map[string]string{"check": "pay"},
	}))
	lower := func(events.State) (map[string]any, error) { return object(`{"amount": 1}`), nil }
	d.refuses(`updates "amount"`)(d.thread.Migrate(d.stamp(), fold.Migration{Graph: d.graph, Convert: lower}))
	free(migrate(d.overriding(), "pay: {script: None}", "pay: {script: '{}'}"))
	free(d.thread.Rewind(d.stamp(), d.thread))
	d.command("fork early")
	free(d.thread.Resume(d.stamp(), nil, nil))

	d = askedOf(t, gated)
	d.refuses("a rewind")(d.thread.Rewind(d.stamp(), d.thread))
	d.refuses("a rollback")(d.thread.CancelForRollback(d.stamp()))
	d.refuses("a migration")(migrate(d.stamp(), "", ""))

	// Another approval asks anew, and counts no earlier answer.
	d.commit(d.ballot("bob:credit", filledIn))
	d.decide()
	d.commit(migrate(d.overriding(), "group: credit", "group: board"))
	d.command("resume")
	d.command(`write approve {"node": "approve", "interrupt": 5, "not": ["ann"]}`)
	d.decide()
	if a := d.thread.Interrupts()[0].Approval; a.Group != "board" || len(a.Answers) > 0 {
		t.Errorf("after the migration the approval is %+v", a)
	}
	d.checkReplay()

	d = askedOf(t, gated)
	d.log = d.log[:len(d.log)-2] // a fork copies up to the barrier
	d.thread, _, _ = d.replay(d.log)
	d.live = nil
	stamp := d.stamp()
	stamp.Thread, stamp.AskedApproval = "late", true
	d.commit(d.thread.Fork(stamp))
	d.refuses("this fork")(d.thread.Resume(d.stamp(), nil, nil))
	d.refuses("this fork")(d.thread.Enqueue(d.stamp(), &events.Run{ID: "r", Version: d.graph.Version}))
	d.commit(d.thread.Resume(d.overriding(), nil, nil))
	d.mentions(d.forgedLast(`"override":true`, `"override":false`), "this fork")
	d.command("cancel")
	free(d.thread.Resume(d.stamp(), nil, nil))
}
