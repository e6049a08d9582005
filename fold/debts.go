package fold

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Whether a task was let start, and what it wrote, can depend on writes that no record names. So the
// records say it: Begun when a runner stops tending its tasks, and Owes when their superstep ends.

// namedDebts is how many debts a warning lists.
const namedDebts = 16

// Debt is a task that is undone if its run is.
type Debt struct {
	Node string `json:"node"`
	Key  string `json:"key,omitzero"`
	// Child is set in place of Key for what a subgraph owes, which undoes itself.
	Child  *Subgraph       `json:"child,omitzero"`
	Update map[string]any  `json:"update,omitzero"` // nil if it wrote nothing
	Input  events.Optional `json:"input,omitzero"`
}

func (d *Debt) String() string {
	if d.Child != nil {
		return fmt.Sprintf("the subgraph %q (task %s)", d.Node, d.Child.Task)
	}
	return fmt.Sprintf("%q (key %q)", d.Node, d.Key)
}

// undoneBy names the node of g whose task undoes d, or is empty if g has none.
func (d *Debt) undoneBy(g *graph.Graph) string {
	switch node := g.Nodes[d.Node]; {
	case node == nil:
		return ""
	case d.Child == nil:
		return node.Undo
	case node.Subgraph.HasUndo():
		return node.Name
	}
	return ""
}

// exposure is what a task may have done so far.
type exposure struct {
	keys      []string    // of its earlier attempts, but for those that were refused
	childOwes bool        // its subgraph does, or may
	begun     bool        // its present attempt may have started
	movedAt   events.Time // when a migration last kept it; keys then has the key that it had before
}

// isRefusal reports whether a failure shows that its request had no effect.
func isRefusal(failure *events.Error) bool {
	const timeout, conflict = 408, 409 // after these the request may still be at work
	return failure != nil && failure.Status/100 == 4 && failure.Status != timeout && failure.Status != conflict
}

func (t *task) wasRefused(failure *events.Error) bool {
	return t.node.Subgraph == nil && isRefusal(failure) // a subgraph only passes on the status of one of its tasks
}

// keyAt is the idempotency key of a task's present attempt.
func (t *Thread) keyAt(at int) string {
	task, message := &t.superstep.tasks[at], t.messageAt(at)
	if task.input.Present {
		return task.node.KeyOf(nil, task.input.Value, &message)
	}
	return task.node.KeyOf(t.state().seenBy(task.node), nil, &message)
}

// exposureWith adds a task's present attempt, which has started. w is its write, if it has one.
func (t *Thread) exposureWith(at int, w *events.Write) exposure {
	task := &t.superstep.tasks[at]
	e := task.exposure
	if task.node.Subgraph != nil && w != nil {
		e.childOwes = w.Owes || e.childOwes && w.Error != nil // an error may be from before the child was reached
	} else if task.node.Subgraph.HasUndo() && !task.call.owesNothing {
		e.childOwes = true
	}
	if task.node.Undo == "" || w != nil && task.wasRefused(w.Error) {
		return e
	}
	key := t.keyAt(at)
	_, isTheSources := slices.BinarySearch(t.control.SourceKeys, key)
	if !isTheSources && !slices.Contains(e.keys, key) {
		e.keys = append(slices.Clip(e.keys), key)
	}
	return e
}

// noteAttempt remembers what an attempt that a record ends may have done. write is its digest, or empty.
func (t *Thread) noteAttempt(at int, write events.Digest) {
	task := &t.superstep.tasks[at]
	if !task.node.MayOwe() || task.undoes != nil {
		return
	}
	var w *events.Write
	if found := t.superstep.named(at, write); found != nil {
		w = found.write
	}
	task.exposure = t.exposureWith(at, w)
}

// noteIfBegun is [Thread.noteAttempt] for an attempt that may never have started.
func (t *Thread) noteIfBegun(at int) {
	if task := &t.superstep.tasks[at]; task.phase == open && task.begun {
		t.noteAttempt(at, "")
	}
}

