package fold

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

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
	for _, failure := range r.Failures {
		if failure.Write == "" { // it has timed out
			positions = append(positions, failure.Task)
		}
	}
	return slices.DeleteFunc(positions, func(at int) bool {
		return tasks[at].finished() || !tasks[at].node.Wait.Remote
	})
}

// AwaitedSubgraphs gives the ID of each subgraph's thread that may run, and from
// when. That is zero, unless its task waits to be retried.
func (t *Thread) AwaitedSubgraphs() map[string]events.Time {
	if t.Header().Status != events.Running {
		return nil
	}
	awaited := map[string]events.Time{}
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if task.node.Subgraph != nil && task.awaits() {
			awaited[Subgraph{task.node.Name, t.superstep.taskID(at)}.Thread(t.record.Thread)] = task.retryAt
		}
	}
	return awaited
}
