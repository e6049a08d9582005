package fold

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// An answer is worth only as much as the question that it was given to, and the write that is made of it.
// So an audit runs the scripts of an approval again, though it runs no other node.

// auditApproval checks a write that a record names, if its task is an approval.
func (t *Thread) auditApproval(at int, r *result) error {
	t.rerunApproval(at, r)
	if r.forgery != "" {
		return fmt.Errorf("the approval %q %s: it was forged", t.superstep.tasks[at].node.Name, r.forgery)
	}
	return nil
}

// rerunApproval notes, once, how a write differs from the one that its task makes.
func (t *Thread) rerunApproval(at int, r *result) {
	task := &t.superstep.tasks[at]
	if !t.Audit || r.rerun || task.node.Approval == nil && !task.isGated() {
		return
	}
	message := t.messageAt(at)
	var state events.State
	if !task.input.Present {
		state = t.state().seenBy(task.node)
	}
	var reply any
	if task.decided != nil {
		reply = replyOf(task.decided)
	}
	want, exact, err := task.node.RerunApproval(state, task.input.Value, &message, reply)
	r.rerun = true
	switch got := r.write; {
	case err != nil || want.Error != nil:
		r.forgery = "has a write, and its scripts fail"
	case got.Pauses() != want.Pauses() || !bytes.Equal(resultText(got), resultText(want)):
		r.forgery = "has a result that its answers do not give"
	case !slices.Equal(got.Not, want.Not):
		r.forgery = `excludes other people than its "not" gives`
	case exact && !bytes.Equal(questionText(got), questionText(want)):
		r.forgery = "shows a question that the state does not give"
	}
}

// resultText is all of a write that a barrier can fold, as it is stored.
func resultText(w *events.Write) []byte {
	folded := events.Write{
		Update: map[string]any{}, UpdateRef: w.UpdateRef, Updates: w.Updates, Goto: append(events.Targets{}, w.Goto...),
		Result: w.Result,
	}
	maps.Copy(folded.Update, w.Update)
	text, _ := events.Marshal(&folded) // JSON values always encode
	return text
}

func questionText(w *events.Write) []byte {
	text, _ := events.Marshal(&events.Write{Interrupt: w.Interrupt}) // JSON values always encode
	return text
}

// SubgraphRunAt returns the run, without an ID, that the subgraph task at a position would start now.
func (t *Thread) SubgraphRunAt(at int) *events.Run {
	task := &t.superstep.tasks[at]
	starting := Task{
		Graph: t.state().graph, Node: task.node, Input: task.input.Value,
		Message: t.messageAt(at), Checkpoint: t.checkpoint,
	}
	if !task.input.Present {
		starting.State = t.state().seenBy(task.node)
	}
	return starting.SubgraphRun("")
}
