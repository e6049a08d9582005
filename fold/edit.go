package fold

import (
	"fmt"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// BeforeFirst stands for the step before a thread's first, which has the starting values and no task.
const BeforeFirst = -1

// Edit is an update. It has at most one of AsNode, Goto and Keep. Without Keep, the scheduled tasks start anew.
type Edit struct {
	Values map[string]any
	AsNode string         // its edges give the next tasks
	Goto   events.Targets // more tasks; END among them drops the scheduled ones
	Keep   bool           // the open superstep stays, with its results and its questions
}

// Update is [Thread.Edit] with only values and a node.
func (t *Thread) Update(stamp Stamp, values map[string]any, asNode string, g *graph.Graph) (*Proposal, error) {
	return t.Edit(stamp, Edit{Values: values, AsNode: asNode}, g)
}

// Edit folds values into a new checkpoint. g is the definition for a thread that
// has no checkpoint yet, and may otherwise be nil.
func (t *Thread) Edit(stamp Stamp, edit Edit, g *graph.Graph) (*Proposal, error) {
	values, asNode := edit.Values, edit.AsNode
	if err := checkArgument("update", values); err != nil {
		return nil, err
	}
	r := t.draft(stamp, events.TypeBarrier)
	before := t.state()
	if before == nil {
		if g == nil {
			return nil, refusal.Refused("the thread %q has no checkpoint to update; run a graph on it first", r.Thread)
		}
		var err error
		before, err = newState(g, nil)
		if err != nil {
			return nil, err
		}
		r.Version = g.Version
	}
	if asNode == "__start__" {
		asNode = graph.Start
	}
	if nodes := before.graph.Nodes; asNode != "" && asNode != graph.Start && nodes[asNode] == nil {
		return nil, refusal.WrongCall("the graph %q has no node %q%s",
			before.graph.Name, asNode, phrase.Suggest(asNode, slices.Sorted(maps.Keys(nodes))))
	}
	r.Source, r.Values, r.AsNode, r.Goto = events.SourceUpdate, values, asNode, edit.Goto
	update := before.contribute(asNode, r.ID, values)
	changed, next, failure := before.update(t.forwardPlan(), update)
	if failure == nil && edit.Goto != nil {
		next, failure = before.goTo(next, edit.Goto)
	}
	if failure != nil {
		return nil, refusal.WrongCall("%w", failure)
	}
	if edit.Goto != nil && !slices.ContainsFunc(edit.Goto, isEnd) && t.hasResults() {
		return nil, refusal.Refused("some of the scheduled tasks have finished, and a goto would run them again; " +
			"resume the thread first, or name END as well, which drops them")
	}
	if edit.Keep {
		r.Kept = &events.KeptSuperstep{Epoch: t.superstep.epoch}
	} else {
		r.Warnings = t.superstep.runAgain(next)
	}
	if node := before.graph.Nodes[asNode]; node != nil && len(node.Goto) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"an update as %q follows its edges and not its goto (%s); to let it choose, rewind and resume",
			asNode, listOf(node.Goto)))
	}
	return t.proposeBarrier(r, changed, []*Contribution{update}, next)
}

func (s *state) update(before plan, update *Contribution) (*change, plan, *events.Error) {
	anonymous := Contribution{Updates: update.Updates} // so that a fault blames the update, not the node
	if failure := s.checkContribution(&anonymous); failure != nil {
		return nil, plan{}, failure
	}
	if update.Node == "" {
		changed, failure := s.foldWithin([]*Contribution{update})
		return changed, before, failure
	}
	if failure := s.route(update); failure != nil {
		return nil, plan{}, failure
	}
	return s.step(before, []*Contribution{update})
}

// hasResults reports whether a task that the run would go on with has finished.
func (t *Thread) hasResults() bool {
	finished := func(task task) bool { return task.finished() }
	return len(t.forwardPlan().next) > 0 && slices.ContainsFunc(t.superstep.tasks, finished)
}

func isEnd(target events.Target) bool { return target.Node == graph.End || target.Node == "__end__" }

// goTo adds a caller's targets to a plan, as LangGraph does, or with END among them starts a new one.
// They may be any nodes but undos and tools, whose input is not for a caller to choose.
func (s *state) goTo(before plan, targets events.Targets) (plan, *events.Error) {
	nodes := maps.Clone(s.graph.Nodes)
	for _, node := range s.graph.Nodes {
		delete(nodes, node.Undo)
		if node.Tool != nil {
			delete(nodes, node.Name)
		}
	}
	added := &Contribution{Node: "the command"}
	if failure := added.lead(s.graph, targets, slices.Sorted(maps.Keys(nodes)), "goto"); failure != nil {
		return plan{}, failure
	}
	if slices.ContainsFunc(targets, isEnd) {
		before = plan{}
	}
	// A contribution without a node follows no edge.
	return s.schedule(before, []*Contribution{{targets: slices.Concat(before.next, added.targets)}})
}

