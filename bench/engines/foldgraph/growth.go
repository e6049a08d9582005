package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	w "github.com/foldgraph/foldgraph/bench/workload"
)

const (
	// threadEvents is what a short chain stores: its input, and a write and a barrier for each step.
	threadEvents = 1 + 2*w.ThreadSteps
	fillWidth    = 64
	// A store is filled in rounds, and the thread that is read later has a run in each.
	fillRounds   = 20
	ballastSteps = 1000
)

func (s *subject) routed() w.Figures {
	g := fanOut("routed", true)
	return w.Rate(s.Size, func() { w.Want(s.runFanOut(g, "t", s.Size), s.Size) })
}

// ballast times a chain beside Size bytes of state that it does not touch.
func (s *subject) ballast() w.Figures {
	s.run(s.chain, "t", state{Size: 1, Ballast: strings.Repeat("x", s.Size)})
	return w.Rate(ballastSteps, func() { w.Want(s.run(s.chain, "t", state{Size: 1 + ballastSteps}).N, 1+ballastSteps) })
}

// verify times the whole replay command on a closed store of about Size events.
func (s *subject) verify(e *w.Engine) w.Figures {
	threads := s.Size / threadEvents
	e.Threads("t", threads, fillWidth)
	w.Check(s.engine.Close())
	var report struct {
		OK      bool
		Threads int
		Events  int
	}
	var output []byte
	took := w.Millis(func() { output = command(s.Job, "replay", "verify", "--json") })
	if w.Check(json.Unmarshal(output, &report)); !report.OK {
		panic(string(output))
	}
	w.Want(report.Threads, threads+1) // with the warm-up
	return w.Figures{"seconds": took / 1000, "rate": float64(report.Events) / took * 1000}
}

// coldRead restarts a store of about Size events, with fsync on, and reads
// threads that are spread over all of it while another thread commits.
func (s *subject) coldRead(e *w.Engine) w.Figures {
	for round := range fillRounds {
		steps := (round + 1) * w.ThreadSteps
		w.Want(e.Chain("spread", steps), steps)
		e.Threads(fmt.Sprint(round, "/"), s.Size/threadEvents/fillRounds, fillWidth)
	}
	w.Check(s.engine.Close())
	s.Lazy = false
	figures := w.Figures{"open_ms": w.Millis(s.open)}
	w.Want(e.Chain("before", w.ThreadSteps), w.ThreadSteps)

	done := make(chan struct{})
	var longest float64
	var beside sync.WaitGroup
	beside.Go(func() { longest = longestRun(e, done) })
	figures["read_ms"] = w.Millis(func() {
		w.Want(supersteps(s.chain.History(ctx, s.engine, "spread")), fillRounds*(w.ThreadSteps+1)-1)
	})
	close(done)
	beside.Wait()
	figures["stall_ms"] = longest
	return figures
}

// longestRun times runs of one step, which are two commits each, until done.
func longestRun(e *w.Engine, done <-chan struct{}) (longest float64) {
	for i := 0; ; i++ {
		longest = max(longest, w.Millis(func() { w.Want(e.Chain(fmt.Sprint("beside-", i), 1), 1) }))
		select {
		case <-done:
			return longest
		case <-time.After(time.Millisecond):
		}
	}
}
