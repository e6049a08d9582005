package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// OnlyWaits reports whether no task can be running in a runner's own process: each
// unfinished one waits for a worker, a timer, a signal, an answer or a subgraph.
func (t *Thread) OnlyWaits(now events.Time) bool {
	waits := false
	for at := range t.superstep.tasks {
		if !t.superstep.tasks[at].awaits() {
			continue
		}
		if t.waitOf(at, events.Running, now).Kind == "" {
			return false
		}
		waits = true
	}
	return waits
}

// stillFailsToFold reports whether the run has failed at its barrier, and would again with
// the state now. Only new results can mend that, so these are not kept.
func (t *Thread) stillFailsToFold(now *state, next plan) bool {
	if t.control.Failure == nil {
		return false
	}
	var contributions []*Contribution
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if task.finished() {
			contributions = append(contributions, t.keptResult(at, now, next))
		} else if !task.over() {
			return false
		}
	}
	if now.needsGoCode(contributions) {
		return false // this process cannot tell
	}
	if slices.ContainsFunc(contributions, func(c *Contribution) bool { return now.accept(c) != nil }) {
		return true
	}
	_, _, failure := now.step(next, contributions)
	return failure != nil
}

// keptResult is a finished task's contribution to the state now.
func (t *Thread) keptResult(at int, now *state, next plan) *Contribution {
	task := &t.superstep.tasks[at]
	r := task.results[0]
	c := now.contribute(next.next[at].Node, t.superstep.taskID(at), task.updates(r.write, r.fetched)...)
	c.Write, c.Undoes, c.Call = r.write, task.undoes, next.next[at].Call
	return c
}

// planKeeping makes the migration r keep the open superstep, or names the task that it cannot keep.
func (t *Thread) planKeeping(r *events.Record, now *state, next plan) error {
	s := t.superstep
	r.Kept = &events.KeptSuperstep{Epoch: s.epoch}
	r.Runner = "" // the last one may lack the new definition's code, so the run is claimed anew
	if err := t.keepsDecidedRaces(now, next); err != nil {
		return err
	}
	changed := changedFields(t.state(), now)
	var reasked, subgraphs []string
	for at := range s.tasks {
		task := &s.tasks[at]
		node := task.runningAs(now.graph.Nodes[next.next[at].Node])
		read := task.reads(node, changed)
		if obstacle := t.obstacle(at, now, next, read); obstacle != "" {
			return refusal.Refused("the migration cannot keep the task of %q: %s; "+
				"or rewind the thread to step %d first, which starts all its tasks anew",
				task.node.Name, obstacle, t.record.Step)
		}
		if task.finished() || task.over() {
			continue
		}
		if len(read) > 0 {
			r.Kept.Changed = append(r.Kept.Changed, at)
		}
		changesQuestion := len(read) > 0 || !task.node.Approval.SameAs(node.Approval)
		if changesQuestion && len(task.asks) > 0 && !slices.Contains(reasked, node.Name) {
			reasked = append(reasked, node.Name)
		}
		if node.Subgraph != nil && node.Subgraph.Version != task.node.Subgraph.Version && task.phase != failed &&
			!slices.Contains(subgraphs, node.Name) {
			subgraphs = append(subgraphs, node.Name)
		}
	}
	if len(reasked) > 0 {
		r.Warnings = append(r.Warnings,
			"the migration changes values that these have asked about, so they will ask again: "+listOf(reasked))
	}
	if len(subgraphs) > 0 {
		r.Warnings = append(r.Warnings,
			"these subgraphs go on under the definition that they started with: "+listOf(subgraphs))
	}
	return nil
}

// changedFields lists the fields that hold a value in both states, and not the same one.
func changedFields(before, now *state) (changed []string) {
	for _, name := range now.Names() {
		value, _ := now.Get(name)
		if old, present := before.Get(name); present && !events.Equal(old, value) {
			changed = append(changed, name)
		}
	}
	return changed
}

// reads returns those of the fields that the task is given each time it runs as this node.
func (t *task) reads(node *graph.Node, fields []string) []string {
	if t.input.Present || node.Subgraph != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(fields), func(name string) bool {
		return node.Reads != nil && !slices.Contains(node.Reads, name)
	})
}

