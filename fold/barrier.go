package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

func (t *Thread) applyBarrier(r *events.Record, made *Checkpoint) (err error) {
	if made == nil {
		made, err = t.refold(r)
		if err != nil {
			return err
		}
	}
	made.afterUndo = t.control.Undone != nil
	if err := t.applyDebts(r, made); err != nil {
		return err
	}
	t.noteMove(r, made.state.graph.Version)
	if r.Kept != nil {
		return t.keepSuperstep(r, made)
	}
	switch r.Source {
	case events.SourceLoop:
		t.control.Steps++
		t.consumeSignals(r, made.Contributions)
		t.noteOffers(made.Contributions)
		made.LeftOut = t.leftOut()
	case events.SourceUndo:
		t.noteReplaced(string(r.Source))
	default:
		if r.Format == 1 && r.Source == events.SourceInput && t.Header().Status != events.Done {
			t.control.Signals = nil // format 1 dropped them with the run
		}
		t.noteReplaced(r.Actor)
		t.begin(r)
		t.control.Overruled = t.OwesRollback() && t.HasRunsAhead() // the run that asked for it goes on
	}
	if r.Run != nil {
		t.control.Current = *r.Run
		t.control.Current.Input = nil
	}
	if r.Source != events.SourceInput {
		t.export(made.Contributions)
	}
	if r.Source != events.SourceMigrate {
		t.control.Unstarted = nil
	}
	made.Record, made.Call, made.run = r, t.Call(), t.control.Current
	made.showInherited()
	t.checkpoint = made
	t.superstep, err = newSuperstep(made, r.Time)
	t.prepareUndo()
	return err
}

// refold works out the checkpoint that a stored barrier made.
func (t *Thread) refold(r *events.Record) (*Checkpoint, error) {
	before := t.state()
	g, err := t.definitionOf(r)
	if err != nil {
		return nil, err
	}
	if r.Source == events.SourceRewind || r.Source == events.SourceMigrate {
		return replaceState(before, g, r)
	}
	before, err = before.under(g)
	if err != nil {
		return nil, fmt.Errorf("the state does not fit the definition: %w", err)
	}
	before, err = t.inherit(before, r.Run)
	if err != nil {
		return nil, err
	}
	before = before.inFormat(r.Format)
	contributions, err := t.namedBy(r, before)
	if err != nil {
		return nil, err
	}
	made := &Checkpoint{Contributions: contributions, Trusted: len(r.Patches) > 0}
	if t.Audit {
		if err := t.auditBarrier(r, before, made); err != nil {
			return nil, err
		}
	}
	recorded := r.Patches
	if recorded == nil {
		recorded = noPatches
	}
	changed, failure := before.fold(contributions, recorded)
	if failure != nil {
		return nil, fmt.Errorf("the fold no longer gives the recorded change: %w", failure)
	}
	if changed.digest != r.Change {
		return nil, fmt.Errorf("the fold no longer gives the recorded change (%.12s, recorded as %.12s): "+
			"the barrier was edited, or a reducer has drifted",
			changed.digest, r.Change)
	}
	made.state = changed.state
	return made, nil
}

var noPatches = map[string]events.Patch{}

func (t *Thread) state() *state {
	if t.checkpoint == nil {
		return nil
	}
	return t.checkpoint.state
}

func (t *Thread) plan() plan {
	if t.checkpoint == nil {
		return plan{}
	}
	return planOf(t.checkpoint.Record)
}

func (t *Thread) definitionOf(r *events.Record) (*graph.Graph, error) {
	switch {
	case r.Version != "":
		return t.definitions(r.Version)
	case r.Run != nil:
		return t.definitions(r.Run.Version)
	case t.checkpoint == nil:
		return nil, errors.New("it names no definition")
	}
	return t.checkpoint.state.graph, nil
}

// replaceState applies the patches of a rewind or a migration.
func replaceState(before *state, g *graph.Graph, r *events.Record) (*Checkpoint, error) {
	values := map[string]any{}
	if before != nil {
		values = events.Values(before)
	}
	values, err := patchObject(values, r.Patches)
	if err != nil {
		return nil, err
	}
	now, err := newState(g, values)
	if err != nil {
		return nil, fmt.Errorf("the state does not fit the definition: %w", err)
	}
	if digest := now.digest(); digest != r.Change {
		return nil, fmt.Errorf("the fold no longer gives the recorded state (%.12s, recorded as %.12s)",
			digest, r.Change)
	}
	return &Checkpoint{state: now}, nil
}

// digest covers the whole state, for the checkpoints that replace it.
func (s *state) digest() string {
	d := newDigester()
	d.value(events.Values(s))
	return d.finish()
}

