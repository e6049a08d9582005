package graph

import (
	"strings"
	"testing"
)

func TestDrawingsLeaveOutAGotoToEveryNode(t *testing.T) {
	g := parse(t, `
name: g
nodes:
  a: {queue: q, goto: [c, b, a]}
  b: {queue: q, goto: [a, c, END]}
  c: {queue: q, goto: [a, b, c]}
edges: [{from: START, to: a}, {from: a, to: b}, {from: b, to: c}]`)
	equal(t, len(g.DrawnGoto("a")), 0)
	equal(t, len(g.DrawnGoto("b")), 3) // it names only some
	equal(t, len(g.DrawnGoto("c")), 3) // nothing else shows where it leads
	equal(t, strings.Count(g.Mermaid(), "goto"), 6)

	loop := parse(t, `{name: g, nodes: {a: {queue: q, goto: a}}, edges: [{from: START, to: a}, {from: a, to: END}]}`)
	equal(t, len(loop.DrawnGoto("a")), 1)
}
