package nodes_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/llmtest"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// llmAttempt asks a model that has the tool "find". keys are more of llm's, and messages are JSON.
func llmAttempt(t *testing.T, url, keys, messages string) *nodes.Attempt {
	t.Helper()
	g, err := graph.Parse("g.yaml", fmt.Appendf(nil, `
name: g
state: {messages: {reducer: messages}}
nodes:
  agent: {llm: {url: %q, model: small, tools: [find], %s}}
  find: {tool: {}, script: "1"}
edges: [{from: START, to: agent}]`, url, keys))
	if err != nil {
		t.Fatal(err)
	}
	list, err := events.ParseValue([]byte(messages))
	if err != nil {
		t.Fatal(err)
	}
	attempt := attemptOf(g.Nodes["agent"])
	attempt.State = events.Object{"messages": list}
	return attempt
}

func askModel(t *testing.T, reply llmtest.Reply) *events.Write {
	return new(nodes.Runner).Run(t.Context(), llmAttempt(t, llmtest.Start(t, reply).URL, "", `["Hi"]`))
}

func rawStream(body string) llmtest.Reply {
	return llmtest.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: body}
}

func TestAReplyThatIsNotWholeIsNoSuccess(t *testing.T) {
	const word = `data: {"choices": [{"delta": {"content": "Half"}}]}` + "\n\n"
	find := []llmtest.Call{{Name: "find", Args: "{}"}}
	for want, c := range map[string]struct {
		reply   llmtest.Reply
		retried bool
		tokens  int64
	}{
		"cut off":                {llmtest.Reply{Calls: find, Finish: "length"}, false, llmtest.OutputTokens},
		"content filter":         {llmtest.Reply{Text: "It is", Finish: "content_filter"}, false, llmtest.OutputTokens},
		"finish reason abort":    {llmtest.Reply{Text: "It is", Finish: "abort"}, true, llmtest.OutputTokens},
		"holds no call":          {llmtest.Reply{Text: "Let me see.", Finish: "tool_calls"}, true, llmtest.OutputTokens},
		"before it began":        {rawStream("data: [DONE]\n\n"), true, 0},
		"connection closed":      {llmtest.Reply{Text: "It is", Break: true}, true, 0},
		"reply was complete":     {rawStream(word + `data: {"choi`), true, 0},
		"no chat completion":     {rawStream(word + "data: <html>\n\n"), true, 0},
		"completion: <html>":     {rawStream("\n<html>\n<p>Sign in"), true, 0},
		"overloaded":             {rawStream(word + `data: {"error": {"message": "overloaded"}}` + "\n\ndata: [DONE]\n\n"), true, 0},
		"refused to answer: No.": {rawStream(`data: {"choices": [{"delta": {"refusal": "No."}}]}` + "\n\ndata: [DONE]\n\n"), false, 0},
		"messages script":        {llmtest.Refusal(400, "This model's maximum context length is 8192 tokens."), false, 0},
		"ends in /v1":            {llmtest.Refusal(404, "Not found."), false, 0},
		"429":                    {llmtest.Refusal(429, "Slow down."), true, 0},
	} {
		write := askModel(t, c.reply)
		failure := wantFailure(t, write, events.NodeError, want)
		usage := write.Usage
		if retried(failure) != c.retried || usage.Model != "small" || usage.OutputTokens != c.tokens || usage.FinishReason != c.reply.Finish {
			t.Errorf("%s: got %s", want, encode(t, write))
		}
	}
}

func TestAStreamThatStallsTimesOut(t *testing.T) {
	stalling := llmtest.Reply{Text: "It is", Hold: make(chan struct{})}
	attempt := llmAttempt(t, llmtest.Start(t, stalling).URL, "", `["Hi"]`)
	attempt.Node.Timeout = 50 * time.Millisecond
	write := new(nodes.Runner).Run(t.Context(), attempt)
	if wantFailure(t, write, events.Timeout, "timeout of 50ms"); write.Usage == nil {
		t.Error("the write does not name the model")
	}
	nodes.SetStallLimit(t, 20*time.Millisecond)
	wantFailure(t, askModel(t, stalling), events.Timeout, "stalled")
}

func TestTheDialectsOfServers(t *testing.T) {
	const (
		first  = `{"id": "a", "function": {"name": "find", "arguments": "{\"n\": 1}"}}`
		second = `{"id": "b", "function": {"name": "find", "arguments": "{\"n\": 2}"}}`
	)
	event := func(calls string) string {
		return `data:{"choices": [{"delta": {"content": null, "tool_calls": [` + calls + `]}}]}`
	}
	for name, reply := range map[string]llmtest.Reply{
		"no index, CRLF and comments": rawStream(": ping\r\n\r\n" + event(first) + "\r\n\r\n" + event(second) + "\r\n\r\ndata: [DONE]"),
		"no [DONE]":                   rawStream(event(first+","+second) + "\n\n" + `data: {"choices": [{"finish_reason": "stop"}]}`),
		"arguments as an object":      rawStream(event(first+`, {"id": "b", "function": {"name": "find", "arguments": {"n": 2}}}`) + "\n\ndata: [DONE]"),
		"one ID twice":                {Calls: []llmtest.Call{{ID: "a", Name: "find", Args: `{"n": 1}`}, {ID: "a", Name: "find", Args: `{"n": 2}`}}},
		"no stream": {
			Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
			Body: `{"choices": [{"message": {"tool_calls": [` + first + "," + second + `]}, "finish_reason": "tool_calls"}]}`,
		},
	} {
		write := askModel(t, reply)
		calls := write.Calls
		if len(calls) != 2 || calls[0].Call.ID == calls[1].Call.ID || encode(t, []any{calls[0].Input.Value, calls[1].Input.Value}) != `[{"n":1},{"n":2}]` {
			t.Errorf("%s: got %s", name, encode(t, write))
		}
	}
}

