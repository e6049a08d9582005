package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// Forwarded returns the signals that are for the running subgraph with this thread
// ID, and the ticket of its task.
func (t *Thread) Forwarded(child string) (ticket string, signals []*Signal) {
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if len(task.forwarded) == 0 || !task.awaits() {
			continue
		}
		if t.superstep.child(at).Thread(t.record.Thread) == child {
			return t.superstep.ticket(at), task.forwarded
		}
	}
	return "", nil
}

// dueHandback is nil unless a finished subgraph holds a signal that it did not use. Freeing
// that takes a record, since a replay must give it to the same task as the live run.
func (t *Thread) dueHandback() *events.Handback {
	if len(t.control.Signals) == 0 {
		return nil
	}
	var handback events.Handback
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if task.node.Subgraph == nil || task.handedBack || !task.finished() {
			continue
		}
		handback.Tasks = append(handback.Tasks, at)
		for _, s := range task.forwarded {
			if !slices.Contains(task.results[0].write.Signals, s.ID) {
				handback.Signals = append(handback.Signals, s.ID)
			}
		}
	}
	if len(handback.Signals) == 0 {
		return nil
	}
	return &handback
}

func (t *Thread) applyHandback(r *events.Record) error {
	if r.Handback == nil {
		return errors.New("it hands nothing back")
	}
	unused := func(s *Signal) bool { return slices.Contains(r.Handback.Signals, s.ID) }
	for _, at := range r.Handback.Tasks {
		task, err := t.openTask(at)
		if err != nil {
			return err
		}
		if task.node.Subgraph == nil {
			return fmt.Errorf("it names task %d, which is not a subgraph", at)
		}
		task.handedBack = true
		task.forwarded = slices.DeleteFunc(slices.Clone(task.forwarded), unused)
	}
	return nil
}
