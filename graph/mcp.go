package graph

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/secret"
)

var (
	mcpKeys      = []string{"url", "headers", "command", "env", "tools", "prefix"}
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// MCP is the server of an mcp node: at a URL, or a command. ${NAME} in those, in Headers and in Env is filled in
// at call time.
type MCP struct {
	URL     string
	Headers map[string]string
	Command []string
	Env     map[string]string
	Tools   []string // the only ones to use, sorted; nil: all
	Prefix  string   // of the names that a model is shown

	local bool // it was read from a file or built in Go, and not from a store
}

// CommandID identifies what the command runs: its program, its arguments and its variables, as written.
func (m *MCP) CommandID() events.Digest {
	data, _ := events.Marshal([]any{valuesOf(m.Command), textsOf(m.Env)}) // texts always encode
	return events.DigestOf(data)
}

// LocalCommands lists the commands of the graph and its subgraphs, apart from those that came from a store.
func (g *Graph) LocalCommands() (ids []events.Digest) {
	for _, n := range g.Nodes {
		if n.Subgraph != nil {
			ids = append(ids, n.Subgraph.LocalCommands()...)
		}
		if m := n.MCP; m != nil && m.local && m.Command != nil {
			ids = append(ids, m.CommandID())
		}
	}
	return ids
}

func (s section) readMCP(n *Node) {
	m := &MCP{local: !s.stored}
	n.MCP = m
	for _, key := range []string{"description", "parameters"} {
		if tool := s.body.get("tool"); tool.has(key) {
			s.lint(tool.entry(key).at, "tool: an MCP server describes its own tools, so leave %q out", key)
		}
	}
	s, ok := s.option("mcp", mcpKeys)
	if !ok {
		return
	}
	if s.body.has("command") {
		s.refuse("is for a server at an address, and this one has a command; give only one of them", "url", "headers")
		m.Command, m.Env = s.readCommand(), s.readEnv()
	} else if s.misspelt("command") || s.require("url", "give the server's address, or a command that starts it") {
		s.refuse("is for a command; give a server at an address headers", "env")
		m.URL, m.Headers = s.name("url", checkURL), s.readHeaders()
	}
	s.refuseCredentials("headers", m.Headers)
	s.refuseCredentials("env", m.Env)
	s.refuseEmpty("tools", "name the tools to use, or leave it out for all")
	m.Tools = s.set("tools", s.textOf)
	if m.Tools != nil && len(m.Tools) == 0 {
		s.lint(s.valueAt("tools"), "tools: it is empty; name the tools to use, or leave it out for all")
	}
	m.Prefix = s.name("prefix", checkPrefix)
}

func checkPrefix(prefix string) error {
	if !IsToolName(prefix) {
		return errors.New("starts the names of tools, so it takes only letters, digits, dashes and underscores")
	}
	return nil
}

func (s section) readCommand() (argv []string) {
	it := s.body.get("command")
	for _, word := range it.items {
		text, _ := s.textOf(word, "command")
		argv = append(argv, text)
	}
	if len(argv) == 0 || argv[0] == "" {
		s.fault(it.at, "command: want a list of a program and its arguments, such as [uvx, mcp-server-time]; "+
			"no shell reads it")
	}
	return argv
}

func (s section) readEnv() map[string]string {
	env := map[string]string{}
	for _, e := range s.entries("env", `{TOKEN: "${MY_TOKEN}"}`) {
		if !variableName.MatchString(e.key) {
			s.lint(e.at, "env: %q cannot name a variable; use letters, digits and underscores", e.key)
		}
		env[e.key], _ = s.textOf(e.value, label("variable", e.key))
	}
	return env
}

func (s section) refuseCredentials(key string, values map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if secret.NamesCredential(name) && values[name] != "" && !variablePattern.MatchString(values[name]) {
			s.lint(s.body.get(key).get(name).at, "%s: a definition is stored, so it cannot hold the value of %s; "+
				"name an environment variable, as in ${MCP_TOKEN}", key, name)
		}
	}
}

// linkServers makes a tool of each mcp node that a model lists. Any other needs to know which tool to call.
func (s section) linkServers() {
	listed := map[string]bool{}
	for _, n := range s.graph.Nodes {
		for _, name := range n.Calls {
			listed[name] = true
		}
	}
	for _, name := range s.nodeNames {
		n, node := s.graph.Nodes[name], s.nodes[name]
		switch {
		case n.MCP == nil:
		case listed[name] && n.Tool == nil:
			n.Tool = plainTool(name)
		case !listed[name] && len(n.MCP.Tools) != 1:
			node.lint(node.at, "nothing says which of the server's tools to call; "+
				"list the node in an llm's tools, or name one tool in its own")
		}
	}
}

func canonicalMCP(_ *reader, n *Node) any {
	m, o := n.MCP, object{}
	put(o, "url", m.URL, "")
	put(o, "prefix", m.Prefix, "")
	putHeaders(o, m.Headers)
	putList(o, "command", valuesOf(m.Command))
	putList(o, "tools", valuesOf(m.Tools))
	if len(m.Env) > 0 {
		o["env"] = textsOf(m.Env)
	}
	return o
}

func mcpDetail(n *Node) string {
	if n.MCP.Tools == nil {
		return "server"
	}
	return strings.Join(n.MCP.Tools, ", ")
}

func textsOf(texts map[string]string) object {
	o := object{}
	for name, text := range texts {
		o[name] = text
	}
	return o
}
