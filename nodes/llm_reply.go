package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// The finish reasons with which servers end a reply that calls tools, and any reply that is complete.
var (
	callingReplies = []string{"tool_calls", "function_call", "tool_use"}
	wholeReplies   = append([]string{"", "stop", "eos", "eos_token", "end_turn", "stop_sequence"}, callingReplies...)
)

// writeOf makes the write from a reply that has come to its end.
func (l *llmAttempt) writeOf(ctx context.Context, id string, reply *completion) (*events.Write, error) {
	if err := l.checkFinished(reply); err != nil {
		return nil, err
	}
	content := l.secrets.credentials.Mask(reply.content.String())
	message := map[string]any{"type": "ai", "id": id, "content": content}
	if len(reply.calls) > 0 {
		return l.callTools(message, reply)
	}
	m := l.Node.LLM
	var structured map[string]any
	if m.Schema != nil {
		var err error
		structured, err = parseObject(content, m.Schema, "reply")
		if err != nil {
			return nil, fmt.Errorf("the model's reply does not fit the node's schema: %w", err)
		}
	}
	switch answers := l.Node.Response != nil || l.Task.Call != nil; {
	case answers && structured != nil:
		return l.respond(ctx, structured, "")
	case l.Node.Response != nil:
		return l.respond(ctx, message, "")
	case answers:
		return l.respond(ctx, content, "")
	}
	update := map[string]any{}
	for _, field := range m.Kept {
		if field == graph.MessagesField {
			update[field] = []any{message}
		} else if value, given := structured[field]; given {
			update[field] = value
		}
	}
	return &events.Write{Update: update}, nil
}

func (l *llmAttempt) checkFinished(reply *completion) error {
	switch reason := strings.ToLower(reply.usage.FinishReason); {
	case reason == "length":
		return final("the model's reply was cut off at its limit of tokens (finish reason length); " +
			"raise max_tokens in the node's options, or send fewer messages")
	case reason == "content_filter":
		return final("the model's reply was stopped by a content filter (finish reason content_filter)")
	case reply.refusal.Len() > 0:
		return final("the model refused to answer: %s", l.recordable(reply.refusal.String()))
	case !slices.Contains(wholeReplies, reason):
		return fmt.Errorf("the model's reply is not complete (finish reason %s)",
			l.recordable(reply.usage.FinishReason))
	case slices.Contains(callingReplies, reason) && len(reply.calls) == 0:
		return fmt.Errorf("the model's reply ended to call a tool (finish reason %s), and holds no call", reason)
	case reason == "" && reply.bytes == 0:
		return errors.New("the model's reply ended before it began: it has no text, no call and no finish reason")
	}
	return nil
}

// parseObject reads a JSON object that a model wrote, and which what names.
func parseObject(text string, schema *graph.Schema, what string) (map[string]any, error) {
	value, err := events.ParseValue([]byte(text))
	if err == nil {
		err = events.CheckValue(value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: not valid JSON (%w): %s", what, err, excerpt(text))
	}
	object, isObject := value.(map[string]any)
	if !isObject {
		return nil, fmt.Errorf("%s: not a JSON object: %s", what, excerpt(text))
	}
	if schema == nil {
		return object, nil
	}
	return object, schema.Check(what, object)
}

// callTools makes the write of a reply that calls tools. It answers those calls itself that no tool can take.
func (l *llmAttempt) callTools(message map[string]any, reply *completion) (*events.Write, error) {
	requested := reply.calls
	if l.Node.Calls == nil {
		return nil, fmt.Errorf("the model called the tool %q, and the node has no tools",
			l.recordable(requested[0].name))
	}
	if most := l.Node.LLM.MaxRounds; roundsOfCalls(storedMessages(l.env())) >= most {
		return nil, events.Errorf(events.MaxSteps, "the model has called tools in %d replies in a row, and calls %q "+
			"again; raise max_rounds on the node, or tell the model when to stop",
			most, l.recordable(requested[0].name))
	}
	mask := l.secrets.credentials.Mask
	messages, calls, ids := []any{message}, events.Targets{}, map[string]bool{}
	thought := reasoning{text: reply.reasoning.String(), extras: map[string]any{}}
	for _, partial := range requested {
		call := &events.Call{ID: mask(partial.id), Name: mask(partial.name)}
		if ids[call.ID] {
			call.ID = newCallID()
		}
		ids[call.ID] = true
		if partial.extra != nil {
			thought.extras[call.ID] = partial.extra
		}
		text := cmp.Or(strings.TrimSpace(mask(partial.args.String())), "{}")
		args, err := parseObject(text, nil, "the arguments")
		noteCall(message, call, text, args)
		var tool *graph.Tool
		if err == nil {
			tool, err = l.toolFor(call.Name, args)
		}
		if err != nil {
			messages = append(messages, graph.ToolMessage(call, graph.CallOutcome{Failure: failed(err).Error}))
			continue
		}
		call.Tool = tool.OnServer
		calls = append(calls, events.Target{Node: tool.Node, Input: events.Some(args), Call: call})
	}
	if thought.text != "" || len(thought.extras) > 0 {
		message["additional_kwargs"] = l.secrets.maskReply(thought.stored(l.Node.LLM))
	}
	return &events.Write{Update: map[string]any{graph.MessagesField: messages}, Calls: calls}, nil
}

// noteCall adds a call to its message, in LangChain's form. args is nil if the text is no object.
func noteCall(message map[string]any, call *events.Call, text string, args map[string]any) {
	key, noted := "tool_calls", map[string]any{"type": "tool_call", "id": call.ID, "name": call.Name, "args": args}
	if args == nil {
		key, noted["type"], noted["args"] = "invalid_tool_calls", "invalid_tool_call", text
	}
	earlier, _ := message[key].([]any)
	message[key] = append(earlier, noted)
}

func (l *llmAttempt) toolFor(name string, args map[string]any) (*graph.Tool, error) {
	names := make([]string, len(l.tools))
	for i, tool := range l.tools {
		names[i] = tool.Name
		if tool.Name != name {
			continue
		}
		if err := tool.Parameters.Check("arguments", args); err != nil {
			return nil, fmt.Errorf("the arguments do not fit the parameters of %s: %w", name, err)
		}
		return tool, nil
	}
	return nil, fmt.Errorf("there is no tool %q; the tools are %s", excerpt(name), strings.Join(names, ", "))
}
