package nodes

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// noResult stands for the tool message of a call whose superstep was dropped.
const noResult = "Error: the run was stopped before this call's result was recorded. " +
	"It may or may not have been made."

// apiRoles gives the API's role for each of LangChain's types, and for each role.
var apiRoles = map[string]string{
	"human": "user", "user": "user", "ai": "assistant", "assistant": "assistant",
	"system": "system", "developer": "developer", "tool": "tool",
}

var notInToolName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// message is one of a conversation, whether it was written in LangChain's form or in the API's.
type message struct {
	role    string
	name    string
	content any
	calls   []*toolCall    // an assistant's
	callID  string         // of the call that a tool message answers
	kwargs  map[string]any // LangChain's additional_kwargs
}

type toolCall struct {
	id, name string
	args     any      // an object
	answer   *message // nil if it has none
}

// readMessages reads a list of messages, or one alone. A text is the user's.
func readMessages(given any) ([]*message, error) {
	items, isList := given.([]any)
	if !isList && given != nil {
		items = []any{given}
	}
	messages := make([]*message, len(items))
	for i, item := range items {
		var err error
		messages[i], err = readMessage(item)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	return messages, nil
}

func readMessage(item any) (*message, error) {
	fields, _ := item.(map[string]any)
	if text, isText := item.(string); isText {
		fields = map[string]any{"role": "user", "content": text}
	} else if pair, _ := item.([]any); len(pair) == 2 {
		fields = map[string]any{"role": pair[0], "content": pair[1]}
	}
	m := &message{
		role: apiRoles[cmp.Or(textAt(fields, "role"), textAt(fields, "type"))],
		name: textAt(fields, "name"), content: fields["content"], callID: textAt(fields, "tool_call_id"),
	}
	if m.role == "" {
		return nil, fmt.Errorf(`it has no role of user, assistant, system or tool, and is %s; `+
			`write it as {"role": "user", "content": ...}`, excerpt(textOf(item)))
	}
	m.kwargs, _ = fields["additional_kwargs"].(map[string]any)
	for _, key := range []string{"tool_calls", "invalid_tool_calls"} {
		calls, _ := fields[key].([]any)
		for _, call := range calls {
			m.calls = append(m.calls, readToolCall(call))
		}
	}
	return m, nil
}

// readToolCall leaves out arguments that are no JSON object, since some servers refuse a history that has them.
func readToolCall(item any) *toolCall {
	fields, _ := item.(map[string]any)
	call := &toolCall{id: textAt(fields, "id"), name: textAt(fields, "name"), args: fields["args"]}
	if function, inAPIForm := fields["function"].(map[string]any); inAPIForm {
		call.name, call.args = textAt(function, "name"), function["arguments"]
	}
	if text, isText := call.args.(string); isText {
		call.args, _ = events.ParseValue([]byte(text))
	}
	if events.Kind(call.args) != "object" {
		call.args = map[string]any{}
	}
	return call
}

func textAt(object map[string]any, key string) string {
	text, _ := object[key].(string)
	return text
}

// withLatestCalls puts back the reply that made the latest calls, if a trim has kept only their results.
// Those would be left out, and the model would call the tools again.
func withLatestCalls(messages []*message, stored any) []*message {
	start := len(messages)
	for start > 0 && messages[start-1].role == "tool" {
		start--
	}
	results := messages[start:]
	if len(results) == 0 || slices.ContainsFunc(messages, func(m *message) bool { return len(m.calls) > 0 }) {
		return messages
	}
	reply := &message{role: "assistant"}
	if latest := lastBeforeResults(stored); latest != nil {
		reply.calls, reply.kwargs = latest.calls, latest.kwargs
	}
	reply.calls = slices.DeleteFunc(reply.calls, func(call *toolCall) bool {
		return !slices.ContainsFunc(results, func(m *message) bool { return m.callID == call.id })
	})
	if len(reply.calls) == 0 {
		return messages
	}
	return slices.Insert(messages, start, reply)
}

// lastBeforeResults is the last stored message that is no tool's, or nil.
func lastBeforeResults(stored any) *message {
	items, _ := stored.([]any)
	for _, item := range slices.Backward(items) {
		m, err := readMessage(item)
		if err != nil || m.role != "tool" {
			return m
		}
	}
	return nil
}

// apiMessages gives a conversation as a strict API needs it: each call is answered once, directly after the
// message that makes it, and no tool message stands elsewhere. A cancel, a trim or a parallel write can upset that.
func apiMessages(messages []*message, model *graph.LLM) []any {
	latest := map[string]*toolCall{} // some servers use an ID again in a later reply
	for _, m := range messages {
		if call := latest[m.callID]; m.role == "tool" && call != nil {
			call.answer = m
		}
		for _, call := range m.calls {
			latest[call.id] = call
		}
	}
	var sent []any
	for _, m := range messages {
		if m.role == "tool" {
			continue
		}
		sent = append(sent, m.forAPI(model))
		for _, call := range m.calls {
			sent = append(sent, call.answerForAPI())
		}
	}
	return sent
}

func (m *message) forAPI(model *graph.LLM) map[string]any {
	sent := map[string]any{"role": m.role, "content": contentForAPI(m.content)}
	if graph.IsToolName(m.name) {
		sent["name"] = m.name
	}
	if len(m.calls) == 0 {
		return sent
	}
	thought := reasoningFor(model, m.kwargs)
	if thought.text != "" {
		sent["reasoning_content"] = thought.text
	}
	calls := make([]any, len(m.calls))
	for i, call := range m.calls {
		calls[i] = call.forAPI(thought.extras[call.id])
	}
	sent["tool_calls"] = calls
	if sent["content"] == "" {
		sent["content"] = nil
	}
	return sent
}

func (c *toolCall) forAPI(extra any) map[string]any {
	args := c.args
	if c.answer != nil && c.answer.kwargs["edited_args"] != nil { // the model sees the call as it was made
		args = c.answer.kwargs["edited_args"]
	}
	function := map[string]any{"name": asToolName(c.name), "arguments": textOf(args)}
	sent := map[string]any{"id": c.id, "type": "function", "function": function}
	if extra != nil {
		sent["extra_content"] = extra
	}
	return sent
}

// asToolName makes a name one that the API takes.
func asToolName(name string) string {
	return fmt.Sprintf("%.64s", notInToolName.ReplaceAllString(cmp.Or(name, "_"), "_"))
}

func (c *toolCall) answerForAPI() map[string]any {
	var content any = noResult
	if c.answer != nil {
		content = contentForAPI(c.answer.content)
	}
	return map[string]any{"role": "tool", "tool_call_id": c.id, "content": content}
}

// contentForAPI passes a list of typed parts on, and makes a text of anything else.
func contentForAPI(content any) any {
	if content == nil {
		return ""
	}
	parts, _ := content.([]any)
	for _, part := range parts {
		if fields, _ := part.(map[string]any); textAt(fields, "type") == "" {
			return textOf(content)
		}
	}
	if len(parts) > 0 {
		return parts
	}
	return textOf(content)
}

// roundsOfCalls counts the replies that have called tools since the last one that did not, or the user's last message.
func roundsOfCalls(stored any) (rounds int) {
	items, _ := stored.([]any)
	for i := len(items) - 1; i >= 0; i-- {
		m, err := readMessage(items[i])
		if err != nil || m.role != "tool" && len(m.calls) == 0 {
			break
		}
		if len(m.calls) > 0 {
			rounds++
		}
	}
	return rounds
}
