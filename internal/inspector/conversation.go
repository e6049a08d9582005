package inspector

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

const (
	shownMessages = 50
	contentBytes  = 32 << 10
)

type conversation struct {
	Messages []*message `json:"messages"`
	Earlier  int        `json:"earlier"` // messages that are left out
}

type message struct {
	Role  string     `json:"role"` // or LangChain's type
	Name  string     `json:"name,omitzero"`
	Text  string     `json:"text"`
	Cut   bool       `json:"cut,omitzero"`
	Parts []string   `json:"parts,omitempty"` // the types of the blocks that are no text
	Calls []toolCall `json:"calls,omitempty"`
	Error bool       `json:"error,omitzero"`
}

type toolCall struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitzero"`
	Args        *plain   `json:"args"`
	Result      *message `json:"result,omitzero"`
}

func toolCallOf(call any, limit int) toolCall {
	object, _ := call.(map[string]any)
	return toolCall{
		Name: textAt(call, "name"), Description: textAt(call, "description"), Args: plainOf(object["args"], limit),
	}
}

// conversationField names the field that holds a checkpoint's conversation, if any does.
func conversationField(c *fold.Checkpoint) (found string) {
	for _, name := range c.State().Names() {
		field := c.Graph().Fields[name]
		if field != nil && field.Reducer == graph.Messages && (found == "" || name == "messages") {
			found = name
		}
	}
	return found
}

// conversationOf returns the last messages at a step, and as many more as the parameter more says.
// A tool's message goes with its call.
func conversationOf(t *views.Timeline, r *http.Request) (*conversation, error) {
	more, err := natural(r, "more")
	if err != nil {
		return nil, err
	}
	detail, err := chosenStep(t, r)
	if err != nil {
		return nil, err
	}
	value, _ := detail.Made.State().Get(conversationField(detail.Made))
	items, _ := value.([]any)
	c := &conversation{Earlier: max(0, len(items)-shownMessages-min(more, len(items)))}
	unanswered := map[string]*toolCall{}
	for _, item := range items[c.Earlier:] {
		stored, _ := fold.LangChainMessage(item).(map[string]any)
		m := messageOf(stored)
		if id := textAt(stored, "tool_call_id"); id != "" && unanswered[id] != nil {
			unanswered[id].Result, unanswered[id] = m, nil
			continue
		}
		calls := slices.Concat(listAt(stored, "tool_calls"), listAt(stored, "invalid_tool_calls"))
		m.Calls = make([]toolCall, len(calls))
		for i, call := range calls {
			m.Calls[i] = toolCallOf(call, plainBytes)
			unanswered[textAt(call, "id")] = &m.Calls[i]
		}
		c.Messages = append(c.Messages, m)
	}
	return c, nil
}

func messageOf(stored map[string]any) *message {
	m := &message{
		Role: cmp.Or(textAt(stored, "role"), textAt(stored, "type")), Name: textAt(stored, "name"),
		Error: stored["status"] == "error",
	}
	blocks, isList := stored["content"].([]any)
	if !isList && stored["content"] != nil {
		blocks = []any{typed(stored["content"])}
	}
	var texts []string
	for _, block := range blocks {
		text, isText := block.(string)
		if isText || textAt(block, "text") != "" {
			texts = append(texts, text+textAt(block, "text"))
		} else {
			m.Parts = append(m.Parts, textAt(block, "type"))
		}
	}
	whole := strings.Join(texts, "\n")
	m.Text = phrase.Prefix(whole, contentBytes)
	m.Cut = len(m.Text) < len(whole)
	return m
}

// piece is some of a message that a model is still writing.
type piece struct {
	Task    string `json:"task"`
	Step    int    `json:"step"`    // that will hold the message
	Message string `json:"message"` // its ID; a retry has another
	Text    string `json:"text"`
}

// live sends a line for each piece, until the run stops, the client leaves or its session ends.
func (in *inspector) live(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	named := in.named(r)
	header, err := in.Engine.Header(ctx, named)
	if err != nil {
		fail(w, err)
		return
	}
	request := ops.WatchRequest{Caller: named.Caller, Thread: named.Thread}
	request.Options.Since = header.Time.Std()
	watcher, err := in.Engine.Watch(ctx, request)
	if err != nil {
		fail(w, err)
		return
	}
	defer watcher.Close()
	if session := guard.SessionOf(r); session != nil {
		go func() {
			session.Wait(ctx)
			cancel()
		}()
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no")
	for isRunning := watcher.Origin.Status == events.Running; isRunning; {
		_ = http.NewResponseController(w).Flush() // a client that has gone ends the context
		event, err := watcher.Next(ctx)
		if err != nil {
			return
		}
		if textAt(event.Value, "type") == "AIMessageChunk" {
			chunk := event.Value
			line, _ := events.Marshal(piece{event.Task.ID, event.Task.Step, textAt(chunk, "id"), textAt(chunk, "content")})
			_, _ = w.Write(append(line, '\n'))
		}
		isRunning = event.Status == "" || event.Status == events.Running
	}
}
