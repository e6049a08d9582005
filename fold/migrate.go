package fold

import (
	"cmp"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Migration moves a thread to another definition.
type Migration struct {
	Graph *graph.Graph
	// Convert turns the state into the new values. If nil, the values stay.
	Convert func(events.State) (map[string]any, error)
	Renames map[string]string // of the nodes that are scheduled or waiting
}

// Migrate commits the thread's state and tasks under another definition. A superstep
// that has begun stays open, with its tasks' IDs, results, answers, deadlines and subgraphs.
func (t *Thread) Migrate(stamp Stamp, m Migration) (*Proposal, error) {
	h, before := t.Header(), t.state()
	if before == nil {
		return nil, refusal.Refused(
			"the thread %q has no checkpoint to migrate; run the new definition on it with an input", h.Thread)
	}
	if err := CheckGraph(h.Thread, h.Graph, m.Graph.Name); err != nil {
		return nil, err
	}
	for _, old := range slices.Sorted(maps.Keys(m.Renames)) {
		if nodes := before.graph.Nodes; nodes[old] == nil {
			return nil, refusal.WrongCall("the thread's definition has no node %q to rename%s",
				old, phrase.Suggest(old, slices.Sorted(maps.Keys(nodes))))
		}
	}
	values := events.Values(before)
	if m.Convert != nil {
		var err error
		values, err = m.Convert(before)
		if err != nil {
			return nil, refusal.WrongCall("the migration failed: %w", err)
		}
	}
	now, err := newState(m.Graph, values)
	if err != nil {
		return nil, refusal.Refused("the state of the thread %q does not fit this definition: %v; "+
			"give a script that turns state into the new values", h.Thread, err)
	}
	if failure := now.checkSize(); failure != nil {
		return nil, refusal.WrongCall("%w", failure)
	}
	next, err := m.move(before.layout, now.layout, t.forwardPlan())
	if err != nil {
		return nil, err
	}
	r := t.draft(stamp, events.TypeBarrier)
	r.Source = events.SourceMigrate
	if len(m.Renames) > 0 && before.graph.HasUndo() {
		r.Renames = m.Renames
	}
	if t.Undoing() {
		return t.migrateUndo(r, now)
	}
	if !t.superstep.started || len(next.next) == 0 || t.control.Unstarted != nil {
		return t.replace(r, now, next)
	}
	next.next = m.renameInPlace(t.plan().next)
	if t.stillFailsToFold(now, next) {
		r.Warnings = t.superstep.runAgain(t.plan())
		return t.replace(r, now, next)
	}
	if err := t.planKeeping(r, now, next); err != nil {
		return nil, err
	}
	return t.replace(r, now, next)
}

// move carries a plan over to the new definition.
func (m Migration) move(from, to *layout, old plan) (moved plan, err error) {
	rename := func(node string) string {
		if renamed, ok := m.Renames[node]; ok {
			node = renamed
		}
		if to.graph.Nodes[node] == nil && node != graph.Start && err == nil {
			suggestion := phrase.Suggest(node, slices.Sorted(maps.Keys(to.graph.Nodes)))
			err = refusal.WithFix(refusal.RenameNode,
				refusal.Refused("the thread waits to run the node %q, which this definition lacks%s", node, suggestion))
		}
		return node
	}
	renameAll := func(nodes []string) (renamed []string) {
		for _, node := range nodes {
			renamed = append(renamed, rename(node))
		}
		slices.Sort(renamed)
		return slices.Compact(renamed)
	}
	firstSend := slices.IndexFunc(old.next, events.Target.IsSend)
	if firstSend < 0 {
		firstSend = len(old.next)
	}
	for _, node := range renameAll(old.nodes()[:firstSend]) {
		moved.next = append(moved.next, events.Target{Node: node})
	}
	for _, send := range old.next[firstSend:] {
		send.Node, send.Call = rename(send.Node), renamedCall(send.Call, rename)
		moved.next = append(moved.next, send)
	}
	moved.deferred = renameAll(old.deferred)
	if node := to.unasked(moved); node != "" {
		return plan{}, refusal.Refused("the thread waits to run the node %q, which in this definition is a tool that "+
			"asks first, and no model has called it; let the thread pass that node before you migrate", node)
	}
	for _, j := range from.joins {
		if old.joins[j.key] == nil || len(old.next) == 0 {
			continue
		}
		sources, target := renameAll(j.sources), rename(j.target)
		at := slices.IndexFunc(to.joins, func(other join) bool {
			return other.target == target && slices.Equal(other.sources, sources)
		})
		if at < 0 {
			return plan{}, refusal.WithFix(refusal.RenameJoin, refusal.Refused(
				"the thread is part way through the join of %s into %q, which this definition lacks",
				listOf(j.sources), j.target))
		}
		if moved.joins == nil {
			moved.joins = map[string][]string{}
		}
		moved.joins[to.joins[at].key] = renameAll(old.joins[j.key])
	}
	return moved, err
}

// renameInPlace leaves each task at its position, which is part of its ID.
func (m Migration) renameInPlace(tasks events.Targets) events.Targets {
	renamed := slices.Clone(tasks)
	rename := func(node string) string { return cmp.Or(m.Renames[node], node) }
	for at, task := range tasks {
		renamed[at].Node, renamed[at].Call = rename(task.Node), renamedCall(task.Call, rename)
	}
	return renamed
}
