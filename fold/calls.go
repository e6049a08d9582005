package fold

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// A write that has calls follows no edge. Each call is a task of the next superstep, and follows no edge
// either. Its result, or its last failure, is folded as [graph.CallUpdate] says, and then the caller runs again.
// A call that must ask first is a task of its node's gate until it has its answer.

// called is what a task has if another node's write has called it.
type called struct {
	by       *events.Call
	approved []events.Answer // those that its gate took
	edited   any             // the input that such an answer gave it
}

func (t *task) isCalled() bool { return t.called.by != nil }

func (t *task) isGated() bool { return t.node.Guards != nil }

func (t *task) allAnswers() []events.Answer { return slices.Concat(t.called.approved, t.answers) }

// shown gives a reader a called task's write with the update that it is folded as.
func (t *task) shown(w *events.Write) *events.Write {
	if !t.isCalled() || w.Error != nil || w.Pauses() || w.UpdateRef != "" && w.Update == nil {
		return w
	}
	shown := *w
	shown.Update, shown.Updates = t.updates(w, w.Update)[0], nil
	return &shown
}

// runningAs returns a node of another definition as this task would run it. A call that waits for a yes still does.
func (t *task) runningAs(node *graph.Node) *graph.Node {
	if node != nil && t.isGated() {
		return node.AsGate()
	}
	return node
}

// updates gives what a task's write is folded as.
func (t *task) updates(w *events.Write, fetched map[string]any) []map[string]any {
	updates := updatesOf(w, fetched)
	if !t.isCalled() {
		return updates
	}
	outcome := graph.CallOutcome{Result: w.Result.Value, Edited: t.called.edited}
	if !w.Result.Present {
		outcome.Result = mergedUpdate(updates)
	}
	return []map[string]any{graph.CallUpdate(t.called.by, outcome)}
}

// failureUpdate is what a call that has failed for good is folded as.
func (t *task) failureUpdate() map[string]any {
	outcome := graph.CallOutcome{Failure: t.failure, Edited: t.called.edited, FromServer: t.node.MCP != nil}
	return graph.CallUpdate(t.called.by, outcome)
}

// declaredOnly drops what the undos of a called subgraph wrote to fields of its own.
func (s *state) declaredOnly(updates []map[string]any) []map[string]any {
	kept := make([]map[string]any, len(updates))
	for i, update := range updates {
		kept[i] = maps.Clone(update)
		maps.DeleteFunc(kept[i], func(name string, _ any) bool { return s.graph.Fields[name] == nil })
	}
	return kept
}

// followsEdges reports whether a contribution counts as a finished run of its node.
func (c *Contribution) followsEdges() bool {
	return c.Handled == nil && c.Call == nil && (c.Write == nil || c.Write.Calls == nil)
}

// routeCall is [state.route] for a write that calls, or for the outcome of a call.
func (s *state) routeCall(c *Contribution) *events.Error {
	if c.Write != nil && (len(c.Write.Goto) > 0 || c.Call != nil && c.Write.Calls != nil) {
		return events.Errorf(events.BadRoute, "%s calls or is called, so it cannot also say where the run goes", c.Node)
	}
	if c.Call != nil {
		c.targets = events.Targets{{Node: c.Call.Caller}}
		return nil
	}
	callable := s.graph.Nodes[c.Node].Calls
	if callable == nil {
		return events.Errorf(events.BadRoute, "%s calls other nodes, and declares none", c.Node)
	}
	if len(c.Write.Calls) == 0 { // it has answered them itself
		c.targets = events.Targets{{Node: c.Node}}
		return nil
	}
	if slices.ContainsFunc(c.Write.Calls, func(t events.Target) bool { return t.Call == nil || !t.IsSend() }) {
		return events.Errorf(events.BadRoute, `a call of %s lacks its "input" or its "call"`, c.Node)
	}
	if failure := c.lead(s.graph, c.Write.Calls, callable, "tools"); failure != nil {
		return failure
	}
	for i := range c.targets {
		call := *c.Write.Calls[i].Call
		call.Caller = c.Node
		c.targets[i].Call = &call
	}
	return nil
}

// callers lists the nodes that the planned calls return to.
func (p *planner) callers() (names []string) {
	for _, send := range p.sends {
		if send.Call != nil && !slices.Contains(names, send.Call.Caller) {
			names = append(names, send.Call.Caller)
		}
	}
	return names
}

// unasked names a node that must ask first, and that a plan would run without a call. It is empty if there is none.
func (l *layout) unasked(p plan) string {
	uncalled := slices.Clone(p.deferred)
	for _, target := range p.next {
		if target.Call == nil {
			uncalled = append(uncalled, target.Node)
		}
	}
	for _, name := range uncalled {
		if node := l.graph.Nodes[name]; node != nil && node.AsksFirst() {
			return name
		}
	}
	return ""
}

// tryGate says why a call that was made with these answers would not be made under another definition of its node.
func tryGate(node *graph.Node, answers []events.Answer) *events.Error {
	if gate := node.AsGate(); gate.Approval != nil {
		return tryApproval(gate, answers)
	}
	if len(answers) == 0 {
		return &events.Error{Code: events.BadValue, Node: node.Name,
			Message: fmt.Sprintf("the call of %q would ask first, and nobody was asked", node.Name)}
	}
	return nil
}

func sameCall(a, b *events.Call) bool { return a == b || a != nil && b != nil && *a == *b }

// renamedCall is a call whose caller a migration may have renamed.
func renamedCall(call *events.Call, rename func(string) string) *events.Call {
	if call == nil {
		return nil
	}
	renamed := *call
	renamed.Caller = rename(call.Caller)
	return &renamed
}

// checkDecision refuses an answer that a gate could not read. A subgraph cannot refuse one, and asks again.
func (t *Thread) checkDecision(answer events.Answer) error {
	for i := range t.superstep.tasks {
		task := &t.superstep.tasks[i]
		if !task.isGated() || task.node.Approval != nil || task.askNamed(answer.Interrupt) < 0 {
			continue
		}
		if _, err := task.node.Decide(task.called.by, answer.Value); err != nil {
			return refusal.WrongCall("the answer for the call of %q: %v", task.called.by.Name, err)
		}
	}
	return nil
}

// passGate follows the answer that has closed a gate's question. It lets the call start, or ends it.
func (t *Thread) passGate(r *events.Record, task *task, answer events.Answer) {
	decision, err := task.node.Decide(task.called.by, answer.Value)
	if task.decided != nil {
		decision.Approved, _, _ = readBallot(answer.Value)
	} else if err != nil {
		task.answers = nil
		return
	}
	task.called.approved, task.answers, task.decided = task.answers, nil, nil
	if !decision.Approved {
		task.phase, task.failure, task.failedAt = handled, rejection(task.node.Name, decision, answer), r.Time
		return
	}
	if decision.Edited != nil {
		task.called.edited, task.input = decision.Edited, events.Some(decision.Edited)
	}
	task.node = task.node.Guards
	task.queued = isQueue(task.node)
	if task.node.Wait.Sleeps() {
		t.timeSleeps(r)
	}
}

func rejection(node string, decision graph.Decision, answer events.Answer) *events.Error {
	failure := &events.Error{Code: events.Rejected, Node: node, Message: "the call was rejected, and was not made"}
	if answer.Actor == expiryActor {
		failure.Message = "nobody approved the call in time, so it was not made"
	} else if why := cmp.Or(decision.Message, answer.Reason); why != "" {
		failure.Message += ": " + why
	}
	return failure
}