// mayHaveStarted reports whether a task's present attempt is past all that holds it back, as of now.
func (t *Thread) mayHaveStarted(at int, now events.Time) bool {
	task, h := &t.superstep.tasks[at], t.Header()
	switch {
	case task.phase != open:
		return false
	case task.begun || len(task.results) > 0:
		return true
	case h.Status != events.Running || h.Runner == "" || task.held || task.heldByLimit() || task.retryAt > now:
		return false
	}
	return t.superstep.currentForecast().startAt[at] != 0
}

// owing lists the debts of the open superstep. With updates, they hold what their tasks wrote.
func (t *Thread) owing(now events.Time, withUpdates bool) (debts []events.Debt) {
	if !t.canIncurDebts() {
		return nil
	}
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if !task.node.MayOwe() {
			continue
		}
		e, update := task.exposure, map[string]any(nil)
		switch {
		case task.phase != open:
		case len(task.results) > 0:
			first := task.results[0]
			if first.time > e.movedAt || len(e.keys) == 0 {
				e = t.exposureWith(at, first.write)
			}
			if withUpdates && first.write.Error == nil && !first.write.Pauses() {
				update = mergedUpdate(updatesOf(first.write, first.fetched))
			}
		case task.begun || !t.Halted() && t.mayHaveStarted(at, now):
			e = t.exposureWith(at, nil)
		}
		if e.childOwes {
			debts = append(debts, events.Debt{Task: at})
		}
		for _, key := range e.keys {
			debts = append(debts, events.Debt{Task: at, Key: key, Update: update})
		}
	}
	return debts
}

func (t *Thread) canIncurDebts() bool {
	return t.checkpoint != nil && t.state().graph.HasUndo() && t.control.Undone == nil && !t.checkpoint.Record.Undoing
}

// mergedUpdate is never nil. Only a subgraph gives several updates, and the last write of a field stands for all.
func mergedUpdate(updates []map[string]any) map[string]any {
	if len(updates) == 1 && updates[0] != nil {
		return updates[0]
	}
	merged := map[string]any{}
	for _, update := range updates {
		maps.Copy(merged, update)
	}
	return merged
}

// Owes reports whether the thread's run has anything to undo.
func (t *Thread) Owes() bool {
	if t.control.Unstarted != nil || !t.Exists() {
		return false
	}
	return len(t.control.Owed) > 0 || len(t.owing(t.record.Time, false)) > 0
}

// OpenDebts are those of the open superstep, which no record names yet.
func (t *Thread) OpenDebts(now events.Time) []events.Debt { return t.owing(now, false) }

// SourceKeys are the keys that the task's subgraph never owes, since the source of a fork has used them.
func (t *Task) SourceKeys() []string {
	if !t.Node.Subgraph.UndoesOwnKeys() {
		return nil
	}
	return t.sourceKeys
}

// debtsOf resolves those of the open superstep. ran are the contributions that its barrier folds.
func (t *Thread) debtsOf(owes []events.Debt, ran []*Contribution) []Debt {
	if len(owes) == 0 {
		return nil
	}
	folded := map[int]map[string]any{}
	for _, c := range ran {
		if c.Write != nil {
			folded[c.Position] = mergedUpdate(c.Updates)
		}
		if c.Write != nil && c.Call != nil {
			folded[c.Position] = mergedUpdate(c.own)
		}
	}
	debts := make([]Debt, len(owes))
	for i, owed := range owes {
		task := &t.superstep.tasks[owed.Task]
		if owed.Key == "" {
			debts[i] = Debt{Node: task.node.Name, Child: new(t.superstep.child(owed.Task))}
			continue
		}
		debts[i] = Debt{Node: task.node.Name, Key: owed.Key, Update: owed.Update, Input: task.input}
		if update := folded[owed.Task]; update != nil {
			debts[i].Update = update
		}
	}
	return debts
}

