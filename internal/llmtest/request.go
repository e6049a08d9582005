package llmtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

// Request is one request for a completion.
type Request struct {
	Index  int         `json:"-"` // among the server's, from 0
	Header http.Header `json:"-"`
	Body   string      `json:"-"`

	Model    string
	Messages []Message `json:"-"`
	Tools    []struct {
		Function struct {
			Name, Description string
			Parameters        json.RawMessage
		}
	}
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// Message has all the keys that the API takes in one.
type Message struct {
	Role, Name string
	Content    any
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID, Type string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// Text is the content, if that is a text.
func (m Message) Text() string {
	text, _ := m.Content.(string)
	return text
}

// Last is the request's last message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

var namePattern = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func parseRequest(body []byte) (Request, error) {
	var whole struct {
		Request
		Messages json.RawMessage
	}
	if err := json.Unmarshal(body, &whole); err != nil {
		return Request{}, err
	}
	r := whole.Request
	r.Body = string(body)
	messages := json.NewDecoder(bytes.NewReader(whole.Messages))
	messages.DisallowUnknownFields()
	if err := messages.Decode(&r.Messages); err != nil {
		return r, fmt.Errorf("messages: %w", err)
	}
	if r.Model == "" || len(r.Messages) == 0 || r.Tools != nil && len(r.Tools) == 0 {
		return r, errors.New("the model, the messages or the tools are empty")
	}
	for _, tool := range r.Tools {
		if !namePattern.MatchString(tool.Function.Name) {
			return r, fmt.Errorf("%q cannot name a tool", tool.Function.Name)
		}
	}
	return r, checkMessages(r.Messages)
}

func checkMessages(messages []Message) error {
	var unanswered []string
	for i, m := range messages {
		if err := m.check(); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
		at := slices.Index(unanswered, m.ToolCallID)
		switch {
		case m.Role == "tool" && at < 0:
			return fmt.Errorf("messages[%d]: it answers no open call of the message before it", i)
		case m.Role == "tool":
			unanswered = slices.Delete(unanswered, at, at+1)
		case len(unanswered) > 0:
			return fmt.Errorf("messages[%d]: the calls %v before it have no tool message", i, unanswered)
		}
		for _, call := range m.ToolCalls {
			if slices.Contains(unanswered, call.ID) {
				return fmt.Errorf("messages[%d]: two calls have the ID %q", i, call.ID)
			}
			unanswered = append(unanswered, call.ID)
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("the calls %v have no tool message", unanswered)
	}
	return nil
}

func (m Message) check() error {
	_, isText := m.Content.(string)
	_, isParts := m.Content.([]any)
	switch {
	case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, m.Role):
		return fmt.Errorf("%q is no role", m.Role)
	case !isText && !isParts && (m.Content != nil || len(m.ToolCalls) == 0):
		return errors.New("its content is neither a text nor a list of parts")
	case m.ToolCalls != nil && (len(m.ToolCalls) == 0 || m.Role != "assistant"):
		return errors.New("its tool_calls are empty, or not an assistant's")
	case m.Name != "" && !namePattern.MatchString(m.Name):
		return fmt.Errorf("%q cannot name its author", m.Name)
	}
	for _, call := range m.ToolCalls {
		named := call.ID != "" && call.Type == "function" && namePattern.MatchString(call.Function.Name)
		if !named || !json.Valid([]byte(call.Function.Arguments)) {
			return fmt.Errorf("the call %+v lacks its ID, its type, a valid name or JSON arguments", call)
		}
	}
	return nil
}
