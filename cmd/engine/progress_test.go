package main

import (
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

func TestProgressTellsOfTheStepItsTasksAndItsWaits(t *testing.T) {
	p := newProgress("t")
	p.began = p.began.Truncate(time.Second)
	now := p.began.Add(65 * time.Second)
	want := func(line string) {
		t.Helper()
		if got := p.describe(now); got != line {
			t.Errorf("got  %s\nwant %s", got, line)
		}
	}
	want("1m5s · starting")

	commit := func(r *events.Record, checkpoint *fold.Checkpoint, runs ...fold.RunChange) {
		p.Committed(nil, fold.Effects{Record: r, Checkpoint: checkpoint, Runs: runs}, 0)
	}
	step := &fold.Checkpoint{}
	commit(&events.Record{Header: events.Header{Thread: "t", Step: 1, Queued: 1}}, nil, fold.RunChange{Event: fold.RunQueued, Call: "r"})
	want("1m5s · queued behind another run · step 2")

	waits := []events.Wait{{Node: "ship", Kind: "queue", Name: "shipping", Deadline: events.TimeOf(now.Add(time.Minute))}}
	next := events.Targets{{Node: "ship"}, {Node: "worker"}, {Node: "worker"}}
	commit(&events.Record{Header: events.Header{Thread: "t", Step: 3, Queued: 1, Waiting: waits}, Next: next},
		step, fold.RunChange{Event: fold.RunStarted, Call: "r"})
	commit(&events.Record{Header: events.Header{Thread: "t/subgraph"}}, step)
	p.Finished(&events.Task{Thread: "t"}, &events.Write{})
	p.Finished(&events.Task{Thread: "t"}, &events.Write{Error: &events.Error{}})
	want("1m5s · step 4 · 1 of 3 done · ship waits for a worker on the queue shipping (1m0s left)")

	commit(&events.Record{Header: events.Header{Thread: "t", Step: 4}, Next: next}, step)
	want("1m5s · step 5 · ship, worker ×2")
}