// obstacle says why a task cannot go on under the new definition, and what would help. changed
// are the fields that it reads, and that the migration changes.
func (t *Thread) obstacle(at int, now *state, next plan, changed []string) string {
	task := &t.superstep.tasks[at]
	old, node := task.node, task.runningAs(now.graph.Nodes[next.next[at].Node])
	switch {
	case (old.Subgraph != nil || node.Subgraph != nil) && (old.Name != node.Name || !sameWait(old, node)):
		return "a subgraph's thread is named after its node; keep the node and the subgraph's name"
	case task.needsOnError() && node.OnError == nil:
		return "on_error has taken over its failure; keep its on_error"
	case task.finished():
		if failure := now.checkContribution(t.keptResult(at, now, next)); failure != nil {
			return "it has finished, and " + failure.Message + "; keep what it writes"
		}
	case !task.over() && len(task.answers) > 0 && len(changed) > 0:
		return "it holds an answer that was given for the old values of " + listOf(changed) +
			"; leave those as they are"
	case task.signal != nil && !sameWait(old, node):
		return fmt.Sprintf("it has taken the signal %q; let the node wait for that", task.signal.Name)
	case t.record.Status == events.Running && task.awaits() && isQueue(old) && !sameWait(old, node):
		return fmt.Sprintf("it is in the queue %q; cancel the run first", old.Wait.Name)
	}
	return ""
}

func (t *task) needsOnError() bool { return t.phase == handled && !t.isCalled() }

func sameWait(a, b *graph.Node) bool { return a.Wait.Kind == b.Wait.Kind && a.Wait.Name == b.Wait.Name }

// keepSuperstep applies a migration or an update that leaves the open superstep open.
func (t *Thread) keepSuperstep(r *events.Record, made *Checkpoint) error {
	s := t.superstep
	mayKeep := r.Source == events.SourceMigrate || r.Source == events.SourceUpdate && r.AsNode == "" && r.Goto == nil
	if !mayKeep || r.Kept.Epoch != s.epoch || len(r.Next) != len(s.tasks) {
		return errors.New("it keeps a superstep that is not the open one")
	}
	if t.Header().Status != events.Running { // a run that goes on is still its caller's
		t.begin(r)
	}
	for at := range s.tasks {
		node := s.tasks[at].runningAs(made.state.graph.Nodes[r.Next[at].Node])
		if node == nil || s.tasks[at].needsOnError() && node.OnError == nil {
			return fmt.Errorf("it keeps a task of %q, which its definition cannot run", r.Next[at].Node)
		}
		for _, kept := range s.tasks[at].results {
			t.rerunApproval(at, kept) // by the definition and the state that it was made under
		}
		t.noteIfBegun(at) // under the key that it had
		s.tasks[at].moveTo(node, r)
		s.tasks[at].called.by = r.Next[at].Call
	}
	for _, at := range r.Kept.Changed {
		if at < 0 || at >= len(s.tasks) {
			return fmt.Errorf("it names task %d, which is not scheduled", at)
		}
		task := &s.tasks[at]
		task.outdated = task.phase == open && task.queued
		if len(task.asks) > 0 {
			t.noteDropped(r.Actor)
			task.asks = nil
			task.reopen(r)
		}
	}
	s.sent = events.Size{}
	made.Record, made.Call, made.run = r, t.Call(), t.control.Current
	t.checkpoint = made
	t.prepareUndo()
	return nil
}

// moveTo makes the task one of another definition's node, which checks its results anew.
func (t *task) moveTo(node *graph.Node, r *events.Record) {
	if t.node.Limit == nil && node.Limit != nil { // it may have started
		t.admitted = t.dispatch
	}
	if !sameWait(t.node, node) {
		t.since, t.held = r.Time, false
	}
	if !t.node.Approval.SameAs(node.Approval) {
		t.askAnew(node, r)
	}
	t.node, t.queued, t.movedAt = node, t.queued || isQueue(node), r.Time
	results := make([]*result, len(t.results))
	for i, old := range t.results {
		results[i] = &result{
			digest: old.digest, write: old.write, time: old.time, rerun: old.rerun, forgery: old.forgery,
		}
	}
	t.results = results
	if node.Subgraph == nil && len(t.asks) > 0 {
		t.asks = slices.Clone(t.asks)
		t.asks[0].Node = node.Name
	}
}
