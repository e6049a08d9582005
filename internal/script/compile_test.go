package script

import (
	"fmt"
	"strings"
	"testing"
)

func TestFaults(t *testing.T) {
	for _, c := range []struct{ text, at, advice string }{
		{"x = 1\nreturn f\"a {x}\"", "2:", "f-strings"},
		{`{"a": f'{x}'}`, "1:", "f-strings"},
		{`sum(x for x in [1])`, "1:", "generator expressions"},
		{`",".join(str(x) for x in [1])`, "1:", "generator expressions"},
		{"y = (x for x in [1])", "1:", "generator expressions"},
		{`{x for x in [1]}`, "1:", "set comprehensions"},
		{`{1, 2}`, "1:", "set literals"},
		{"try:\n  pass\nexcept:\n  pass", "1:", "no try"},
		{"if True:\n  raise ValueError('x')", "2:", `fail("message")`},
		{"if True: raise x", "1:", `fail("message")`},
		{"assert state", "1:", "no assert"},
		{"import re", "1:", "cannot import"},
		{"from a import b", "1:", "cannot import"},
		{`load("a", "b")`, "1:", "cannot load"},
		{"class A:\n  pass", "1:", "no classes"},
		{"del state['a']", "1:", "pop"},
		{"if state is None:\n  pass", "1:", "== None"},
		{"1 if state is not None else 2", "1:", "!= None"},
		{"x: bool = True", "1:", "no type annotations"},
		{"2 ** 8", "1:", "math.pow"},
		{"return {'n': state['n']**2}", "1:", "math.pow"},
		{`{**state, "a": 1}`, "1:", "a | b"},
		{`{"a": 1, **state}`, "1:", "a | b"},
		{`[*state, 1]`, "1:", "a + b"},
		{`a, *b = [1, 2]`, "1:", "first, rest"},
		{"1 < 2 < 3", "1:", "a < b and b < c"},
		{"x = 1_000", "1:", "underscores"},
		{"if (n := 1):\n  pass", "1:", ":="},
		{"{“a”: 1}", "1:", "curly quote"},
		{"x = len(state) return x", "1:", "start a script with |"},
		{"1 && 2", "1:", "and, or and not"},
		{`x = ("a" "b")`, "1:", "adjacent strings"},
		{`isinstance(1, int)`, "1:1", "type(x)"},
		{`{"a": true}`, "1:7", "write True"},
		{`null`, "1:1", "write None"},
		{"total = 1\nreturn totl", "2:8", `undefined: totl; did you mean "total"?`},
		{`stat["n"]`, "1:1", `did you mean "state"?`},
		{`send("a", 1)`, "1:1", `did you mean "Send"?`},
		{`interrupt(1)`, "1:1", "a router script does not see it"},
		{"# nothing", "1:1", "empty"},
		{"  x = 1\nreturn x", "2:1", "indented less"},
		{"'\xff'", "1:1", "UTF-8"},
		{`x = "this is f'ine **" +  # raise`, "", "syntax error"},
		{strings.Repeat("[", 5000), "1:", "nesting"},
	} {
		s, faults := Compile(Source{Text: c.text, File: "g.yaml"}, Router)
		if s != nil || len(faults) != 1 || !strings.HasPrefix(faults[0].Error(), "g.yaml:"+c.at) || !strings.Contains(faults[0].Message, c.advice) {
			t.Errorf("%.60q: got %v, want one fault at %s with %q", c.text, faults, c.at, c.advice)
		}
	}
}

func TestPositionsAreInTheUsersFile(t *testing.T) {
	block := []Anchor{{Line: 1, Column: 1, FileLine: 10, FileColumn: 7}}
	folded := []Anchor{block[0], {Line: 1, Column: 5, FileLine: 11, FileColumn: 3}}
	for _, c := range []struct {
		text    string
		anchors []Anchor
		want    string
	}{
		{"x = '世界' + first\nif x:\n  return second", block, "[g.yaml:10:18 g.yaml:12:16]"},
		{"first if True\nelse second", block, "[g.yaml:10:7 g.yaml:11:12]"},
		{"\n  x = first\n  return x", block, "[g.yaml:11:13]"},
		{"1 + first", folded, "[g.yaml:11:3]"},
	} {
		_, faults := Compile(Source{Text: c.text, File: "g.yaml", Anchors: c.anchors}, Node)
		var got []Position
		for _, fault := range faults {
			got = append(got, fault.Position)
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%q: faults at %v, want %s", c.text, got, c.want)
		}
	}
}

func names(literals []Literal) string {
	var list []string
	for _, literal := range literals {
		list = append(list, literal.Name)
	}
	return strings.Join(list, " ")
}

func TestLiteralTargets(t *testing.T) {
	for text, want := range map[string]string{
		`"a" if state["k"] == "x" else ("b", END, "__end__")`:         "a b END END",
		`[Send("w", {"k": "v"}) for x in state] or "b"`:               "w b",
		`state.get("next") or "" or state["k"] and "a"`:               "a",
		`["a"] + [Send(node="w", input="x")]`:                         "w a",
		`"node_" + state["k"]`:                                        "",
		`{"x": "a"}[state["k"]]`:                                      "",
		"def f():\n  return 'x'\nreturn state[f()]":                   "",
		"def Send(a, b):\n  return 'w'\nreturn Send('not a node', 1)": "",
	} {
		if got := names(compile(t, Router, text).targets); got != want {
			t.Errorf("%q: targets %q, want %q", text, got, want)
		}
	}
	node := compile(t, Node, "x = 1\nreturn Command(update={'k': 'v'}, goto=['a', Send('w', 1)])")
	if got := fmt.Sprint(names(node.targets), " ", node.targets[0].Position); got != "a w g.yaml:2:41" {
		t.Errorf("a node's targets: %s", got)
	}
}

func TestLiteralKeys(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": {"inner": 1}} if state else None`:                         "a",
		"if state:\n  return\nreturn Command(update={'b': 1}, goto='x')": "b",
		`Command(goto="x")`:                  "",
		`{"a": 1, state["k"]: 2}`:            "a",
		"update = {'a': 1}\nreturn update":   "",
		`Command(**{"update": {"a": None}})`: "",
	} {
		s := compile(t, Node, text)
		if got := fmt.Sprint(names(s.keys)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestADroppedResultIsDoubted(t *testing.T) {
	for text, want := range map[string]string{
		"def node(state):\n  return {}":           "g.yaml:1:1: node is defined and never called",
		"def node(state):\n  return {}\nnode(1)":  "g.yaml:3:1: this value is dropped",
		"x = 1\n{'x': x}":                         "g.yaml:2:1: this value is dropped",
		"x = 1\nCommand(goto='a') if x else None": "g.yaml:2:1: this value is dropped",
		"x = [1]\n[Send('a', i) for i in x]":      "g.yaml:2:1: this value is dropped",
		"x = [1]\n[emit(i) for i in x]":           "",
		"x = 1\nmemory.put('a', 'k', x)":          "",
		"def say():\n  emit(1)\nsay()":            "",
		"emit(1)\nNone":                           "",
		"{'x': 1}":                                "",
	} {
		doubts := Doubts(compile(t, Node, text))
		if len(doubts) != min(len(want), 1) || want != "" && !strings.HasPrefix(doubts[0].Error(), want) {
			t.Errorf("%q: got %v, want %q", text, doubts, want)
		}
	}
}
