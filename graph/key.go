package graph

import (
	"context"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/script"
)

const (
	maxKeyBytes = 1 << 10
	// keyExcerptBytes is how much of a bad key an error shows.
	keyExcerptBytes = 200
)

// KeyOf returns the idempotency key of an attempt. It is the task's ID if there is no key script, or if that fails.
func (n *Node) KeyOf(state events.State, input any, task *events.Task) string {
	if n.Key == nil {
		return task.ID
	}
	value, err := n.Key.code().Eval(context.Background(), script.Env{State: state, Input: input, Task: task})
	if err != nil {
		return task.ID
	}
	key, err := KeyText(value)
	if err != nil {
		return task.ID
	}
	return key
}

// KeyText returns the idempotency key that the result of a key script stands for.
func KeyText(key any) (string, error) {
	text, isText := key.(string)
	if !isText {
		encoded, _ := events.AppendValue(nil, key) // a script returns only what JSON holds
		text = string(encoded)
	}
	if !isText && events.Kind(key) != "integer" || text == "" || len(text) > maxKeyBytes {
		excerpt := strings.Join(strings.Fields(phrase.Clip(text, keyExcerptBytes)), " ")
		return "", events.Errorf(events.BadValue,
			"the key script must return a string of 1 to %d bytes, and it returned %q", maxKeyBytes, excerpt)
	}
	return text, nil
}
