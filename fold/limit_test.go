package fold_test

import (
	"errors"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/fold"
)

const limitedPayment = `
	limits: {bank: {rate: 1/s}}
	nodes:
	  pay: {service: pay, limit: bank, undo: reverse, retry: {attempts: 2}}
	  reverse: {service: reverse}
	edges: [{from: START, to: pay}]
`

func (d *driver) runnerStamp() fold.Stamp {
	stamp := d.stamp()
	stamp.Runner = "runner"
	return stamp
}

func (d *driver) admit() {
	d.Helper()
	d.commit(d.thread.Admit(d.runnerStamp(), []string{d.only().Message.Ticket}))
}

func TestEachAttemptIsHeldUntilAClaimAdmitsIt(t *testing.T) {
	d := newDriver(t, limitedPayment)
	d.start(`{}`)
	d.commit(d.thread.Claim(d.runnerStamp()))
	for _, outcome := range []string{`"error":{"message":"busy","status":429}`, `"update":{}`} {
		d.mentions(text(d.thread.Result(d.now).Waiting), `"kind":"limit","name":"bank"`)
		if due, _ := d.thread.NextDue(d.now); due != nil || d.thread.Owes() {
			t.Fatal("a task that is held back counts as started")
		}
		d.admit()
		if due, _ := d.thread.NextDue(d.now); due == nil || !d.thread.Owes() {
			t.Fatal("a task that was let through does not count as started")
		}
		d.answerTask(d.only(), `"node":"pay",`+outcome)
		d.decide()
		d.now = d.now.Add(time.Minute)
	}
	d.expect(d.thread.Result(d.now), "done", `{}`)
	d.checkReplay()
}

func TestAnAuditFindsAnAttemptThatPassedItsLimitBy(t *testing.T) {
	d := newDriver(t, limitedPayment)
	d.start(`{}`)
	d.answerTask(d.only(), `"node":"pay","update":{}`)
	d.decide()
	_, _, err := d.replay(d.log)
	if err == nil {
		t.Fatal("the audit passes")
	}
	d.mentions(err.Error(), `the limit "bank" had not let through`)
}

func TestACallbackIsGoneOnceItsRunIsBeingUndone(t *testing.T) {
	d := newDriver(t, limitedPayment)
	d.start(`{}`)
	d.admit()
	callback := d.only().Callback("paid")
	d.commit(d.thread.CancelAndUndo(d.stamp()))
	if _, err := d.thread.Deliver(d.stamp(), callback, nil); !errors.Is(err, fold.ErrCallbackGone) {
		t.Errorf("got %v", err)
	}
}
