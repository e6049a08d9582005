package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

const defaultMaxSteps = 10_000

var graphKeys = []string{
	"name", "nodes", "edges", "state", "description", "max_steps",
	"interrupt_before", "interrupt_after", "triggers", "limits", "code_version", "$schema",
}

// origin says where a definition came from, and so what it may hold.
type origin struct {
	*loader
	file   string
	doc    *document  // nil unless it is read from a file
	code   *Code      // nil unless it is made in Go
	stored bool       // it has been validated before
	places *sourceMap // of a stored one
	within string     // names an inline subgraph in messages
	chain  []link     // the graphs that include it, outermost first

	outerLimits map[string]Limit // of the graphs that an inline subgraph is written in
}

// reader makes one graph from its items.
type reader struct {
	origin
	graph      *Graph
	faults     Faults
	fieldNames []string
	nodeNames  []string
	nodes      map[string]section
	edges      map[*Edge]section
	texts      map[*Script]string
	placements map[string]placement // of its scripts, by path
	written    map[string][]string  // the fields that each node's script is seen to write
	fannedOut  map[string]bool      // the nodes that a script sends to in a loop
	embedded   int                  // bytes of subgraphs so far
}

// read makes a graph. An inline subgraph is named after its node by default.
func read(from origin, root *item, defaultName string) (*Graph, Faults) {
	g := &Graph{Fields: map[string]*Field{}, Nodes: map[string]*Node{}}
	r := &reader{
		origin: from, graph: g, nodes: map[string]section{}, edges: map[*Edge]section{},
		texts: map[*Script]string{}, placements: map[string]placement{},
		written: map[string][]string{}, fannedOut: map[string]bool{},
	}
	top, ok := section{reader: r}.enter(entry{at: root.at, value: root}, "", "", graphKeys)
	if !ok {
		return nil, r.faults
	}
	top.readHead(defaultName)
	top.readFields()
	top.readLimits()
	top.readNodes()
	top.readEdges()
	top.linkTools()
	top.each("triggers", "trigger", triggerKeys, section.readTrigger)
	top.checkCallbacks()
	top.checkUndoReads()
	top.checkCodeVersion()
	if len(r.faults) == 0 {
		top.seal()
	}
	if len(r.faults) > 0 {
		return nil, r.faults
	}
	if !r.stored {
		g.Warnings = append(g.Warnings, r.warnings()...).sorted(r.file)
	}
	return g, nil
}

func (s section) readHead(defaultName string) {
	if defaultName == "" {
		s.require("name", "give the graph a name")
	}
	g := s.graph
	g.Name = cmp.Or(s.name("name", checkName), defaultName)
	g.Description = s.prose("description")
	g.MaxSteps = s.count("max_steps", defaultMaxSteps)
	g.codeVersion = s.text("code_version")
	if s.doc != nil {
		s.refuse("belongs to graphs made in Go; a file's version is its hash", "code_version")
	}
}

func (s section) checkCodeVersion() {
	if s.code != nil && s.graph.codeVersion == "" && s.graph.foldsWithCode() {
		s.lint(s.at, "a graph with Go reducers or routers needs a version, since its hash cannot see their code change")
	}
}

// ourWords translates the words of Python, LangGraph and JSON Schema.
var ourWords = map[string]string{
	"str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object", "array": "list",
	"add": "append sum", "operator.add": "append sum", "recursion_limit": "max_steps", "source": "from", "target": "to",
}

// hint ends a message about an unknown word. It suggests the nearest known one, or lists them if they are few.
func (r *reader) hint(word string, among []string) string {
	const few = 12
	r.comparisons += len(among)
	if r.comparisons > maxComparisons {
		return ""
	}
	if ours := strings.Fields(ourWords[word]); len(ours) > 0 && slices.Contains(among, ours[0]) {
		return "; use " + oneOf(ours)
	}
	if near := phrase.Suggest(word, among); near != "" || len(among) == 0 || len(among) > few {
		return near
	}
	return "; use " + oneOf(among)
}

// fieldName reads a reference to a field.
func (s section) fieldName(it *item, key string) (string, bool) {
	name, ok := s.textOf(it, key)
	if ok && s.graph.Fields[name] == nil {
		s.fault(it.at, "%s: unknown field %q%s",
			key, name, cmp.Or(s.hint(name, s.fieldNames), "; declare it under state"))
		return "", false
	}
	return name, ok
}

// nodeName returns a reader of references to nodes, which also takes one end of
// the graph, or with "", neither.
func (s section) nodeName(end string) func(it *item, key string) (string, bool) {
	return func(it *item, key string) (string, bool) {
		name, ok := s.textOf(it, key)
		name = endName(name)
		switch {
		case !ok:
		case s.graph.Nodes[name] != nil, name == end && end != "":
			return name, true
		case name == Start, name == End, name == Abort:
			s.fault(it.at, "%s: %s cannot stand here; name a node", key, name)
		default:
			s.fault(it.at, "%s: unknown node %q%s", key, name, s.nodeHint(name, end))
		}
		return name, false
	}
}

func (s section) nodeHint(name, end string) string {
	nearEnd, someNodes := phrase.Suggest(name, []string{end, Abort}), s.nodeNames[:min(len(s.nodeNames), 100)]
	if nearEnd != "" && phrase.Suggest(name, someNodes) == "" {
		return nearEnd
	}
	return cmp.Or(s.hint(name, s.nodeNames), "; declare it under nodes")
}

// endName gives LangGraph's spellings of the two ends their meaning.
func endName(name string) string {
	switch name {
	case "__start__":
		return Start
	case "__end__":
		return End
	}
	return name
}

// function reads the name under the key func, which only Go code may use.
func (s section) function() string {
	if s.doc != nil {
		s.fault(s.body.entry("func").at,
			"a file cannot name a Go function; use a script, or a queue that Go code serves")
		return "func"
	}
	if !s.require("func", "name the Go function") {
		return ""
	}
	return s.name("func", checkName)
}

// bind finds a Go function in one of the maps of [Code]. A stored definition has none.
func bind[F any](s section, name, noun string, among map[string]F) (f F) {
	if s.code == nil || name == "" {
		return f
	}
	f, found := among[name]
	if !found {
		s.fault(s.at, "no Go %s is registered as %q%s", noun, name, phrase.Suggest(name, sortedKeys(among)))
	}
	return f
}

// functions returns the Go code that the definition may name.
func (o origin) functions() Code {
	if o.code == nil {
		return Code{}
	}
	return *o.code
}

func label(noun, name string) string { return fmt.Sprintf("%s %q", noun, name) }
