package events

// Call marks a task that another node's write has called. Its outcome goes back to that node.
type Call struct {
	Caller string `json:"caller,omitzero"` // the node that runs again afterwards; the fold fills it in
	ID     string `json:"id"`              // the caller's own name for this call
	Name   string `json:"name"`            // of what it asked for
	Tool   string `json:"tool,omitzero"`   // the called node's name for that, if it has another
}

// Usage is what one attempt has spent on a model, whether or not it succeeded.
type Usage struct {
	Model        string `json:"model,omitzero"`
	Requested    string `json:"requested,omitzero"` // the name that a variable gave, if the server reported another
	FinishReason string `json:"finish_reason,omitzero"`
	InputTokens  int64  `json:"input_tokens,omitzero"`
	OutputTokens int64  `json:"output_tokens,omitzero"`
}

func (c *Call) value() map[string]any {
	keys := map[string]any{"id": c.ID, "name": c.Name}
	if c.Caller != "" {
		keys["caller"] = c.Caller
	}
	if c.Tool != "" {
		keys["tool"] = c.Tool
	}
	return keys
}

// callOf reads a call from its JSON value. It is nil for anything but an object.
func callOf(value any) *Call {
	keys, isObject := value.(map[string]any)
	if !isObject {
		return nil
	}
	call := new(Call)
	call.Caller, _ = keys["caller"].(string)
	call.ID, _ = keys["id"].(string)
	call.Name, _ = keys["name"].(string)
	call.Tool, _ = keys["tool"].(string)
	return call
}
