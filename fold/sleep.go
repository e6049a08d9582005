package fold

import "github.com/foldgraph/foldgraph/events"

// timeSleeps runs the until scripts of the checkpoint that r has made. One that fails
// leaves its task due at once, which runs the script again and fails with its error.
func (t *Thread) timeSleeps(r *events.Record) {
	s := t.superstep
	for at := range s.tasks {
		task := &s.tasks[at]
		task.until = 0
		if task.node.Wait.Until == nil {
			continue
		}
		var state events.State
		if !task.input.Present {
			state = t.state().seenBy(task.node)
		}
		seen := &events.Task{Thread: r.Thread, Step: r.Step + 1, Time: s.time, Context: t.control.Current.Context}
		task.until, _ = task.node.Wait.WakeTime(state, task.input.Value, seen)
	}
}