// allDebts are those of past supersteps and of the open one.
func (t *Thread) allDebts(now events.Time) []Debt {
	return onceEach(slices.Concat(t.control.Owed, t.debtsOf(t.owing(now, false), nil)))
}

// owedAfter is what the run owes once the barrier r is applied, oldest first.
func (t *Thread) owedAfter(r *events.Record, ran []*Contribution) []Debt {
	owed := t.control.Owed
	switch {
	case r.Source == events.SourceInput:
		return nil
	case r.Source == events.SourceLoop && t.control.Undo != nil && len(owed) > 0:
		return owed[:len(owed)-1]
	case r.Source != events.SourceLoop:
		owed = slices.Clone(owed)
	}
	// Copies of the thread share the array. If this proposal is dropped, the next overwrites the items.
	owed = append(owed, t.debtsOf(r.Owes, ran)...)
	if r.Source == events.SourceMigrate {
		rename(owed, r.Renames)
	}
	if r.Source == events.SourceUndo || r.Undo != nil {
		return onceEach(owed)
	}
	return owed
}

func rename(debts []Debt, renames map[string]string) {
	for i := range debts {
		if renamed, ok := renames[debts[i].Node]; ok {
			debts[i].Node = renamed
		}
	}
}

// onceEach keeps the last debt of each node and key, with the last update that any of them wrote.
func onceEach(debts []Debt) (once []Debt) {
	places := map[[2]string]int{}
	for _, debt := range slices.Backward(debts) {
		id := [2]string{debt.Node, debt.Key}
		if at, seen := places[id]; !seen || debt.Child != nil {
			places[id], once = len(once), append(once, debt)
		} else if once[at].Update == nil {
			once[at].Update = debt.Update
		}
	}
	slices.Reverse(once)
	return once
}

// checkUndoable refuses to move the thread to a definition that cannot undo what it owes.
func (t *Thread) checkUndoable(debts []Debt, g *graph.Graph) error {
	otherwise := "cancel the run first"
	if t.Header().Status == events.Done {
		otherwise = "start a new run"
	}
	for i := range debts {
		if debts[i].undoneBy(g) == "" {
			return refusal.Refused("the run owes the undo of %v, and that definition has no undo for the node; "+
				"keep the node and its undo, or %s", &debts[i], otherwise)
		}
	}
	return nil
}

// nameDebts lists them in the order in which they would be undone.
func nameDebts(debts []Debt) string {
	var names []string
	for i := len(debts) - 1; i >= 0 && len(names) < namedDebts; i-- {
		names = append(names, debts[i].String())
	}
	if more := len(debts) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// checkOwes checks the debts that a barrier names. Those that records alone show must be among them.
func (t *Thread) checkOwes(r *events.Record, ran []*Contribution) error {
	s, named := t.superstep, map[int][]string{}
	for _, owed := range r.Owes {
		if !s.has(owed.Task) || !s.tasks[owed.Task].node.MayOwe() {
			return fmt.Errorf("it owes the undo of task %d, which has none", owed.Task)
		}
		named[owed.Task] = append(named[owed.Task], owed.Key)
	}
	if !t.Audit || !t.canIncurDebts() || r.Source == events.SourceInput || r.Kept != nil {
		return nil
	}
	folded := map[int]*events.Write{}
	for _, c := range ran {
		folded[c.Position] = c.Write
	}
	for at := range s.tasks {
		e := s.tasks[at].exposure
		if folded[at] != nil && e.movedAt == 0 {
			e = t.exposureWith(at, folded[at])
		}
		missing := slices.ContainsFunc(e.keys, func(key string) bool { return !slices.Contains(named[at], key) })
		if missing || folded[at] != nil && folded[at].Owes && e.childOwes && !slices.Contains(named[at], "") {
			return fmt.Errorf("it leaves out the undo that a task of %q owes", s.tasks[at].node.Name)
		}
	}
	return nil
}
