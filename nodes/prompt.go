package nodes

import (
	"context"
	"errors"
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/script"
)

// Prompt is the body of the request that an llm node sends to /chat/completions, by its keys.
type Prompt map[string]any

// BuildPrompt makes the request of an llm node's attempt. It depends only on the node, on what the task is
// given, on the tools, and on what memory answers. A ${NAME} in the model's name is left as it is.
func BuildPrompt(ctx context.Context, a *Attempt, tools []*graph.Tool, memory script.Memory) (Prompt, error) {
	m, env := a.Node.LLM, a.env()
	env.Memory = memory
	messages, err := systemMessages(ctx, m, env)
	if err != nil {
		return nil, err
	}
	history, err := conversation(ctx, m, env)
	if err != nil {
		return nil, err
	}
	messages = append(messages, history...)
	if len(messages) == 0 {
		return nil, events.Errorf(events.BadValue, "there is no message to send to the model; "+
			"give the run one in the field messages, or give the node a system or a messages script")
	}
	prompt := Prompt{"model": m.Model, "messages": messages, "stream": true}
	if m.Options["stream"] != false {
		prompt["stream_options"] = map[string]any{"include_usage": true}
	}
	if len(tools) > 0 {
		prompt["tools"] = toolDefinitions(tools)
	}
	if m.Schema != nil {
		format := map[string]any{"name": "reply", "schema": jsontext.Value(m.Schema.Text)}
		prompt["response_format"] = map[string]any{"type": "json_schema", "json_schema": format}
	}
	maps.Copy(prompt, m.Options)
	maps.DeleteFunc(prompt, func(_ string, value any) bool { return value == nil })
	return prompt, nil
}

// Encode returns the bytes to send.
func (p Prompt) Encode() ([]byte, error) { return events.Marshal(map[string]any(p)) }

func systemMessages(ctx context.Context, m *graph.LLM, env script.Env) ([]any, error) {
	if m.System == nil {
		return nil, nil
	}
	value, err := compiled(m.System).Eval(ctx, env)
	if err != nil || value == nil || value == "" {
		return nil, err
	}
	if _, isText := value.(string); !isText {
		return nil, events.Errorf(events.BadValue, "the system script must return a string, not a value of type %s",
			events.Kind(value))
	}
	return []any{map[string]any{"role": "system", "content": value}}, nil
}

// conversation returns the node's messages in the API's form.
func conversation(ctx context.Context, m *graph.LLM, env script.Env) ([]any, error) {
	stored := storedMessages(env)
	given := stored
	if m.Messages != nil {
		var err error
		given, err = compiled(m.Messages).Eval(ctx, env)
		if err != nil {
			return nil, err
		}
	}
	messages, err := readMessages(given)
	if err != nil {
		return nil, events.Errorf(events.BadValue, "the messages for the model: %v", err)
	}
	return apiMessages(withLatestCalls(messages, stored), m), nil
}

// storedMessages is the field messages of what a task is given, or nil.
func storedMessages(env script.Env) any {
	if env.State == nil {
		input, _ := env.Input.(map[string]any)
		return input[graph.MessagesField]
	}
	messages, _ := env.State.Get(graph.MessagesField)
	return messages
}

func toolDefinitions(tools []*graph.Tool) []any {
	definitions := make([]any, len(tools))
	for i, tool := range tools {
		function := map[string]any{"name": tool.Name, "parameters": jsontext.Value(tool.Parameters.Text)}
		if tool.Description != "" {
			function["description"] = tool.Description
		}
		definitions[i] = map[string]any{"type": "function", "function": function}
	}
	return definitions
}

// recordingMemory keeps what a prompt's scripts have read, which the write then stores.
type recordingMemory struct {
	script.Memory
	recalled []any
}

func (m *recordingMemory) Get(ctx context.Context, namespace any, key string) (any, error) {
	value, err := m.Memory.Get(ctx, namespace, key)
	m.recalled = append(m.recalled, value)
	return value, err
}

func (m *recordingMemory) Search(
	ctx context.Context, namespace any, query string, filter map[string]any, limit int,
) ([]any, error) {
	items, err := m.Memory.Search(ctx, namespace, query, filter, limit)
	m.recalled = append(m.recalled, append([]any{}, items...))
	return items, err
}

// RecalledMemory answers a prompt's scripts as memory answered them for a write, so that
// [BuildPrompt] gives that write's request again.
func RecalledMemory(w *events.Write) script.Memory { return &recalledMemory{left: w.Recalled} }

type recalledMemory struct {
	script.Memory // a prompt's scripts cannot write
	left          []any
}

func (m *recalledMemory) Get(context.Context, any, string) (any, error) {
	if len(m.left) == 0 {
		return nil, errors.New("the write has no record of this read")
	}
	value := m.left[0]
	m.left = m.left[1:]
	return value, nil
}

func (m *recalledMemory) Search(ctx context.Context, _ any, _ string, _ map[string]any, _ int) ([]any, error) {
	value, err := m.Get(ctx, nil, "")
	items, _ := value.([]any)
	return items, err
}
