package fold_test

import (
	"errors"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

func (d *driver) stampWith(stops events.Stops) fold.Stamp {
	stamp := d.stamp()
	stamp.Stops = stops
	return stamp
}

func (d *driver) newRun() *events.Run {
	return &events.Run{ID: "run" + d.stamp().ID, Version: d.graph.Version, Input: object(`{}`)}
}

func newChain(t *testing.T) *driver {
	return newDriver(t, logging("a b c", "edges: [{from: START, to: a}, {from: a, to: b}, {from: b, to: c}]"))
}

func TestStopsHoldForOneRunOrResume(t *testing.T) {
	for _, c := range []struct {
		stops          events.Stops
		status, values string
	}{
		{events.Stops{Before: []string{"b", "c"}}, "interrupted", `{"log":["a"]}`},
		{events.Stops{Before: []string{"*"}}, "interrupted", `{"log":[]}`},
		{events.Stops{After: []string{"b"}}, "interrupted", `{"log":["a","b"]}`},
		{events.Stops{After: []string{"c"}}, "done", `{"log":["a","b","c"]}`},
		{events.Stops{MaxSteps: 1}, "failed max_steps", `{"log":["a"]}`},
	} {
		for _, begin := range []func(*fold.Thread, fold.Stamp, *events.Run) (*fold.Proposal, error){(*fold.Thread).Start, (*fold.Thread).Enqueue} {
			d := newChain(t)
			d.commit(begin(d.thread, d.stampWith(c.stops), d.newRun()))
			d.expect(d.settle(), c.status, c.values)
			d.expect(d.resume(), "done", `{"log":["a","b","c"]}`)
		}
	}
}

func TestStopsStepThroughARun(t *testing.T) {
	d, each := newChain(t), events.Stops{Before: []string{"*"}}
	d.commit(d.thread.Start(d.stampWith(each), d.newRun()))
	for _, values := range []string{`{"log":["a"]}`, `{"log":["a","b"]}`} {
		d.commit(d.thread.Resume(d.stampWith(each), nil, nil))
		d.expect(d.settle(), "interrupted", values)
	}
}

func TestStopsOutlastAnInterruptThatExpires(t *testing.T) {
	d := newDriver(t, `
		state: {x: {}}
		nodes: {ask: {script: '{"x": interrupt("ok?", expires="1h", default=1)}'}, pay: {script: '{"x": 2}'}}
		edges: [{from: START, to: ask}, {from: ask, to: pay}]`)
	d.commit(d.thread.Start(d.stampWith(events.Stops{Before: []string{"pay"}}), d.newRun()))
	d.now = d.settle().Interrupts[0].Expires
	d.expect(d.settle(), "interrupted", `{"x":1}`)
}

func TestAStopAtNoNodeIsRefused(t *testing.T) {
	d, wrong := newChain(t), events.Stops{After: []string{"d"}}
	_, starting := d.thread.Start(d.stampWith(wrong), d.newRun())
	d.commit(d.thread.Start(d.stampWith(events.Stops{Before: []string{"a"}}), d.newRun()))
	_, queueing := d.thread.Enqueue(d.stampWith(wrong), d.newRun())
	_, resuming := d.thread.Resume(d.stampWith(wrong), nil, nil)
	for _, err := range []error{starting, queueing, resuming} {
		if !errors.Is(err, fold.ErrWrongCall) {
			t.Errorf("want a wrong call, got %v", err)
		}
	}
}
