package foldgraph

import (
	"encoding/json"
	"maps"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/foldgraph/foldgraph/internal/govalue"
)

// Model is what an LLM node asks: a model at an OpenAI-compatible API. ${NAME} in URL, Name,
// APIKey or a header is read from the environment at each call, and is never stored.
type Model struct {
	URL     string            `json:"url"` // up to /v1
	Name    string            `json:"model"`
	APIKey  string            `json:"api_key,omitempty"` // a variable, such as "${LLM_KEY}"
	Headers map[string]string `json:"headers,omitempty"`

	System   string `json:"system,omitempty"`   // a script that gives the system message
	Messages string `json:"messages,omitempty"` // a script that gives the messages to send

	Tools     []Target       `json:"-"`                    // from [Tool] or [Builder.MCP], or with [AsTool]
	MaxRounds int            `json:"max_rounds,omitempty"` // replies in a row that may call tools; 100 by default
	Schema    any            `json:"schema,omitempty"`     // that the reply must fit: [SchemaOf], a map or JSON text
	Options   map[string]any `json:"options,omitempty"`    // other keys of the request
}

// LLM adds a node that sends the field "messages" to a model, and appends the reply. It runs again after
// the tools that a reply calls, and follows its edges after one that calls none. With a [Response] it
// appends nothing, and that script's reply is the message, or with a Schema the object.
func (b *Builder[S]) LLM(name string, model Model, options ...NodeOption) Name {
	keys := b.draft.encodeKeys(name, model)
	keys["tools"] = b.draft.names("node "+name, model.Tools...)
	return b.add(name, "llm", keys, options)
}

// MCPServer is a server of the Model Context Protocol: at a URL, or a Command that the engine starts.
// ${NAME} in those, in a header or in Env is read from the environment, and is never stored.
type MCPServer struct {
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Command []string          `json:"command,omitempty"` // a program and its arguments
	Env     map[string]string `json:"env,omitempty"`     // the only credentials that the command gets

	Tools  []string `json:"tools,omitempty"`  // the only ones to use; all by default
	Prefix string   `json:"prefix,omitempty"` // of the names that a model is shown
}

// MCP adds a node that calls a server's tools. In a [Model]'s Tools it offers them all, and each call is a
// task with this node's options. Reached by an edge, it calls the one tool that the server's Tools names.
func (b *Builder[S]) MCP(name string, server MCPServer, options ...NodeOption) Name {
	return b.add(name, "mcp", b.draft.encodeKeys(name, server), options)
}

// Tool adds a Go function that a model may call. In is a struct or a map of the arguments, and
// the model is shown its [SchemaOf]. Out is any value: the model gets a string as it is, and
// anything else as JSON. It gets an error too, once the task has used its attempts.
func Tool[S, In, Out any](b *Builder[S], name, description string, run Func[In, Out], options ...NodeOption) Name {
	options = append([]NodeOption{AsTool(description, schemaOf(planOf[In]().Deref()))}, options...)
	n := b.draft.add(name, "func", name, options)
	n.run = adapt(run)
	if run == nil {
		b.draft.fault("%v: its function is nil", n)
	}
	if err := planOf[Out]().Unfit; err != nil {
		b.draft.fault("%v: what it returns: %v", n, err)
	}
	return Name(name)
}

// AsTool lets a model call a node of any kind, with the arguments as its state.
// parameters is [SchemaOf] them, or their JSON Schema as a map or as text, or nil for none.
func AsTool(description string, parameters any) NodeOption {
	return func(n *node) {
		n.setToolKeys(n.draft.encodeKeys(n.name, map[string]any{"description": description, "parameters": parameters}))
	}
}

// Confirm makes each call of a tool ask the user first. [Answer] it with true or false, or
// as LangChain's approval UI does.
func Confirm() NodeOption {
	return func(n *node) { n.setToolKeys(map[string]any{"approve": true}) }
}

// Approve makes each call of a tool wait for an approval, whose scripts see the arguments as state.
func Approve(approval Approval) NodeOption {
	return func(n *node) { n.setToolKeys(map[string]any{"approve": n.draft.encodeKeys(n.name, approval.keys())}) }
}

func (n *node) setToolKeys(keys map[string]any) {
	tool, _ := n.definition["tool"].(map[string]any)
	if tool == nil {
		tool = map[string]any{}
	}
	maps.Copy(tool, keys)
	n.definition["tool"] = tool
}

// SchemaOf gives the JSON Schema of a struct, with its fields in their order. Each is required unless
// its json tag has omitempty or omitzero, and a jsonschema tag describes it to the model.
func SchemaOf[T any]() any { return schemaOf(planOf[T]().Deref()) }

func schemaOf(p *govalue.Plan) any { return typeSchema{p} }

// typeSchema becomes text in a definition, which keeps the order of its keys.
type typeSchema struct{ of *govalue.Plan }

// MarshalText implements [encoding.TextMarshaler].
func (s typeSchema) MarshalText() ([]byte, error) {
	schema, err := jsonschema.ForType(s.of.Type, nil)
	if err != nil {
		return nil, err
	}
	if schema.Type == "object" && schema.Properties == nil { // some APIs demand the key
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	return json.Marshal(schema)
}