// runAgain warns of the work in s that is done again, if a new superstep schedules next.
func (s *superstep) runAgain(next plan) (warnings []string) {
	scheduled := func(did func(*task) bool) (nodes []string) {
		for i := range s.tasks {
			if t := &s.tasks[i]; did(t) && !slices.Contains(nodes, t.node.Name) {
				nodes = append(nodes, t.node.Name)
			}
		}
		return slices.DeleteFunc(nodes, func(node string) bool {
			return !slices.ContainsFunc(next.next, func(target events.Target) bool { return target.Node == node })
		})
	}
	if nodes := scheduled((*task).finished); len(nodes) > 0 {
		warnings = append(warnings, "these had finished, and will run again on resume: "+listOf(nodes))
	}
	if nodes := scheduled(s.mayHaveActed); len(nodes) > 0 {
		warnings = append(warnings,
			"these have no result but may have had their effect, and will run again on resume: "+listOf(nodes))
	}
	midSubgraph := func(t *task) bool { return s.started && t.node.Subgraph != nil && !t.finished() }
	if nodes := scheduled(midSubgraph); len(nodes) > 0 {
		warnings = append(warnings,
			"these subgraphs will start anew on resume, so the tasks that they had finished run again: "+listOf(nodes))
	}
	return warnings
}

// mayHaveActed reports whether a task that can act outside was under way, was abandoned or has timed out.
func (s *superstep) mayHaveActed(t *task) bool {
	work := t.node.Kind.Work()
	if work == graph.Computes || work == graph.Waits || t.node.Subgraph != nil {
		return false
	}
	if !s.started || t.held || t.heldByLimit() && t.failure == nil || t.finished() {
		return false
	}
	timedOut := t.failure != nil && t.failure.Code == events.Timeout
	return t.awaits() || t.phase == abandoned || timedOut
}

// Rewind appends a copy of past's checkpoint. past is this thread, folded up to
// the barrier after that checkpoint, so that it knows which tasks had finished.
func (t *Thread) Rewind(stamp Stamp, past *Thread) (*Proposal, error) {
	r := t.draft(stamp, events.TypeBarrier)
	r.Source, r.From = events.SourceRewind, &events.Place{Step: past.checkpoint.Record.Step}
	if run := past.checkpoint.run; run.ID != t.control.Current.ID {
		r.Run = &run
	}
	next := resumedFrom(past.checkpoint.Record)
	r.Warnings = past.superstep.runAgain(next)
	return t.replace(r, past.state(), next)
}

// RewindToStart appends a checkpoint with the starting values and no task.
func (t *Thread) RewindToStart(stamp Stamp) (*Proposal, error) {
	r := t.draft(stamp, events.TypeBarrier)
	r.Source, r.From = events.SourceRewind, &events.Place{Step: BeforeFirst}
	return t.replaceWithStart(r)
}

func (t *Thread) replaceWithStart(r *events.Record) (*Proposal, error) {
	start, err := newState(t.state().graph, nil)
	if err != nil {
		return nil, err
	}
	return t.replace(r, start, plan{})
}

// replace commits a whole state, as the patches that lead to it.
func (t *Thread) replace(r *events.Record, now *state, next plan) (*Proposal, error) {
	values := map[string]any{}
	if before := t.state(); before != nil {
		values = events.Values(before)
	}
	r.Version = now.graph.Version
	changed := &change{state: now, digest: now.digest(), patches: diffObjects(values, events.Values(now))}
	return t.proposeBarrier(r, changed, nil, next)
}

// Fork returns the record that ends a copy of this thread's history, up to and
// including its checkpoint's barrier. The stamp names the new thread.
func (t *Thread) Fork(stamp Stamp) (*Proposal, error) {
	copied := *t
	copied.record, copied.head = t.checkpoint.Record, t.checkpoint.Digest
	r := copied.draft(stamp, events.TypeFork)
	r.From = &events.Place{Thread: t.record.Thread, Step: r.Step}
	r.Thread, r.Owner, r.Status = stamp.Thread, stamp.Owner, events.Done
	r.Undoing, r.SourceKeys = false, stamp.SourceKeys // a fork owes nothing
	next := resumedFrom(t.checkpoint.Record)
	if len(next.next) > 0 {
		r.Status = events.Interrupted
		if stamp.Owner != "" { // a subgraph is copied only once its owner has gone on without it
			r.Status = events.Cancelled
		}
	}
	r.Warnings = t.superstep.runAgain(next)
	return copied.propose(r, nil, nil)
}
