package fold_test

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/fold"
)

const payOnly = `
	nodes: {pay: {service: pay, undo: refund}, refund: {service: refund}}
	edges: [{from: START, to: pay}]`

// commands runs those of a story, which semicolons part.
func (d *driver) commands(lines string) {
	d.Helper()
	for line := range strings.SplitSeq(lines, ";") {
		d.command(strings.TrimSpace(line))
	}
}

// undoes cancels the run, and checks which node is then scheduled, if any.
func (d *driver) undoes(want string) {
	d.Helper()
	d.commands("undo; wait 31s; decide")
	got := ""
	if d.thread.Undoing() {
		got = d.thread.Tasks()[0].Node.Name
	}
	d.equal("the undo", got, want)
	d.checkReplay()
}

func TestACallThatAnUnmetRaceStopsIsUndone(t *testing.T) {
	d := newDriver(t, `
		nodes: {check: {queue: q}, pay: {service: pay, undo: refund}, refund: {service: refund}}
		edges: [{from: START, to: [check, pay]}, {from: [check, pay], to: END, wait: 2}]`)
	d.commands(`start r {}; runner one; write check {"error": {"message": "no", "retry": false}}; decide`)
	d.expect(d.thread.Result(d.now), "failed unmet_join", `{}`)
	if !d.thread.HoldsQueue() || !d.thread.Restarted(d.thread.Tasks()[1].Ticket) {
		t.Error("the thread has forgotten that the payment was in flight")
	}
	d.undoes("refund")
}

// A refusal says nothing of the same attempt's earlier request, whose answer nobody heard.
func TestARefusalDoesNotCoverARequestThatWasCutOff(t *testing.T) {
	for between, want := range map[string]string{
		"wait 1s":                    "",
		"runner one":                 "",
		"runner two":                 "refund",
		"claim; runner two":          "refund",
		"cancel; resume; runner one": "refund",
	} {
		t.Run(between, func(t *testing.T) {
			d := newDriver(t, payOnly)
			d.commands("start r {}; runner one;" + between)
			d.commands(`write pay {"node": "pay", "error": {"message": "no", "status": 401, "retry": false}}; decide`)
			d.undoes(want)
		})
	}
}

func TestAFinishedRunMigratesToAGraphWithoutItsUndo(t *testing.T) {
	d := newDriver(t, payOnly)
	d.commands(`start r {}; write pay {"node": "pay", "update": {}}; decide`)
	plain := d.parse("nodes: {pay: {service: pay}}\nedges: [{from: START, to: pay}]")
	d.commit(d.thread.Migrate(d.stamp(), fold.Migration{Graph: plain}))
	d.refuses("owes the undo", "start a new run")(d.thread.Update(d.stamp(), object(`{}`), "START", nil))

	past, _, err := d.replay(d.log[:1])
	if err != nil {
		t.Fatal(err)
	}
	d.commit(d.thread.Rewind(d.stamp(), past))
	d.undoes("refund")
}
