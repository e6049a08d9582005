package httpapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// This file makes the frames of the modes that a chat reads: messages, their pieces, and tool calls.

// tokenType marks the chunks that are a model's tokens.
const tokenType = "AIMessageChunk"

var messageTypes = []string{"ai", "human", "system", "tool"}

// chunkFrames sends a chunk as a custom event, a piece of a message, or both.
func (s *stream) chunkFrames(e *watch.Event, where scope) (frames []frame) {
	chunk, _ := e.Value.(object)
	if chunk["type"] != tokenType {
		custom := fixed(modeCustom, e.Value)
		custom.series, custom.past = fmt.Sprint("custom ", e.Task.ID, e.Task.Attempt), e.Past
		frames = append(frames, custom)
	}
	if !isPiece(chunk) {
		return frames
	}
	piece := object{"type": tokenType, "id": unnamedID(e.Task.ID, e.Task.Attempt), "content": ""}
	maps.Copy(piece, chunk)
	f := s.messageFrame(piece, e.Task, where)
	f.past = e.Past
	return append(frames, f)
}

// isPiece reports whether a chunk has the type of a message, or a content and no type.
func isPiece(chunk object) bool {
	kind, _ := chunk["type"].(string)
	if kind == "" {
		return chunk["content"] != nil && chunk["type"] == nil
	}
	return slices.Contains(messageTypes, strings.ToLower(strings.TrimSuffix(kind, "MessageChunk")))
}

// unnamedID is that of an attempt's pieces which have none. Clients join the pieces that share an ID.
func unnamedID(task string, attempt int) string { return fmt.Sprintf("run-%s-%d", task, attempt) }

func messageSeries(id any) string { return fmt.Sprint("message ", id) }

func (s *stream) messageFrame(message object, task watch.Task, where scope) frame {
	return frame{mode: modeMessages, series: messageSeries(message["id"]), data: func() any {
		return []any{message, object{
			"langgraph_node": task.Node, "langgraph_step": task.Step, "thread_id": where.root, "run_id": s.run,
			"langgraph_checkpoint_ns": where.child(task.Node, task.ID).namespace,
		}}
	}}
}

// returnedFrames tells of the new messages that a step's tasks have returned. It leaves out one
// whose pieces the client has had, which it would join with them.
func (s *stream) returnedFrames(e *watch.Event, where scope) (frames []frame) {
	g := e.Checkpoint.Graph()
	old := sync.OnceValue(func() map[string]bool {
		ids := map[string]bool{}
		for _, message := range messagesIn(g, events.Values(e.Effects.Previous.State())) {
			ids[messageSeries(message["id"])] = true
		}
		return ids
	})
	for _, c := range e.Checkpoint.Contributions {
		task := watch.Task{ID: c.Task, Node: c.Node, Step: e.Record.Step}
		for _, message := range messagesIn(g, c.Updates...) {
			whole := s.messageFrame(message, task, where)
			whole.unless = func() bool {
				cameUnnamed := message["type"] == "ai" && s.sent.has(messageSeries(unnamedID(c.Task, c.Attempt)))
				return cameUnnamed || s.sent.has(whole.series) || old()[whole.series]
			}
			frames = append(frames, whole)
			for _, tool := range toolFrames(message) {
				tool.unless = func() bool { return s.sent.has(tool.series) || old()[whole.series] }
				frames = append(frames, tool)
			}
		}
	}
	return frames
}

// messagesIn lists the messages of states or updates, in the clients' form.
func messagesIn(g *graph.Graph, all ...object) (messages []object) {
	for _, values := range all {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if field := g.Fields[name]; field == nil || field.Reducer != graph.Messages {
				continue
			}
			items, _ := values[name].([]any)
			for _, item := range items {
				message, _ := fold.LangChainMessage(item).(object)
				if kind, _ := message["type"].(string); slices.Contains(messageTypes, kind) {
					messages = append(messages, message)
				}
			}
		}
	}
	return messages
}

// toolFrames starts each call that a model's message makes, and ends the call that a tool's message answers.
func toolFrames(message object) (frames []frame) {
	add := func(event string, id, name any, key string, value any) {
		f := fixed(modeTools, object{"event": event, "toolCallId": id, "name": name, key: value})
		f.series = fmt.Sprint(event, message["id"], id)
		frames = append(frames, f)
	}
	switch {
	case message["type"] == "tool" && message["status"] == "error":
		add("on_tool_error", message["tool_call_id"], message["name"], "error", message["content"])
	case message["type"] == "tool":
		add("on_tool_end", message["tool_call_id"], message["name"], "output", message)
	}
	calls, _ := message["tool_calls"].([]any)
	for _, item := range calls {
		call, _ := item.(object)
		add("on_tool_start", call["id"], call["name"], "input", call["args"])
	}
	return frames
}

// openCallFrames starts again the calls of the last message, since a client forgets them when it resumes.
func openCallFrames(c *fold.Checkpoint) []frame {
	if c == nil {
		return nil
	}
	messages := messagesIn(c.Graph(), events.Values(c.State()))
	if len(messages) == 0 || messages[len(messages)-1]["type"] != "ai" {
		return nil
	}
	return toolFrames(messages[len(messages)-1])
}
