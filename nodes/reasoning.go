package nodes

import "github.com/foldgraph/foldgraph/graph"

// reasoning is what a thinking model has sent beside its calls. Its server refuses their results without it,
// and another server may refuse it, so it goes back only to a node that names the same model.
type reasoning struct {
	text   string         // reasoning_content, as of DeepSeek and Kimi
	extras map[string]any // each call's extra_content by its ID, which holds Gemini's thought signature
}

// stored gives the additional_kwargs of the message.
func (r reasoning) stored(m *graph.LLM) map[string]any {
	kwargs := map[string]any{"model": m.Model}
	if r.text != "" {
		kwargs["reasoning_content"] = r.text
	}
	if len(r.extras) > 0 {
		kwargs["extra_content"] = r.extras
	}
	return kwargs
}

// reasoningFor reads it from a message's additional_kwargs. It is empty if it is another model's.
func reasoningFor(m *graph.LLM, kwargs map[string]any) reasoning {
	if textAt(kwargs, "model") != m.Model {
		return reasoning{}
	}
	extras, _ := kwargs["extra_content"].(map[string]any)
	return reasoning{textAt(kwargs, "reasoning_content"), extras}
}
