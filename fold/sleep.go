package fold

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// timeSleeps runs the until scripts of the checkpoint that r has made. One that fails
// leaves its task due at once, which runs the script again and fails with its error.
func (t *Thread) timeSleeps(r *events.Record) {
	s, begun := t.superstep, map[*graph.Node]int{}
	for at := range s.tasks {
		task := &s.tasks[at]
		task.until, task.sleepsLater = 0, false
		if node := task.node; node.Concurrency > 0 && node.Wait.Sleeps() {
			begun[node]++
			task.sleepsLater = begun[node] > node.Concurrency
		}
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
