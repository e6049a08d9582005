package fold_test

import (
	"fmt"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

const paying = `
	state: {paid: {reducer: append}}
	nodes: {pay: {signal: pay}, ship: {sleep: 1m}}
	edges: [{from: START, to: pay}, {from: pay, to: ship}]`

func (d *driver) pay(amount int) {
	d.Helper()
	d.commit(d.thread.Signal(d.stamp(), events.Signal{Name: "pay", Value: object(fmt.Sprintf(`{"paid": [%d]}`, amount))}))
}

// wait lets every timer fire.
func (d *driver) wait() *events.Result {
	d.Helper()
	for d.settle(); d.thread.Due() != 0; d.settle() {
		d.now = d.thread.Due()
	}
	return d.settle()
}

// unused lists the values of the signals that the log has given up.
func (d *driver) unused() string {
	d.Helper()
	var values []any
	for end, event := range d.log {
		thread, _, err := d.replay(d.log[:end+1])
		if err != nil {
			d.Fatal(err)
		}
		for _, signal := range thread.Unused() {
			if !event.Write {
				values = append(values, signal.Value.(map[string]any)["paid"].([]any)...)
			}
		}
	}
	return fmt.Sprint(values)
}

func TestASignalGoesToARunThatWasQueuedBeforeItCame(t *testing.T) {
	d := newDriver(t, paying)
	d.run(`{}`)
	d.pay(1)
	d.pay(2) // no run had been accepted that could take it
	d.enqueueInput("second", `{}`)
	d.pay(3)
	d.enqueueInput("third", `{}`)
	d.expect(d.wait(), "running", `{"paid":[1,3]}`)
	d.equal("the unused signals", d.unused(), "[2]")
}

func TestASignalThatNoRunCanTakeIsReported(t *testing.T) {
	for name, end := range map[string]func(*driver){
		"the run ends":     func(d *driver) { d.wait() },
		"a new run":        func(d *driver) { d.commit(d.thread.Cancel(d.stamp())); d.start(`{}`) },
		"an update to END": func(d *driver) { d.commit(d.thread.Update(d.stamp(), object(`{}`), "ship", nil)) },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, paying)
			d.run(`{}`)
			d.pay(40)
			d.settle()
			d.as("bank").pay(60)
			end(d)
			d.mentions(text(d.settle().Warnings), `the signal \"pay\" from \"bank\" was not used`)
			d.equal("the unused signals", d.unused(), "[60]")
		})
	}
}

func TestASignalIsReportedWhenItsQueuedRunIsCancelled(t *testing.T) {
	d := newDriver(t, paying)
	d.run(`{}`)
	d.pay(1)
	d.wait()
	d.enqueueInput("queued", `{}`)
	d.pay(2)
	d.commit(d.thread.Dequeue(d.stamp(), "queued"))
	d.equal("the unused signals", d.unused(), "[2]")
}
