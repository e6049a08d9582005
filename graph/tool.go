package graph

import (
	"regexp"
	"slices"
)

// noParameters is the schema of a tool that declares none.
const noParameters = `{"type":"object","properties":{}}`

var (
	toolKeys = []string{"description", "parameters", "approve"}
	// toolName is what models' APIs allow.
	toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

// Tool is how a model is offered a node.
type Tool struct {
	Name        string // that the model calls it by
	Node        string
	OnServer    string // its name at an MCP server, if that is another
	Description string
	Parameters  *Schema
	// Asks is set if each call waits for a yes: to Approval, or without that to a plain interrupt.
	Asks     bool
	Approval *Approval
}

// IsToolName reports whether a model's API takes a text as the name of a tool, or of a message's author.
func IsToolName(name string) bool { return toolName.MatchString(name) }

func (s section) readTool(n *Node) {
	if s.body.entry("tool").value == nil {
		return
	}
	s, ok := s.option("tool", toolKeys)
	if !ok {
		return
	}
	if !IsToolName(n.Name) {
		s.lint(s.at, "a tool's name has up to 64 letters, digits, dashes and underscores; rename the node")
	}
	t := plainTool(n.Name)
	t.Description = s.prose("description")
	if s.body.has("parameters") {
		t.Parameters = s.readSchema("parameters")
	}
	s.refuseEmpty("approve", "write true, or give it an approval's keys")
	if it := s.body.get("approve"); it != nil && it.shape == objectShape {
		rules, _ := s.option("approve", approvalKeys)
		t.Asks, t.Approval = true, rules.readApprovalRules()
	} else {
		t.Asks = s.flag("approve")
	}
	n.Tool = t
}

func plainTool(node string) *Tool {
	parameters := &Schema{Text: noParameters, Value: object{"type": "object", "properties": object{}}}
	return &Tool{Name: node, Node: node, Parameters: parameters}
}

func canonicalTool(t *Tool) object {
	o := object{}
	put(o, "description", t.Description, "")
	put(o, "parameters", t.Parameters.Text, noParameters)
	put(o, "approve", t.Asks, false)
	if t.Approval != nil {
		o["approve"] = t.Approval.definition
	}
	return o
}

// linkTools follows the reading of all nodes and edges.
func (s section) linkTools() {
	s.linkServers()
	for _, name := range s.nodeNames {
		n, node := s.graph.Nodes[name], s.nodes[name]
		if n.Race != nil && (n.Calls != nil || n.Tool != nil) {
			node.fault(node.at, "it is in %v, which cannot take a tool or a model that has tools; "+
				"put those in a subgraph, and race that", n.Race)
		}
		if n.Tool != nil && n.OnError != nil && !s.stored {
			s.graph.Warnings = append(s.graph.Warnings, node.report(node.valueAt("on_error"),
				"on_error: it is not used when a model calls this tool, since the model is told of the failure"))
		}
		if n.AsksFirst() && s.graph.leadsTo(name) {
			node.fault(node.valueAt("tool"), "approve: an edge, a goto or an on_error leads here, and would run it "+
				"without asking; remove that, since a model calls its tools without an edge")
		}
		for _, called := range n.Calls {
			node.linkTool(n, s.graph.Nodes[called])
		}
	}
}

// leadsTo reports whether a run can come to a node other than by a call, or as an undo.
func (g *Graph) leadsTo(name string) bool {
	for _, n := range g.Nodes {
		if slices.Contains(n.Goto, name) || n.OnError != nil && n.OnError.To == name {
			return true
		}
	}
	return slices.ContainsFunc(g.Edges, func(e *Edge) bool { return slices.Contains(e.To, name) })
}

func (s section) linkTool(caller, called *Node) {
	at := s.body.get("llm").get("tools").at
	switch {
	case called.Tool == nil && s.nodes[called.Name].body.entry("tool").value == nil:
		s.fault(at, "llm: tools: the node %q is no tool; give it tool: {description: ...}", called.Name)
	case called.Calls != nil:
		s.fault(at, "llm: tools: %q has tools itself, so it needs a conversation of its own; "+
			"put it in a subgraph, and make that the tool", called.Name)
	case called.MCP != nil:
		caller.LLM.Servers = append(caller.LLM.Servers, called)
	default:
		caller.LLM.Tools = append(caller.LLM.Tools, called.Tool)
	}
}