func TestAConversationIsSentInTheOrderThatTheAPINeeds(t *testing.T) {
	model := llmtest.Start(t, llmtest.Reply{})
	write := new(nodes.Runner).Run(t.Context(), llmAttempt(t, model.URL+"/", "options: {seed: 1, stream_options: null}", `[
		{"type": "tool", "tool_call_id": "trimmed", "content": "orphan"},
		{"type": "ai", "id": "m1", "tool_calls": [{"id": "a", "name": "find", "args": {}}, {"id": "b", "name": "find", "args": {}}]},
		{"type": "human", "name": "Ann Lee", "content": [{"type": "text", "text": "Well?"}]},
		{"type": "tool", "tool_call_id": "b", "content": {"n": 1}, "status": "success"},
		{"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": {"name": "find", "arguments": "{"}}]},
		{"role": "tool", "tool_call_id": "a", "content": "second a"},
		{"type": "ai", "content": "So.", "tool_calls": []}]`))
	if write.Error != nil {
		t.Fatal(write.Error)
	}
	request := model.Requests()[0]
	var sent []string
	for _, m := range request.Messages {
		sent = append(sent, fmt.Sprintf("%s%s %.8s", m.Role, m.ToolCallID, m.Text()))
	}
	want := `assistant |toola Error: t|toolb {"n":1}|user |assistant |toola second a|assistant So.`
	if strings.Join(sent, "|") != want || !strings.Contains(request.Body, `"seed":1,"stream":true,"tools"`) {
		t.Errorf("sent %s", request.Body)
	}
}

func TestContentInPartsGivesItsText(t *testing.T) {
	write := askModel(t, rawStream(`data: {"choices": [{"delta": {"content": [
data: {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "4"}]}}]}

data: {"choices": [{"delta": {"content": "2"}, "finish_reason": "stop"}]}`))
	if got := encode(t, write); !strings.Contains(got, `"content":"42"`) {
		t.Error(got)
	}
}

// sentMessages gives the messages of an attempt's request, as JSON.
func sentMessages(t *testing.T, attempt *nodes.Attempt) string {
	t.Helper()
	prompt, err := nodes.BuildPrompt(t.Context(), attempt, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return encode(t, prompt["messages"])
}

func TestReasoningGoesBackWithTheCallsToTheSameModelOnly(t *testing.T) {
	write := askModel(t, rawStream(`data: {"choices": [{"delta": {"reasoning_content": "Look "}}]}

data: {"choices": [{"delta": {"reasoning_content": "first.", "tool_calls": [
data: {"id": "a", "function": {"name": "find"}, "extra_content": {"google": {"thought_signature": "S"}}}]}}]}

data: {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "{}"}}]}, "finish_reason": "stop"}]}`))
	next := llmAttempt(t, "http://127.0.0.1", "", encode(t, write.Update["messages"]))
	want := `[{"content":null,"reasoning_content":"Look first.","role":"assistant",` +
		`"tool_calls":[{"extra_content":{"google":{"thought_signature":"S"}},"function"`
	if got := sentMessages(t, next); !strings.HasPrefix(got, want) {
		t.Error(got)
	}
	next.Node.LLM.Model = "other"
	if got := sentMessages(t, next); strings.Contains(got, "_content") {
		t.Error(got)
	}
}

func TestATrimDoesNotHideTheLatestResults(t *testing.T) {
	const chat = `["Hi", {"type": "ai", "tool_calls": [{"id": "a", "name": "find"}, {"id": "b", "name": "find"}]},
		{"type": "tool", "tool_call_id": "a", "content": "1"}, {"type": "tool", "tool_call_id": "b", "content": "2"}]`
	want := `[{"content":null,"role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"find"},` +
		`"id":"b","type":"function"}]},{"content":"2","role":"tool","tool_call_id":"b"}]`
	got := sentMessages(t, llmAttempt(t, "http://127.0.0.1", `messages: 'state["messages"][-1:]'`, chat))
	if got != want {
		t.Error(got)
	}
}

func TestARequestIsBuiltAgainFromWhatItsWriteRecalled(t *testing.T) {
	model := llmtest.Start(t, llmtest.Reply{Text: "Hello."})
	runner := &nodes.Runner{Memory: memory.New(natstest.Open(t, streams.Config{LazySync: true}), memory.Options{})}
	remember := &graph.Node{Kind: graph.ScriptNode, Script: compile(t, script.Node, `memory.put("n", "k", "likes tea")`)}
	wantUpdate(t, runner.Run(t.Context(), attemptOf(remember)), "{}")
	attempt := llmAttempt(t, model.URL, `system: 'str([memory.get("n", "k"), memory.get("n", "none"), memory.search("n")])'`, `["Hi"]`)
	data, _ := runner.Run(t.Context(), attempt).Encode()
	write, err := events.ParseOutput(data)
	if err != nil || write.Error != nil {
		t.Fatalf("%s: %v", data, err)
	}
	prompt, err := nodes.BuildPrompt(t.Context(), attempt, attempt.Node.LLM.Tools, nodes.RecalledMemory(write))
	if err != nil {
		t.Fatal(err)
	}
	again, err := prompt.Encode()
	if sent := model.Requests()[0].Body; err != nil || string(again) != sent || !strings.Contains(sent, "likes tea") {
		t.Errorf("sent %s, and built %s (%v)", sent, again, err)
	}
}
