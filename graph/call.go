package graph

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// This file is all that the fold needs to know of a call's meaning. What it gives is part of the stored
// format, since every replay must give it again.

// CallOutcome is how a called task has ended.
type CallOutcome struct {
	Result  any
	Failure *events.Error // in place of Result
	Edited  any           // the input that a person gave it in place of its caller's, or nil
	// FromServer is set for an MCP server's failure. A file that it names is for the model, and is not our script's.
	FromServer bool
}

// CallUpdate is what a call adds to the state: a tool message, in LangChain's form.
func CallUpdate(call *events.Call, outcome CallOutcome) map[string]any {
	return object{MessagesField: []any{ToolMessage(call, outcome)}}
}

// stackTrace matches what is for the log alone. It shows a tool's source, and a chat's user reads the tool message.
var stackTrace = regexp.MustCompile(strings.Join([]string{
	`(?s:\n\n(?:goroutine |(?: +\+ Exception Group )?Traceback \(most recent call last\)).*)`, // after the cause
	`Traceback \(most recent call last\):\n(?:  .*\n)+`,                                       // Python's, before it
	`(?m:\n(?: {4}|\t)at .*(?:\)|:\d+)$)`,                                                     // JavaScript's and Java's
}, "|"))

// scriptPlace starts the error of a script: its file, or without one its path in the graph, with a line and a column.
var scriptPlace = regexp.MustCompile(
	`^(?:(?:\w:)?[^:\n]*\.(?:ya?ml|json)|[^:\n]*/nodes/[^:\n]*):\d+:\d+: (?:fail: )?`)

// WithoutPlace gives a task's error without the place in a script that it may start with.
func WithoutPlace(message string) string { return scriptPlace.ReplaceAllString(message, "") }

// ToolMessage tells a model how its call has ended.
func ToolMessage(call *events.Call, outcome CallOutcome) map[string]any {
	message := object{"type": "tool", "tool_call_id": call.ID, "name": call.Name, "status": "success"}
	text, isText := outcome.Result.(string)
	if outcome.Failure != nil {
		cause := stackTrace.ReplaceAllString(outcome.Failure.Message, "")
		if !outcome.FromServer {
			cause = WithoutPlace(cause)
		}
		text, message["status"] = "Error: "+strings.TrimPrefix(cause, "Error: "), "error"
	} else if !isText {
		encoded, _ := events.AppendValue(nil, outcome.Result) // a write holds only what JSON does
		text = string(encoded)
	}
	message["content"] = text
	if outcome.Edited != nil {
		message["additional_kwargs"] = object{"edited_args": outcome.Edited}
	}
	return message
}

// AsksFirst reports whether a call of the node waits for a yes.
func (n *Node) AsksFirst() bool { return n.Tool != nil && n.Tool.Asks }

// AsGate returns the node that stands in for n until a call has had its yes. It only asks.
func (n *Node) AsGate() *Node {
	gate := &Node{
		Name: n.Name, Kind: ApprovalNode, Attempts: 1, InterruptBefore: n.InterruptBefore, Tool: n.Tool, Guards: n,
	}
	if n.Tool != nil {
		gate.Approval = n.Tool.Approval
	}
	return gate
}

// review is a gate's question, as LangChain's HumanInTheLoopMiddleware asks it.
func (n *Node) review(call *events.Call, args any) object {
	action := object{"name": call.Name, "args": args}
	config := object{"action_name": call.Name, "allowed_decisions": []any{"approve", "reject"}}
	if n.Approval == nil {
		config["allowed_decisions"] = []any{"approve", "edit", "reject"}
	}
	if n.Tool != nil && n.Guards.MCP == nil { // a server's tools are no part of the definition
		put(action, "description", n.Tool.Description, "")
		config["args_schema"] = n.Tool.Parameters.Value
	}
	return object{"action_requests": []any{action}, "review_configs": []any{config}}
}

// Decision is an answer to a gate.
type Decision struct {
	Approved bool
	Message  string // why not
	Name     string // of the tool that Edited is for, if the answer names one
	Edited   any    // the input to use in place of the caller's, or nil
	// FromServer is set for an MCP server's failure. A file that it names is for the model, and is not our script's.
	FromServer bool
}

var errNoDecision = errors.New(`it must be true, false or {"decisions": [D]}, where D is {"type": "approve"}, ` +
	`{"type": "reject", "message": ...} or {"type": "edit", "edited_action": {"name": ..., "args": {...}}}`)

// ParseDecision reads true, false, or LangChain's form with one decision.
func ParseDecision(answer any) (Decision, error) {
	if approved, isBool := answer.(bool); isBool {
		return Decision{Approved: approved}, nil
	}
	whole, _ := answer.(object)
	decisions, _ := whole["decisions"].([]any)
	if len(decisions) != 1 || len(whole) != 1 {
		return Decision{}, errNoDecision
	}
	decision, _ := decisions[0].(object)
	switch kind, _ := decision["type"].(string); kind {
	case "approve":
		return Decision{Approved: true}, nil
	case "reject":
		message, _ := decision["message"].(string)
		return Decision{Message: message}, nil
	case "edit":
		action, _ := decision["edited_action"].(object)
		name, _ := action["name"].(string)
		if args, isObject := action["args"].(object); isObject {
			return Decision{Approved: true, Name: name, Edited: args}, nil
		}
	}
	return Decision{}, errNoDecision
}

// Decide reads the answer to a gate that is a plain interrupt.
func (n *Node) Decide(call *events.Call, answer any) (Decision, error) {
	decision, err := ParseDecision(answer)
	switch {
	case err != nil || decision.Edited == nil:
		return decision, err
	case decision.Name != "" && decision.Name != call.Name:
		return Decision{}, fmt.Errorf("an edit changes only the arguments, and this one names %.80q", decision.Name)
	case n.Tool == nil:
		return decision, nil
	}
	return decision, n.Tool.Parameters.Check("args", decision.Edited)
}
