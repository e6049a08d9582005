package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// undos gives some nodes an undo, and lets some abort, in the worlds that have those.
func (s *sketch) undos(nodes object) {
	if !s.program.undoes {
		return
	}
	undo := s.name + "undo"
	s.program.addHabit(undo)
	s.program.habits[undo].failures = pick(s.dice, 0, 0, 0.2)
	nodes[undo] = pick(s.dice, object{"func": undo}, object{"queue": "work"})
	for _, name := range s.names {
		node := s.nodes[name]
		if s.program.habits[name] != nil && s.chance(0.7) {
			node["undo"] = undo
		}
		if node["sleep"] == nil && s.chance(0.2) {
			node["on_error"] = graph.Abort
		}
	}
	if s.chance(0.3) {
		s.edges = append(s.edges, object{"from": pick(s.dice, s.names...), "to": graph.Abort})
	}
}

// planWhatIf forks the first thread after a time and cancels the fork, which random calls seldom do.
// It returns the time of the cancel.
func (cs *callers) planWhatIf(after time.Duration) time.Duration {
	const to = "what-if"
	cs.w.after(after, func() {
		request := ops.ForkRequest{Thread: cs.threads[0], Step: cs.anyStep(cs.threads[0]), To: to}
		cs.begin("fork", to, ops.Detach).send = func(ctx context.Context, p *process, by ops.Caller) (*ops.Outcome, error) {
			request := request
			request.Caller = by
			return p.engine.Fork(ctx, request)
		}
	})
	cancelAt := after + 2*time.Second
	cs.w.after(cancelAt, func() { cs.cancel(to) })
	return cancelAt
}

// ledger is the model of what one run has done and undone. No node has a key script, so a task's key is its ID.
type ledger struct {
	tasks    []*entry // in fold order
	undoneTo int      // the place of the last task whose undo was scheduled, or len(tasks) before the first
	undoing  *entry
}

// entry is a task of the run that is not itself an undo.
type entry struct {
	fold.Subgraph // its node and ID
	hasUndo       bool
	acted, undone bool
}

func (l *ledger) find(task string) int {
	return slices.IndexFunc(l.tasks, func(e *entry) bool { return e.Task == task })
}

// noteActs follows a task that a process or a worker really begins.
func (m *monitor) noteActs(task *events.Task) {
	t := m.thread(events.KeyOf(task.Thread))
	t.checkApproved(task)
	if at := t.ledger.find(task.ID); at >= 0 {
		t.ledger.tasks[at].acted = true
	}
	if e := t.ledger.undoing; e != nil && task.ID == t.epoch+"-0" && task.Key != "undo-"+e.Task {
		t.violate(checkUndo, "the undo of %s has the key %q", e.Task, task.Key)
	}
}

// modelUndo follows a record that the replay has applied.
func (t *thread) modelUndo(r, previous *events.Record, copied bool) {
	l := &t.ledger
	if r.Type == events.TypeFork || r.Source == events.SourceInput || r.Type == events.TypeCancel && r.Undo != nil {
		*l = ledger{} // nothing earlier is owed any more
	}
	if !r.OpensSuperstep() || copied && r.Type != events.TypeFork {
		return
	}
	if r.Source == events.SourceLoop && l.undoing != nil {
		l.undoing.undone = true
	}
	l.undoing = nil
	switch {
	case r.Undoing:
		t.checkNextUndo(r)
	case r.Type == events.TypeBarrier && (r.Undo != nil || previous != nil && previous.Undoing):
		t.m.w.count("finished undo")
		t.cancelledAt = t.m.w.now()
		t.checkNothingLeft(t, r.Thread)
		*l = ledger{}
	default:
		for _, task := range t.replay.Tasks() {
			id := fold.Subgraph{Node: task.Node.Name, Task: task.ID}
			l.tasks = append(l.tasks, &entry{Subgraph: id, hasUndo: cmp.Or(task.Node.Guards, task.Node).Undo != ""})
		}
		l.undoneTo = len(l.tasks)
	}
}

func (t *thread) checkNextUndo(r *events.Record) {
	l := &t.ledger
	if r.Undoes.Key == "" {
		t.m.w.count("undone subgraph")
		return
	}
	at := l.find(r.Undoes.Key)
	switch {
	case at < 0:
		t.violate(checkUndo, "it undoes %s, which is no task of this run on this thread", r.Undoes.Key)
	case l.tasks[at].undone:
		t.violate(checkUndo, "it undoes %s a second time", r.Undoes.Key)
	case at > l.undoneTo:
		t.violate(checkUndo, "it undoes %s after an earlier task", r.Undoes.Key)
	default:
		t.m.w.count("undone task")
		l.undoing, l.undoneTo = l.tasks[at], at
	}
}

// checkNothingLeft requires that each task that has acted in a thread, or in its subgraphs, is undone.
func (t *thread) checkNothingLeft(of *thread, id string) {
	for _, e := range of.ledger.tasks {
		if e.hasUndo && e.acted && !e.undone {
			t.violate(checkUndo, "its undo has ended, and %s of %q is left", e.Task, id)
		}
		if child := t.m.byKey[events.KeyOf(e.Thread(id))]; child != nil {
			t.checkNothingLeft(child, e.Thread(id))
		}
	}
}
