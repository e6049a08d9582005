package ops

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/nodes"
)

// PromptsRequest names a step that folded a model's reply, or would have.
type PromptsRequest struct {
	ThreadRequest
	Step int
	Node string // empty for any
}

// Prompt is the request that one task sent to a model.
type Prompt struct {
	Node string
	Body []byte
}

// Prompts rebuilds from the log the last request of each of a step's llm tasks, in the tasks' order.
func (e *Engine) Prompts(ctx context.Context, request PromptsRequest) ([]Prompt, error) {
	if err := e.admitRead(ctx, request.ThreadRequest); err != nil {
		return nil, err
	}
	var steps []int
	var found []*views.Attempt
	for attempt, err := range e.views.Attempts(ctx, request.Thread) {
		if err != nil {
			return nil, err
		}
		if attempt.Node.LLM == nil || attempt.Write.Usage == nil || request.Node != "" && attempt.Node.Name != request.Node {
			continue
		}
		if attempt.Step > request.Step && found != nil {
			break
		}
		steps = append(steps, attempt.Step)
		if attempt.Step == request.Step {
			found = slices.DeleteFunc(found, func(earlier *views.Attempt) bool { return earlier.Task == attempt.Task })
			found = append(found, attempt)
		}
	}
	if found == nil {
		return nil, noPrompt(request, slices.Compact(steps))
	}
	slices.SortStableFunc(found, func(a, b *views.Attempt) int { return a.Position - b.Position })
	prompts := make([]Prompt, len(found))
	for i, attempt := range found {
		body, err := rebuild(ctx, attempt)
		if err != nil {
			return nil, fmt.Errorf("the request of %q at step %d: %w", attempt.Node.Name, attempt.Step, err)
		}
		prompts[i] = Prompt{Node: attempt.Node.Name, Body: body}
	}
	return prompts, nil
}

func rebuild(ctx context.Context, recorded *views.Attempt) ([]byte, error) {
	attempt := &nodes.Attempt{Task: recorded.Message, Node: recorded.Node, Offers: recorded.Offers}
	attempt.State, attempt.Input = recorded.Given()
	prompt, err := nodes.RecordedPrompt(ctx, attempt, recorded.Write)
	if err != nil {
		return nil, err
	}
	return prompt.Encode()
}

func noPrompt(request PromptsRequest, steps []int) error {
	const shown = 20
	who := "a model"
	if request.Node != "" {
		who = fmt.Sprintf("a model for the node %q", request.Node)
	}
	if len(steps) == 0 {
		return refusal.Refused("the thread %q has not asked %s; a subgraph has a thread of its own", request.Thread, who)
	}
	var latest []string
	for _, step := range steps[max(len(steps)-shown, 0):] {
		latest = append(latest, strconv.Itoa(step))
	}
	return refusal.Refused("the thread %q did not ask %s for step %d; the latest steps that did are %s",
		request.Thread, who, request.Step, strings.Join(latest, ", "))
}
