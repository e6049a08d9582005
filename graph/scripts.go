package graph

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/script"
)

// scriptText reads a script. YAML takes some short ones for values, so a value
// that can mean only one thing stands for the expression that gives it.
func (s section) scriptText(it *item, key string) (string, bool) {
	switch v := it.value().(type) {
	case string:
		return strings.TrimRightFunc(v, isBlank), true
	case nil:
		return "None", true
	case bool:
		if v {
			return "True", true
		}
		return "False", true
	case *Graph:
	default:
		if len(it.items)+len(it.entries) == 0 {
			text, err := events.AppendValue(nil, v)
			return string(text), err == nil
		}
	}
	s.fault(it.at, "%s: want a script, got %s; a script that starts with { or [ goes in single quotes or a | block",
		key, it)
	return "", false
}

// source says where a script stands. One without a file is named by its path.
func (s section) source(it *item, key, text string) script.Source {
	path := s.path + "/" + key
	switch {
	case s.doc != nil:
		s.placements[path] = s.doc.place(text, it.at)
		return script.Source{Text: text, File: s.file, Anchors: s.placements[path]}
	case s.places != nil && s.places.Scripts[path] != nil:
		return script.Source{Text: text, File: s.places.File, Anchors: s.places.Scripts[path]}
	}
	return script.Source{Text: text, File: s.graph.Name + "/" + path}
}

// compile returns the script under a key, or nil if it has faults.
func (s section) compile(key string, role script.Role) *Script {
	it := s.body.get(key)
	text, ok := s.scriptText(it, key)
	if !ok {
		return nil
	}
	code, faults := script.Compile(s.source(it, key, text), role)
	for _, f := range faults {
		at, where := s.inScript(key, f.Position)
		s.fault(at, "%s: %s%s", where, f.Message, proseHint(text, role))
	}
	compiled := (*Script)(code)
	if compiled != nil {
		s.texts[compiled] = text
		s.warnOfDoubts(key, code)
	}
	return compiled
}

// startsAsProse matches a capitalised word that no operator or bracket follows.
var startsAsProse = regexp.MustCompile(`^[#\s]*\p{Lu}[\pL']*[,.:!]?(\s+\pL|$)`)

// proseHint is for a prompt that was written as it is in most other tools.
func proseHint(text string, role script.Role) string {
	if role != script.Prompt || !startsAsProse.MatchString(text) {
		return ""
	}
	return `; this is a script, so a fixed text needs quotes of its own: '"Be brief."', or """ around several lines`
}

func (s section) warnOfDoubts(key string, code *script.Script) {
	if s.stored {
		return
	}
	for _, doubt := range script.Doubts(code) {
		at, where := s.inScript(key, doubt.Position)
		s.graph.Warnings = append(s.graph.Warnings, s.report(at, "%s: %s", where, doubt.Message))
	}
}

// inScript gives a place in a script as a position, or without a file, in words.
func (s section) inScript(key string, p script.Position) (at position, where string) {
	if s.doc == nil {
		return position{}, fmt.Sprintf("%s, line %d", key, p.Line)
	}
	return position{p.Line, p.Column}, key
}

func (s section) compileReducer(f *Field) {
	f.script = s.compile("script", script.Reducer)
	if f.script != nil {
		f.Reduce = f.script.code().Reduce
	}
}

func (s section) compileCondition(h *Handler) {
	h.script = s.compile("when", script.When)
	if h.script != nil {
		h.When = h.script.code().Test
	}
}

func (s section) compileRouter(e *Edge) {
	e.script = s.compile("route", script.Router)
	if e.script == nil {
		return
	}
	e.Route = e.script.code().Route
	if s.body.has("to") {
		s.checkTargets("route", e.script, e.To, `the edge's "to"`)
	}
}

// compileUpdate compiles a script whose result is a node's write.
func (s section) compileUpdate(key string, role script.Role, n *Node) *Script {
	compiled := s.compile(key, role)
	if compiled == nil {
		return nil
	}
	s.checkTargets(key, compiled, n.Goto, `the node's "goto"`)
	for _, field := range compiled.code().Keys() {
		s.written[n.Name] = append(s.written[n.Name], field.Name)
	}
	return compiled
}

// checkTargets refuses the targets that a script spells out and that are not
// declared. Whether it may end its branch is left to the run.
func (s section) checkTargets(key string, compiled *Script, declared []string, list string) {
	if s.stored {
		return
	}
	for _, target := range compiled.code().Targets() {
		at, where := s.inScript(key, target.Position)
		switch _, isDeclared := slices.BinarySearch(declared, target.Name); {
		case isDeclared, target.Name == End:
		case s.graph.Nodes[target.Name] != nil, target.Name == Abort:
			s.lint(at, "%s: %q is not a declared target; add it to %s list", where, target.Name, list)
		default:
			s.lint(at, "%s: unknown node %q%s", where, target.Name, s.nodeHint(target.Name, End))
		}
	}
	for _, node := range sentInLoops(s.texts[compiled]) {
		if s.graph.Nodes[node] != nil {
			s.fannedOut[node] = true
		}
	}
}

// sentInLoops lists the nodes that a script names in a Send inside a loop or a
// comprehension. It serves a warning only, so it may miss some.
func sentInLoops(text string) (nodes []string) {
	if !strings.Contains(text, "Send") {
		return nil
	}
	file, err := new(syntax.FileOptions).Parse("", text, 0)
	if err != nil {
		return nil
	}
	inLoop := func(n syntax.Node) bool {
		if call, ok := n.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			callee, _ := call.Fn.(*syntax.Ident)
			first, _ := call.Args[0].(*syntax.Literal)
			if callee != nil && callee.Name == "Send" && first != nil {
				nodes = append(nodes, fmt.Sprint(first.Value))
			}
		}
		return true
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n.(type) {
		case *syntax.Comprehension, *syntax.ForStmt, *syntax.WhileStmt:
			syntax.Walk(n, inLoop)
			return false
		}
		return true
	})
	return nodes
}
