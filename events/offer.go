package events

// Offer is the tools that a node's server had when a model was asked.
type Offer struct {
	Node   string `json:"node"`
	Digest Digest `json:"digest"` // of Tools
	// Tools is left out if the thread has folded a write that holds them.
	Tools []OfferedTool `json:"tools,omitzero"`
}

// OfferedTool is one tool of a server.
type OfferedTool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Parameters  string `json:"parameters"` // a JSON Schema, as text
}

// NewOffer returns an offer that holds its tools.
func NewOffer(node string, tools []OfferedTool) Offer {
	tools = append([]OfferedTool{}, tools...)
	data, _ := Marshal(tools) // texts always encode
	return Offer{Node: node, Digest: DigestOf(data), Tools: tools}
}
