package sim

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// useSignals forgets the signals whose tokens are in log, and reports whether there were any.
func (t *thread) useSignals(log []any) bool {
	before := len(t.signals)
	t.signals = slices.DeleteFunc(t.signals, func(s *events.Record) bool {
		return slices.Contains(log, tokens(s.Signal.Value.(object)["log"])[0])
	})
	return len(t.signals) < before
}

// checkSignals requires that a signal is reported just when no run is left that had been accepted before it.
func (t *thread) checkSignals(r *events.Record) {
	if r.Owner != "" { // its owner answers for them
		if r.Status == events.Done {
			t.signals = nil
		}
		return
	}
	for _, unused := range r.Unused {
		t.m.w.count("unused signal")
		at := slices.IndexFunc(t.signals, func(s *events.Record) bool { return s.ID == unused.ID })
		switch {
		case at < 0:
			t.violate(checkSignals, "the signal %s is reported, and was used or reported before", unused.ID)
		case t.awaitedInQueue(t.signals[at]):
			t.violate(checkSignals,
				"the signal %s is given up, and a run that was queued before it has not started", unused.ID)
		default:
			t.signals = slices.Delete(t.signals, at, at+1)
		}
	}
	if r.Status != events.Done {
		return
	}
	t.signals = slices.DeleteFunc(t.signals, func(s *events.Record) bool {
		lost := !t.awaitedInQueue(s)
		if lost && !t.m.signalsUnsure {
			t.violate(checkSignals, "the signal %s is neither used nor reported, and no run is left for it", s.ID)
		}
		return lost
	})
}

func (t *thread) awaitedInQueue(signal *events.Record) bool {
	return slices.ContainsFunc(t.queued, func(run *events.Run) bool { return t.accepted[run.ID] < signal.Index })
}

// missingSignal names a signal that more tasks need than have been sent. If the
// fold loses one, no other is sent, and the run does not end.
func (t *thread) missingSignal() string {
	if t.last.Status != events.Running {
		return ""
	}
	spare := map[string]int{}
	for _, s := range t.signals {
		if s.Index > t.accepted[t.told[t.head].Run] {
			spare[s.Signal.Name]++
		}
	}
	tasks := t.replay.Tasks()
	isSubgraph := func(task fold.TaskStatus) bool { return task.Node.Subgraph != nil }
	if t.m.signalsUnsure || slices.ContainsFunc(tasks, isSubgraph) {
		// The model does not follow which signals are with a subgraph.
		for _, wait := range t.now().Waiting {
			if wait.Kind == "signal" {
				return wait.Name
			}
		}
		return ""
	}
	for _, task := range tasks {
		if wait := task.Node.Wait; wait.Signal && (task.Write != nil || t.replay.Awaits(task.Ticket)) {
			spare[wait.Name]--
			if spare[wait.Name] < 0 {
				return wait.Name
			}
		}
	}
	return ""
}
