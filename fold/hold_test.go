package fold_test

import (
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

func TestTheTimeoutOfAHeldTaskStartsWhenItIsSent(t *testing.T) {
	d := newDriver(t, remote)
	d.run(`{}`)
	tickets := []string{d.only().Message.Ticket}
	if claim, _ := d.thread.Hold(d.stamp(), nil, tickets); claim != nil {
		t.Fatal("a task that was never held needs a record")
	}
	d.commit(d.thread.Hold(d.stamp(), tickets, nil))
	if due := d.thread.Due(); due != 0 {
		t.Fatalf("it times out at %v, though it is held", due)
	}
	d.now = d.now.Add(time.Hour)
	d.commit(d.thread.Hold(d.stamp(), nil, tickets))
	want := d.thread.Header().Time.Add(time.Minute)
	if due, told := d.thread.Due(), d.thread.Task(tickets[0]).Message.Deadline; due != want || told != want {
		t.Errorf("it times out at %v, and its worker is told %v; want %v", due, told, want)
	}
}

func TestATaskThatGetsTheSlotOfAFailedOneHasItsWholeTimeout(t *testing.T) {
	d := newDriver(t, `
	nodes: {job: {queue: jobs, concurrency: 1, timeout: 1m, retry: {attempts: 1}}}
	edges: [{from: START, to: [job], route: '[Send("job", i) for i in range(2)]'}]`)
	d.run(`{}`)
	d.now = d.thread.Due()
	d.settle()
	if h := d.thread.Header(); h.Status != events.Running || d.only().Message.Deadline != h.Time.Add(time.Minute) {
		t.Errorf("after the first timeout the run is %s, and due at %v", h.Status, h.Due)
	}
}
