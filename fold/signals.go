package fold

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// signal is one that has come, and that no barrier has folded yet.
type signal struct {
	events.Signal
}

func (t *Thread) applySignal(r *events.Record) error {
	if r.Signal == nil {
		return errors.New("it holds no signal")
	}
	t.ledger.Signals = append(slices.Clip(t.ledger.Signals), &signal{*r.Signal})
	return nil
}

// matchSignals gives the oldest signals to the first tasks that wait for them.
func (t *Thread) matchSignals() {
	if len(t.ledger.Signals) == 0 {
		return
	}
	free := map[string][]*signal{}
	for _, s := range t.freeSignals() {
		free[s.Name] = append(free[s.Name], s)
	}
	for i := range t.superstep.tasks {
		task := &t.superstep.tasks[i]
		if wait := task.node.Wait; wait.Signal && task.phase == open && task.signal == nil && len(free[wait.Name]) > 0 {
			task.signal, free[wait.Name] = free[wait.Name][0], free[wait.Name][1:]
		}
	}
}

func (t *Thread) freeSignals() []*signal {
	taken := map[*signal]bool{}
	for i := range t.superstep.tasks {
		taken[t.superstep.tasks[i].signal] = true
	}
	return slices.DeleteFunc(slices.Clone(t.ledger.Signals), func(s *signal) bool { return taken[s] })
}

// consumeSignals forgets the signals of a finished superstep. One that is dropped
// by an update or a rewind leaves its signals for the next.
func (t *Thread) consumeSignals() {
	if len(t.ledger.Signals) > 0 {
		t.ledger.Signals = t.freeSignals()
	}
}

// dropSignal forgets the signal that a task failed on, so that its next attempt
// waits for a better one.
func (t *Thread) dropSignal(task *task) {
	if task.signal != nil {
		t.ledger.Signals = slices.DeleteFunc(slices.Clone(t.ledger.Signals), func(s *signal) bool { return s == task.signal })
		task.signal = nil
	}
}
