package graph

import (
	"regexp"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/internal/script"
)

// MessagesField is the field of the state that holds a model's conversation.
const MessagesField = "messages"

const (
	llmTimeout       = 5 * time.Minute
	llmAttempts      = 3
	defaultMaxRounds = 100
)

var (
	llmKeys = []string{
		"url", "model", "api_key", "headers", "system", "messages", "tools", "schema", "options", "max_rounds",
	}
	onlyVariable = regexp.MustCompile(`^` + variablePattern.String() + `$`)
)

// LLM is the model that an llm node asks. ${NAME} in URL, APIKey, Headers and Model is filled in at call time.
type LLM struct {
	URL      string // of an OpenAI-compatible API, up to /v1
	APIKey   string // empty, or one variable
	Headers  map[string]string
	Model    string
	System   *Script // makes the system message; may be nil
	Messages *Script // makes the conversation; nil: the field
	Tools    []*Tool // in the order of the node's Calls
	Servers  []*Node // the mcp nodes among its Calls, whose tools are known only at run time
	Schema   *Schema // of a structured reply; may be nil
	Options  map[string]any
	// MaxRounds is how many replies in a row may call tools.
	MaxRounds int
	// Kept lists the fields that a node without a response writes: the conversation, and the schema's properties.
	Kept []string
}

func (s section) readLLM(n *Node) {
	m := &LLM{}
	n.LLM = m
	node := s
	s, ok := s.option("llm", llmKeys)
	if !ok {
		return
	}
	s.require("url", "give the address of an OpenAI-compatible API, up to /v1")
	s.require("model", "name the model")
	m.URL, m.Model, m.Headers = s.name("url", checkURL), s.name("model", checkName), s.readHeaders()
	m.APIKey = s.text("api_key")
	if m.APIKey != "" && !onlyVariable.MatchString(m.APIKey) {
		s.lint(s.valueAt("api_key"), "api_key: a definition is stored, so it cannot hold the key; "+
			"name an environment variable, as in ${LLM_KEY}, or leave it out")
	}
	if s.body.has("system") {
		m.System = s.compile("system", script.Prompt)
	}
	if s.body.has("messages") {
		m.Messages = s.compile("messages", script.Prompt)
	}
	if s.body.has("schema") {
		m.Schema = s.readSchema("schema")
	}
	if tools := s.set("tools", s.nodeName("")); len(tools) > 0 {
		n.Calls = tools
	}
	m.MaxRounds = s.count("max_rounds", defaultMaxRounds)
	m.Options = s.readOptions()
	s.checkConversation(n)
	if node.body.entry("response").value == nil {
		node.keepModelReply(n)
	}
}

func (s section) readOptions() map[string]any {
	options := map[string]any{}
	for _, e := range s.entries("options", "{temperature: 0}") {
		switch e.key {
		case "model", "messages", "tools":
			s.lint(e.at, "options: %q is the node's own key; move it out of options", e.key)
		case "n":
			s.lint(e.at, `options: a node takes one reply, so leave "n" out; for several, Send to it several times`)
		}
		options[e.key] = e.value.value()
	}
	return options
}

// checkConversation checks that the node has messages to read, and with tools, a place for their results.
func (s section) checkConversation(n *Node) {
	field := s.graph.Fields[MessagesField]
	reads := n.Reads == nil || slices.Contains(n.Reads, MessagesField)
	writes := n.Writes == nil || slices.Contains(n.Writes, MessagesField)
	const declare = "declare messages: {reducer: messages} under state"
	switch {
	case n.Calls != nil && (field == nil || field.Reducer != Messages):
		s.fault(s.valueAt("tools"), "tools: their calls and results are kept in the field messages; "+declare)
	case n.Calls != nil && (!reads || !writes):
		s.fault(s.valueAt("tools"), "tools: their calls and results are kept in the field messages; "+
			"add it to the node's reads and writes")
	case field != nil && field.Reducer == NoReducer && writes && !s.stored:
		s.graph.Warnings = append(s.graph.Warnings, s.report(s.at,
			"the field messages has no reducer, so a reply would replace the conversation; "+declare))
	}
}

// keepModelReply finds the fields that a node without a response writes.
func (s section) keepModelReply(n *Node) {
	var properties object
	if schema := n.LLM.Schema; schema != nil {
		properties, _ = schema.Value.(object)["properties"].(object)
	}
	for _, field := range slices.Sorted(slices.Values(s.fieldNames)) {
		_, isProperty := properties[field]
		if (isProperty || field == MessagesField) && (n.Writes == nil || slices.Contains(n.Writes, field)) {
			n.LLM.Kept = append(n.LLM.Kept, field)
		}
	}
	s.written[n.Name] = append(s.written[n.Name], n.LLM.Kept...)
	if n.LLM.Kept == nil && n.Calls == nil && n.Tool == nil && !s.misspelt("response") {
		s.lint(s.at, `nothing keeps the model's reply; declare messages: {reducer: messages} under state, `+
			`or give the node a response, such as '{"answer": reply["content"]}'`)
	}
}

func (r *reader) canonicalLLM(n *Node) any {
	m := n.LLM
	o := object{"url": m.URL, "model": m.Model}
	put(o, "api_key", m.APIKey, "")
	put(o, "max_rounds", int64(m.MaxRounds), defaultMaxRounds)
	putHeaders(o, m.Headers)
	putList(o, "tools", valuesOf(n.Calls))
	if m.Schema != nil {
		o["schema"] = m.Schema.Text
	}
	if len(m.Options) > 0 {
		o["options"] = m.Options
	}
	r.putScripts(o, map[string]*Script{"system": m.System, "messages": m.Messages})
	return o
}
