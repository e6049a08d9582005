package nodes

import (
	"cmp"
	"context"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// RecordedPrompt builds the request of an llm node's attempt again, from its write and its Offers.
// It needs neither memory, nor a server, nor the environment.
func RecordedPrompt(ctx context.Context, a *Attempt, w *events.Write) (Prompt, error) {
	tools, err := Tools(a.Node.LLM, a.Offers)
	if err != nil {
		return nil, err
	}
	prompt, err := BuildPrompt(ctx, a, tools, RecalledMemory(w))
	if err == nil && strings.Contains(a.Node.LLM.Model, "${") {
		prompt["model"] = cmp.Or(w.Usage.Requested, w.Usage.Model)
	}
	return prompt, err
}
