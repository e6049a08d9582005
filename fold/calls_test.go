package fold_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// agentThatPays is a graph whose tool has the given approve.
func agentThatPays(approve string) string {
	return `state: {messages: {reducer: messages}}
		nodes: {agent: {llm: {url: "${U}", model: m, tools: [pay]}}, pay: {queue: q, tool: {approve: ` + approve + `}}}
		edges: [{from: START, to: agent}]`
}

// finishWith gives the only task a write with these keys, and folds as far as it can.
func (d *driver) finishWith(keys string) {
	d.Helper()
	task := d.thread.Tasks()[0]
	d.write(fmt.Sprintf(`{"v": 2, "ticket": %q, "node": %q, %s}`, task.Ticket, task.Node.Name, keys))
	for d.decide() {
	}
}

// differenceUnder tries the log under another definition. It is empty if nothing differs.
func (d *driver) differenceUnder(yaml string) string {
	d.Helper()
	trial, thread := fold.NewTrial(d.parse(yaml)), fold.New(d.definition)
	for _, event := range d.log {
		before := thread.Checkpoint()
		if err := thread.Apply(event); err != nil {
			d.Fatal(err)
		}
		if thread.Checkpoint() == before {
			continue
		}
		if difference := trial.Try(thread.Checkpoint()); difference != nil {
			return fmt.Sprintf("%+v", difference)
		}
	}
	return ""
}

func TestATrialHoldsACallToItsNewApproval(t *testing.T) {
	for _, c := range []struct{ recorded, tried, differs string }{
		{"false", "true", "nobody was asked"},
		{"false", "{need: 1}", "would stay open"},
		{"true", "{group: board}", "not in the group"},
		{"true", "true", ""},
		{"true", "false", ""},
	} {
		d := newDriver(t, agentThatPays(c.recorded))
		d.actor = "ann"
		d.start(`{}`)
		d.finishWith(`"update": {}, "calls": [{"node": "pay", "input": {}, "call": {"id": "1", "name": "pay"}}]`)
		if c.recorded == "true" {
			d.finishWith(`"interrupt": "?"`)
			d.commit(d.thread.Resume(d.stamp(), []events.Answer{{Value: true}}, nil))
		}
		d.finishWith(`"result": "paid"`)

		got := d.differenceUnder(agentThatPays(c.tried))
		if d.thread.Header().Step != 2 || (got == "") != (c.differs == "") || !strings.Contains(got, c.differs) {
			t.Errorf("%+v: at step %d the difference is %q", c, d.thread.Header().Step, got)
		}
	}
}

func TestAMigrationCannotRunAToolWithoutItsQuestion(t *testing.T) {
	d := newDriver(t, `state: {messages: {reducer: messages}}
		nodes: {pay: {queue: q}}
		edges: [{from: START, to: pay}]`)
	d.start(`{}`)
	_, err := d.thread.Migrate(d.stamp(), fold.Migration{Graph: d.parse(agentThatPays("true"))})
	if !errors.Is(err, refusal.ErrRefused) || !strings.Contains(err.Error(), "asks first") {
		t.Errorf("got %v", err)
	}
}
