package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/nodes"
)

// agent gives some graphs a model with two tools, each of which may ask first.
func (s *sketch) agent(nodes object) {
	if !s.chance(0.3) {
		return
	}
	agent, tools := s.name+"agent", []string{s.name + "toola", s.name + "toolb"}
	for _, name := range tools {
		s.program.addHabit(name)
		tool := pick(s.dice, object{"func": name}, object{"queue": "work"})
		tool["tool"] = object{"approve": s.chance(0.4)}
		s.limit(tool)
		if s.program.undoes && s.chance(0.7) {
			tool["undo"] = s.name + "undo"
		}
		nodes[name] = tool
	}
	s.program.habits[agent] = &habit{failures: pick(s.dice, 0, 0.2), field: "set", tools: tools}
	nodes[agent] = object{"llm": object{"url": "${NEVER_READ}", "model": "m", "tools": tools}}
	before := pick(s.dice, 0, s.IntN(len(s.names)+1)) // few runs get far
	from := pick(s.dice, append([]string{graph.Start}, s.names[:before]...)...)
	to := pick(s.dice, append([]string{graph.End}, s.names[before:]...)...)
	s.edges = append(s.edges, object{"from": from, "to": agent}, object{"from": agent, "to": to})
}

// runModel is every llm node. Unlike a Go function, it is waited for even after its context has ended.
func (p *process) runModel(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
	select {
	case write := <-p.begin(ctx, &call.Task):
		return write, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
}

// calls may be empty, as they are when a model's node has answered them itself.
func (p *program) calls(tools []string, token string) events.Targets {
	calls := events.Targets{}
	for i := range p.w.IntN(4) {
		tool := pick(p.w.dice, tools...)
		call := &events.Call{ID: fmt.Sprint(token, "-call-", i), Name: tool}
		calls = append(calls, events.Target{Node: tool, Input: events.Some(object{}), Call: call})
	}
	return calls
}

func isGate(ask events.Interrupt) bool {
	question, _ := ask.Value.(object)
	return question["action_requests"] != nil
}

func isDecision(answer events.Answer) bool {
	_, isBool := answer.Value.(bool)
	return isBool
}

// noteDecisions comes before the replay has applied the record.
func (t *thread) noteDecisions(r *events.Record) {
	for _, answer := range r.Answers {
		if answer.Value != true {
			continue
		}
		for _, task := range t.replay.Tasks() {
			if slices.ContainsFunc(task.Interrupts, func(ask events.Interrupt) bool { return ask.ID == answer.Interrupt }) {
				t.approved[task.ID] = true
			}
		}
	}
}

func (t *thread) checkApproved(task *events.Task) {
	g, _ := t.m.definition(task.Version) // the replay has needed it already
	if !g.Nodes[task.Node].AsksFirst() {
		return
	}
	t.m.w.count("approved call")
	if !t.approved[task.ID] {
		t.violate(checkAsksFirst, "%s starts, and nobody has said yes", task.Ticket)
	}
}

// checkCallsEnded follows a record that the replay has applied. scheduled are the tasks from before it.
func (t *thread) checkCallsEnded(r *events.Record, scheduled events.Targets) {
	if r.Type != events.TypeBarrier || r.Source != events.SourceLoop {
		return
	}
	messages, _ := t.replay.Checkpoint().State().Get(graph.MessagesField)
	for at, target := range scheduled {
		if target.Call == nil {
			continue
		}
		answers := slices.DeleteFunc(slices.Clone(tokens(messages)), func(message any) bool {
			return message.(object)["tool_call_id"] != target.Call.ID
		})
		if len(answers) != 1 {
			t.violate(checkCalls, "the call %s has the messages %v", target.Call.ID, answers)
			continue
		}
		t.checkMessage(answers[0].(object), t.writes[r.Writes[at]])
		isCaller := func(next events.Target) bool { return next.Node == target.Call.Caller }
		if r.Undo == nil && !slices.ContainsFunc(r.Next, isCaller) {
			t.violate(checkCalls, "step %d ends the call %s, and does not lead to its caller", r.Step, target.Call.ID)
		}
	}
}

// checkMessage is given the write that the barrier names for a call, or nil.
func (t *thread) checkMessage(message object, write *events.Write) {
	status, holds := "error", []any(nil)
	if write != nil {
		status, holds = "success", tokens(write.Update["log"])
		t.m.w.count("call with a result")
	} else {
		t.m.w.count("call without a result")
	}
	content, _ := message["content"].(string)
	lacks := func(token any) bool { return !strings.Contains(content, fmt.Sprintf("%q", token)) }
	if message["status"] != status || slices.ContainsFunc(holds, lacks) {
		t.violate(checkCalls, "the message %v should have the status %s, and hold %v", message, status, holds)
	}
}
