package fold_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/fold"
)

func TestACancelNamesTheTasksWhoseOutcomeIsUnknown(t *testing.T) {
	d := newDriver(t, `
		nodes:
		  done: {queue: jobs}
		  nap: {sleep: 1h}
		  pay: {queue: jobs, concurrency: 1}
		  refused: {queue: jobs, retry: {attempts: 2, backoff: 1h}}
		  silent: {queue: jobs, timeout: 1s, retry: {attempts: 2, backoff: 1h}}
		edges:
		- {from: START, to: [done, nap, refused, silent]}
		- {from: START, to: [pay], route: '[Send("pay", 1), Send("pay", 2)]'}`)
	d.start(`{}`)
	tasks := d.thread.Tasks()
	d.write(fmt.Sprintf(`{"ticket":%q,"update":{}}`, tasks[0].Ticket))
	d.write(fmt.Sprintf(`{"ticket":%q,"error":{"message":"no"}}`, tasks[2].Ticket))
	d.now = d.now.Add(time.Minute)
	d.settle()
	d.commit(d.thread.Cancel(d.stamp()))
	warnings := d.settle().Warnings
	d.equal("the warnings", fmt.Sprint(len(warnings)), "2")
	d.mentions(warnings[0], `"silent" is unknown`, tasks[3].ID)
	d.mentions(warnings[1], `"pay" is unknown (task `+tasks[4].ID+")")
}

func TestAFailedRunCanBeCancelled(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	d.answerTask(d.only(), `"error":{"message":"outage","retry":false}`)
	d.expect(d.settle(), "failed node_error", `{}`)
	d.commit(d.thread.Cancel(d.stamp()))
	d.expect(d.settle(), "cancelled", `{}`)
}

func TestADeadlineOutlastsACancel(t *testing.T) {
	for _, node := range []string{"{signal: paid, timeout: 1h}", "{queue: jobs, timeout: 1h}"} {
		d := newDriver(t, "nodes: {wait: "+node+"}\nedges: [{from: START, to: wait}]")
		deadline := d.run(`{}`).Waiting[0].Deadline
		d.commit(d.thread.Cancel(d.stamp()))
		d.now = d.now.Add(time.Minute)
		d.equal("the deadline", d.resume().Waiting[0].Deadline.String(), deadline.String())
		d.expect(d.wait(), "failed timeout", `{}`)
		d.equal("a failed task's deadline", d.resume().Waiting[0].Deadline.String(), d.now.Add(time.Hour).String())
	}
}

func TestARetryKeepsItsOwnDeadlineOverACancel(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	d.now = d.thread.Due()
	d.settle()
	d.commit(d.thread.Cancel(d.stamp()))
	d.equal("the deadline", d.resume().Waiting[0].Deadline.String(), d.now.Add(time.Minute).String())
}

func TestATicketTellsNothingOfAnother(t *testing.T) {
	d := newDriver(t, `
		state: {ok: {}}
		nodes: {a: {queue: jobs}, b: {queue: others}, c: {signal: ok}}
		edges: [{from: START, to: [a, b, c]}]`)
	d.run(`{}`)
	tasks := d.thread.Tasks()
	forge := func(ticket string) string {
		return string(d.write(fmt.Sprintf(`{"ticket":%q,"update":{"ok":true}}`, ticket)))
	}
	for _, guess := range []string{strings.Replace(tasks[0].Ticket, "-0.", "-1.", 1), tasks[1].ID + ".1", tasks[1].ID + ".1."} {
		d.equal("a guessed ticket", forge(guess), string(fold.Unknown))
	}
	d.equal("a task that was not sent outside", forge(tasks[2].Ticket), string(fold.Malformed))
	d.expect(d.settle(), "running", `{}`)
}
