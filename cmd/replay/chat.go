package main

import (
	"fmt"
	"strings"

	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/views"
)

// describeStepChange gives each chat message a line, since its JSON would be cut before the part that matters.
func describeStepChange(c views.Change) []string {
	messages, isList := c.To.Value.([]any)
	if c.Op != views.Merged || !isList { // only the messages reducer merges a list
		return []string{describeChange(c, briefBytes)}
	}
	return some(messages, func(message any) string { return c.Path + " += " + describeMessage(message) })
}

// describeMessage gives `human: "Hello"`, `ai calls lookup {"id": "A1"}` or `tool lookup: "Found"`.
func describeMessage(v any) string {
	message, _ := fold.LangChainMessage(v).(map[string]any)
	speaker, _ := message["type"].(string)
	content, hasContent := message["content"]
	if speaker == "" || !hasContent {
		return preview(v, briefBytes)
	}
	if name, _ := message["name"].(string); name != "" {
		speaker += " " + name
	}
	if message["status"] == "error" {
		speaker += " failed"
	}
	speaker = abridge(speaker, briefBytes)
	calls, _ := message["tool_calls"].([]any)
	if len(calls) == 0 {
		return speaker + ": " + preview(content, briefBytes)
	}
	called := strings.Join(some(calls, describeCall), ", ")
	if content == "" {
		return fmt.Sprintf("%s calls %s", speaker, called)
	}
	return fmt.Sprintf("%s: %s, and calls %s", speaker, preview(content, briefBytes), called)
}

func describeCall(v any) string {
	call, _ := v.(map[string]any)
	name, _ := call["name"].(string)
	if name == "" {
		return preview(v, briefBytes)
	}
	return abridge(name, briefBytes) + " " + preview(call["args"], briefBytes)
}

// argumentsAsked returns the arguments of a tool's call, if a question is only whether its node may make that call.
func argumentsAsked(node string, question any) (arguments string, isCall bool) {
	whole, _ := question.(map[string]any)
	calls := views.CallsToConfirm(question)
	if len(whole) != 2 || whole["review_configs"] == nil || len(calls) != 1 || calls[0]["name"] != node {
		return "", false
	}
	return preview(calls[0]["args"], longBytes), true
}
