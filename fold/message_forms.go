package fold

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// This file reads the forms in which LangChain writes a message. The cases in
// testdata/messages were recorded from LangGraph's add_messages.

// messageTypes gives LangChain's type for each role.
var messageTypes = map[string]string{
	"human": "human", "user": "human",
	"ai": "ai", "assistant": "ai",
	"system": "system", "developer": "system",
	"tool": "tool", "function": "function",
}

// classRoles gives the role of each class that a serialized message may name,
// without the Chunk that the name may end in.
var classRoles = map[string]string{
	"HumanMessage": "human", "AIMessage": "ai", "SystemMessage": "system",
	"ToolMessage": "tool", "FunctionMessage": "function", "RemoveMessage": removalType,
}

// textRoles are those whose message needs nothing but a text.
var textRoles = []string{"user", "human", "assistant", "ai", "system", "developer"}

// messageList reads a write to a messages field: a list of messages, or one alone.
func messageList(write any) ([]any, error) {
	items, isList := write.([]any)
	if !isList {
		items = []any{write}
	}
	list := make([]any, len(items))
	for i, item := range items {
		message, err := messageOf(item)
		if err != nil && isList {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		if err != nil {
			return nil, err
		}
		list[i] = message
	}
	return list, nil
}

// messageOf turns a text, a pair or a serialized message into an object. Any
// other object stays as it was written.
func messageOf(v any) (map[string]any, error) {
	switch v := v.(type) {
	case string:
		return map[string]any{"type": "human", "content": v}, nil
	case []any:
		if len(v) == 2 {
			if role, _ := v[0].(string); slices.Contains(textRoles, role) {
				return typedAs(role, map[string]any{"content": v[1]}), nil
			}
		}
		return nil, fmt.Errorf("a message that is a list is [role, content], with one of the roles %s",
			listOf(textRoles))
	case map[string]any:
		if isSerialized(v) {
			return deserialize(v)
		}
		if v["role"] == removalType {
			return map[string]any{"type": removalType, "id": v["id"]}, nil
		}
		return v, nil
	}
	return nil, fmt.Errorf("a message is an object, a text or [role, content], and this is %s", describe(v))
}

// isSerialized spots what JSON.stringify and dumpd make of a LangChain object.
// Its id is the path of its class.
func isSerialized(object map[string]any) bool {
	path, _ := object["id"].([]any)
	return object["lc"] == int64(1) && len(path) > 0 && events.Kind(object["kwargs"]) == "object"
}

func deserialize(object map[string]any) (map[string]any, error) {
	path := object["id"].([]any)
	class, _ := path[len(path)-1].(string)
	role, known := classRoles[strings.TrimSuffix(class, "Chunk")]
	if !known {
		return nil, fmt.Errorf("the serialized class %.60q is none of %s",
			class, listOf(slices.Sorted(maps.Keys(classRoles))))
	}
	fields := object["kwargs"].(map[string]any)
	if role == removalType {
		return map[string]any{"type": removalType, "id": fields["id"]}, nil
	}
	message := typedAs(role, fields)
	delete(message, "tool_call_chunks") // a chunk becomes a whole message
	delete(message, "chunk_position")
	return message, nil
}

// LangChainMessage returns a message of the state as LangGraph's clients read it:
// with a type such as human or ai, a content, and tool calls in LangChain's form.
// It returns what has no known role or type as it is.
func LangChainMessage(v any) any {
	message, _ := v.(map[string]any)
	role, _ := message["role"].(string)
	if role == "" {
		role, _ = message["type"].(string)
	}
	if messageTypes[role] == "" {
		return v
	}
	return typedAs(role, message)
}

// LangChainValues returns a state or an update with each message as [LangChainMessage] gives it.
// The state itself keeps them as they were written.
func LangChainValues(g *graph.Graph, values map[string]any) map[string]any {
	shown := maps.Clone(values)
	for name, v := range values {
		items, isList := v.([]any)
		if field := g.Fields[name]; !isList || field == nil || field.Reducer != graph.Messages {
			continue
		}
		messages := make([]any, len(items))
		for i, item := range items {
			messages[i] = LangChainMessage(item)
		}
		shown[name] = messages
	}
	return shown
}

// typedAs returns a copy of a message's fields, in LangChain's form for that role.
func typedAs(role string, fields map[string]any) map[string]any {
	message := maps.Clone(fields)
	message["type"] = messageTypes[role]
	if message["content"] == nil {
		message["content"] = ""
	}
	if role == "developer" {
		extra := map[string]any{"__openai_role__": role}
		given, _ := fields["additional_kwargs"].(map[string]any)
		maps.Copy(extra, given)
		message["additional_kwargs"] = extra
	}
	if calls, isList := message["tool_calls"].([]any); isList {
		converted := make([]any, len(calls))
		for i, call := range calls {
			converted[i] = langChainToolCall(call)
		}
		message["tool_calls"] = converted
	}
	return message
}

// langChainToolCall converts a tool call in OpenAI's form, whose arguments are a JSON text.
func langChainToolCall(v any) any {
	call, _ := v.(map[string]any)
	function, _ := call["function"].(map[string]any)
	args := function["arguments"]
	if text, isText := args.(string); isText {
		args, _ = events.ParseValue([]byte(text)) // a call with broken arguments stays as it is
	}
	if events.Kind(args) != "object" {
		return v
	}
	return map[string]any{"type": "tool_call", "id": call["id"], "name": function["name"], "args": args}
}
