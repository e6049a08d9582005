package fold

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// applyAbandoned gives up for good the tasks that a record of any type lists. Their writes are late from
// here on, their timers and questions are gone, and the signals that they held are free again.
func (t *Thread) applyAbandoned(r *events.Record) error {
	for _, at := range r.Abandoned {
		if !t.superstep.has(at) || t.superstep.tasks[at].over() {
			return fmt.Errorf("it abandons task %d, which is not open", at)
		}
		task := &t.superstep.tasks[at]
		t.withdrawQuestions(task, r)
		t.noteIfBegun(at)
		task.voidTicket()
		task.phase, task.signal, task.forwarded = abandoned, nil, nil
	}
	return nil
}

func (t *Thread) withdrawQuestions(task *task, r *events.Record) {
	if len(task.asks) > 0 {
		t.noteDropped(cmp.Or(r.Actor, string(r.Type)))
		task.asks = nil
	}
}

// leftOut lists the tasks that give nothing to the barrier.
func (t *Thread) leftOut() (tasks []TaskStatus) {
	for at := range t.superstep.tasks {
		if t.superstep.tasks[at].leftOut() {
			tasks = append(tasks, t.superstep.statusAt(at))
		}
	}
	return tasks
}

// Abandoned lists the tasks, in queues or in subgraphs, that the thread's next record stops waiting for.
func (t *Thread) Abandoned(r *events.Record) []TaskStatus {
	positions := t.abandoned(r)
	if len(positions) == 0 {
		return nil
	}
	all := t.Tasks()
	tasks := make([]TaskStatus, len(positions))
	for i, at := range positions {
		tasks[i] = all[at]
	}
	return tasks
}

func (t *Thread) abandoned(r *events.Record) (positions []int) {
	tasks := t.superstep.tasks
	if r.Type == events.TypeCancel || dropsTasks(r) {
		for at := range tasks {
			positions = append(positions, at)
		}
	}
	positions = slices.Concat(positions, r.Abandoned, t.stoppedByUnmetRace(r))
	for _, at := range r.Tolerated {
		if len(tasks[at].asks) > 0 { // its subgraph still waits for answers
			positions = append(positions, at)
		}
	}
	for _, failure := range r.Failures {
		if failure.Write == "" { // it has timed out
			positions = append(positions, failure.Task)
		}
	}
	return slices.DeleteFunc(positions, func(at int) bool {
		return tasks[at].finished() || tasks[at].leftOut() || !tasks[at].node.Wait.Remote
	})
}

// mayStopUndos warns of the subgraphs that the run goes on without, and that may be part way through
// an ABORT. Only their own logs show whether they are.
func (t *Thread) mayStopUndos(r *events.Record) (warnings []string) {
	if !r.Abandons || r.Undoing || r.Type == events.TypeCancel {
		return nil
	}
	given := slices.Concat(r.Abandoned, r.Tolerated)
	for _, failure := range r.Failures {
		if failure.Handled {
			given = append(given, failure.Task)
		}
	}
	var children []string
	for _, at := range t.abandoned(r) {
		if t.superstep.tasks[at].node.Subgraph.MayUndoItself() && slices.Contains(given, at) {
			children = append(children, strconv.Quote(t.superstep.child(at).Thread(r.Thread)))
		}
	}
	if len(children) == 0 {
		return nil
	}
	slices.Sort(children)
	children = slices.Compact(children)
	if more := len(children) - namedTasks; more > 0 {
		children = append(children[:namedTasks], fmt.Sprintf("and %d more", more))
	}
	return []string{"a subgraph that is stopped during its ABORT undoes the rest only if this run is undone; " +
		"the warnings of these stopped threads name anything that is left: " + strings.Join(children, ", ")}
}

// HasAbandoned reports whether the open superstep has given up for good a task in a queue or a subgraph.
func (t *Thread) HasAbandoned() bool {
	for at := range t.superstep.tasks {
		if task := &t.superstep.tasks[at]; task.phase == abandoned && task.node.Wait.Remote {
			return true
		}
	}
	return false
}

// AwaitedSubgraphs gives the ID of each subgraph's thread that may run, and from
// when. That is zero, unless its task waits to be retried.
func (t *Thread) AwaitedSubgraphs() map[string]events.Time {
	if t.Header().Status != events.Running || t.Halted() {
		return nil
	}
	awaited := map[string]events.Time{}
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if task.node.Subgraph != nil && task.awaits() {
			awaited[t.superstep.child(at).Thread(t.record.Thread)] = task.retryAt
		}
	}
	return awaited
}