// namedBy returns the contributions that a barrier names.
func (t *Thread) namedBy(r *events.Record, before *state) ([]*Contribution, error) {
	switch {
	case r.Source == events.SourceInput && r.Run != nil:
		return []*Contribution{before.contribute(graph.Start, r.Run.ID, r.Run.Input)}, nil
	case r.Source == events.SourceUpdate:
		return []*Contribution{before.contribute(r.AsNode, r.ID, r.Values)}, nil
	case r.Source == events.SourceUndo:
		return nil, nil
	case r.Source != events.SourceLoop || t.checkpoint == nil || before.layout != t.state().layout:
		return nil, fmt.Errorf("%q is not a source that this barrier can have", r.Source)
	}
	s := t.superstep
	if len(r.Writes) != len(s.tasks) || len(s.tasks) == 0 {
		return nil, fmt.Errorf("it names %d writes, and %d tasks were scheduled", len(r.Writes), len(s.tasks))
	}
	contributions := make([]*Contribution, 0, len(s.tasks))
	for at, digest := range r.Writes {
		task := &s.tasks[at]
		switch {
		case digest == "" && task.leftOut():
			continue
		case digest == "" && task.phase == handled:
			contributions = append(contributions, t.handledContribution(at))
			continue
		case task.node.Race != nil && (!task.won || len(task.results) > 0 && task.resultNamed(digest) == nil):
			return nil, fmt.Errorf("it folds a write of node %q that has not won its race", task.node.Name)
		}
		found := s.named(at, digest)
		if found == nil {
			return nil, t.missingWrite(at, digest)
		}
		if failure := task.checkDecided(); failure != nil {
			return nil, fmt.Errorf("%s: it was forged", failure.Message)
		}
		if err := t.auditApproval(at, found); err != nil {
			return nil, err
		}
		update, fetched := r.Fetched[digest]
		if w := found.write; w.Error != nil || w.Pauses() || fetched != (w.UpdateRef != "") {
			return nil, fmt.Errorf("the write %.12s of node %q holds no update", digest, task.node.Name)
		}
		contributions = append(contributions, t.contributionTo(before, at, found.write, update))
	}
	return contributions, nil
}

func (t *Thread) missingWrite(at int, digest events.Digest) error {
	task := &t.superstep.tasks[at]
	if len(task.results) > 0 {
		return fmt.Errorf(
			"the write of node %q (task %s) has the digest %.12s, and is named as %.12s: it was edited or forged",
			task.node.Name, t.superstep.taskID(at), task.results[0].digest, digest)
	}
	return fmt.Errorf("the write %.12s of node %q (task %s) is missing, out of order or edited",
		digest, task.node.Name, t.superstep.taskID(at))
}

// taskContribution is that of a finished task. fetched is the update that its
// update_ref names.
func (t *Thread) taskContribution(at int, w *events.Write, fetched map[string]any) *Contribution {
	return t.contributionTo(t.state(), at, w, fetched)
}

// contributionTo takes the thread's state, which may follow the rules of an earlier format.
func (t *Thread) contributionTo(before *state, at int, w *events.Write, fetched map[string]any) *Contribution {
	task := &t.superstep.tasks[at]
	updates := task.updates(w, fetched)
	if task.undoesChild() && task.node.Tool != nil {
		updates = before.declaredOnly(updates)
	}
	c := before.contribute(task.node.Name, t.superstep.taskID(at), updates...)
	c.Write, c.Attempt, c.Signal, c.Answers = w, task.failures+1, task.signal, task.allAnswers()
	c.Position, c.Undoes, c.Call, c.own = at, task.undoes, task.called.by, updatesOf(w, fetched)
	c.approved = task.called.approved
	return c
}

func updatesOf(w *events.Write, fetched map[string]any) []map[string]any {
	switch {
	case w.UpdateRef != "":
		return []map[string]any{fetched}
	case w.Update != nil:
		return []map[string]any{w.Update}
	case w.Result.Present: // as an undo sees it
		object, isObject := w.Result.Value.(map[string]any)
		if !isObject {
			object = map[string]any{"result": w.Result.Value}
		}
		return []map[string]any{object}
	}
	return w.Updates
}

func (t *Thread) handledContribution(at int) *Contribution {
	task := &t.superstep.tasks[at]
	var updates []map[string]any
	if task.isCalled() {
		updates = append(updates, task.failureUpdate())
	}
	c := t.state().contribute(task.node.Name, t.superstep.taskID(at), updates...)
	c.Position, c.Attempt, c.Handled = at, task.failures, task.failure
	c.Call, c.Answers = task.called.by, task.called.approved
	return c
}

// routeFailure sends a handled failure, with what its task saw, to on_error. A call's leads back to its caller.
func (s *state) routeFailure(c *Contribution, input events.Optional) {
	if c.Call != nil {
		c.targets = events.Targets{{Node: c.Call.Caller}}
		return
	}
	node := s.graph.Nodes[c.Node]
	saw := input.Value
	if !input.Present {
		saw = events.Values(s.seenBy(node))
	}
	c.targets = events.Targets{{
		Node: node.OnError.To, Input: events.Some(map[string]any{"error": errorValue(c.Handled), "state": saw}),
	}}
}

func errorValue(e *events.Error) map[string]any {
	var status any
	if e.Status != 0 {
		status = int64(e.Status)
	}
	return map[string]any{
		"code": string(e.Code), "message": e.Message, "node": e.Node, "status": status, "body": e.Body,
	}
}

// export keeps a subgraph's writes to the fields that it shares with its owner.
func (t *Thread) export(contributions []*Contribution) {
	if len(t.control.Current.Shares) == 0 {
		return
	}
	for _, c := range contributions {
		for _, update := range c.Updates {
			shared := map[string]any{}
			for name, write := range update {
				if slices.Contains(t.control.Current.Shares, name) {
					shared[name] = write
				}
			}
			// Copies of the thread share the arrays. If this proposal is dropped, the next overwrites the item.
			if len(shared) > 0 && c.Undoes != nil {
				t.control.UndoExports = append(t.control.UndoExports, shared)
			} else if len(shared) > 0 {
				t.control.Exports = append(t.control.Exports, shared)
			}
		}
	}
}
