package fold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// namedTasks is how many tasks of one node a warning lists by ID.
const namedTasks = 16

// Cancel stops the run, keeps its finished tasks and undoes nothing. It returns nil if there is no
// run to stop, or if that is being undone. Its warnings name the tasks whose outcome is unknown, with
// those of any of the thread's subgraphs that the caller has read.
func (t *Thread) Cancel(stamp Stamp, subgraphs ...*Thread) (*Proposal, error) {
	return t.cancel(stamp, nil, subgraphs)
}

func (t *Thread) cancel(stamp Stamp, rollback *events.Place, subgraphs []*Thread) (*Proposal, error) {
	status := t.Header().Status
	if status != events.Running && status != events.Interrupted && status != events.Failed {
		return nil, nil
	}
	if t.Undone() || t.Undoing() && t.record.Owner == "" { // a subgraph's undo rests until its owner goes on
		return nil, nil
	}
	return t.stop(stamp, rollback, subgraphs)
}

func (t *Thread) stop(stamp Stamp, rollback *events.Place, subgraphs []*Thread) (*Proposal, error) {
	r := t.draftCancel(stamp, subgraphs)
	r.Rollback = rollback
	r.Undoing = t.Undoing() && r.Owner != "" && !t.control.Undo.StopOnly
	if r.Owner == "" && t.Owes() {
		r.Warnings = append(r.Warnings,
			"these are not undone, and a later cancel undoes them: "+nameDebts(t.allDebts(r.Time)))
	}
	if r.Undoing && t.Owes() {
		r.Warnings = append(r.Warnings,
			"its owner has stopped its undo, and these are not undone yet: "+nameDebts(t.allDebts(r.Time)))
	}
	return t.propose(r, nil, nil)
}

func (t *Thread) draftCancel(stamp Stamp, subgraphs []*Thread) *events.Record {
	r := t.draft(stamp, events.TypeCancel)
	r.Status = events.Cancelled
	r.Warnings = t.unknownOutcomes(r.Time)
	for _, subgraph := range subgraphs {
		for _, warning := range subgraph.unknownOutcomes(r.Time) {
			warning = fmt.Sprintf("in the subgraph thread %q, %s", subgraph.Header().Thread, warning)
			r.Warnings = append(r.Warnings, warning)
		}
	}
	if waiting := t.waitingSignals(); len(waiting) > 0 && r.Owner == "" {
		r.Warnings = append(r.Warnings,
			"no node has taken these signals yet, and they are kept for a resume: "+listOf(waiting))
	}
	return r
}

// IsRun reports whether id is that of the thread's latest run, or of the resume that drives it.
func (t *Thread) IsRun(id string) bool { return id == t.control.CallID || id == t.runID() }

// unknownOutcomes has one warning for each node whose tasks may have had an effect that the log does not show.
func (t *Thread) unknownOutcomes(now events.Time) (warnings []string) {
	if t.control.Unstarted != nil {
		return nil
	}
	s := t.superstep
	var nodes []string
	positions := map[string][]int{}
	for at := range s.tasks {
		if !t.outcomeUnknown(at, now) {
			continue
		}
		node := s.tasks[at].node.Name
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
		positions[node] = append(positions[node], at)
	}
	for _, node := range nodes {
		format := "the outcome of %q is unknown (%s): it has no result, and may still have had its effect"
		if s.tasks[positions[node][0]].node.Subgraph != nil {
			format = "the subgraph of %q was under way (%s): its own history names the tasks whose outcome is unknown"
		}
		warnings = append(warnings, fmt.Sprintf(format, node, s.nameTasks(positions[node])))
	}
	return warnings
}

// outcomeUnknown reports whether a task is under way, or its last attempt has timed out.
func (t *Thread) outcomeUnknown(at int, now events.Time) bool {
	task := &t.superstep.tasks[at]
	switch wait := task.node.Wait; {
	case wait.Signal || wait.Sleeps() || task.over() || task.finished():
		return false
	case task.failure != nil && task.failure.Code == events.Timeout:
		return true
	case t.Halted():
		return task.inFlight()
	case t.record.Status != events.Running || !task.awaits() || task.held || task.heldByLimit():
		return false
	}
	startAt := t.superstep.currentAgenda().startAt[at]
	return startAt != 0 && (task.retryAt == 0 || startAt <= now)
}

func (s *superstep) nameTasks(positions []int) string {
	if len(positions) == 1 {
		return "task " + s.taskID(positions[0])
	}
	var ids []string
	for _, at := range positions[:min(len(positions), namedTasks)] {
		ids = append(ids, s.taskID(at))
	}
	if more := len(positions) - len(ids); more > 0 {
		return fmt.Sprintf("tasks %s and %d more", strings.Join(ids, ", "), more)
	}
	return "tasks " + strings.Join(ids, ", ")
}
