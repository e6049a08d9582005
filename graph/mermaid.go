package graph

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Mermaid draws the graph as a Mermaid flowchart. Plain edges are solid arrows,
// joins meet in a small circle, and what is decided at run time is dotted. A
// subgraph is one box.
func (g *Graph) Mermaid() string {
	d := drawing{ids: map[string]string{Start: "graph_start", End: "graph_end"}}
	names := sortedKeys(g.Nodes)
	d.WriteString("flowchart TD\n")
	d.line("%s([%s])", d.ids[Start], Start)
	for i, name := range names {
		d.ids[name] = fmt.Sprint("n", i+1) // a name could be a keyword, or hold anything
		d.node(g.Nodes[name])
	}
	if g.reachesEnd() {
		d.line("%s([%s])", d.ids[End], End)
	}
	if g.ReachesAbort() {
		d.ids[Abort] = "graph_abort"
		d.line("%s([%s])", d.ids[Abort], Abort)
	}
	for i, e := range g.Edges {
		d.edge(i, e)
	}
	for _, name := range names {
		n := g.Nodes[name]
		d.arrows(d.ids[name], "-. goto .->", g.DrawnGoto(name))
		d.arrows(d.ids[name], "-. tool .->", n.Calls)
		if n.OnError != nil {
			d.arrows(d.ids[name], "-. on error .->", []string{n.OnError.To})
		}
		if n.Undo != "" {
			d.arrows(d.ids[name], "-. undo .->", []string{n.Undo})
		}
	}
	return d.String()
}

func (g *Graph) reachesEnd() bool {
	for _, n := range g.Nodes {
		if slices.Contains(n.Goto, End) {
			return true
		}
	}
	return slices.ContainsFunc(g.Edges, func(e *Edge) bool { return slices.Contains(e.To, End) })
}

type drawing struct {
	strings.Builder
	ids map[string]string
}

func (d *drawing) line(format string, args ...any) { fmt.Fprintf(d, "    "+format+"\n", args...) }

func (d *drawing) node(n *Node) {
	lines := append([]string{n.Name}, n.captions()...)
	for i, line := range lines {
		lines[i] = mermaidText(line)
	}
	shape := `%s["%s"]`
	if n.Subgraph != nil {
		shape = `%s[["%s"]]`
	}
	d.line(shape, d.ids[n.Name], strings.Join(lines, "<br>"))
}

// captions says what a node is, beyond its name. A bare kind, such as "script", is left out.
func (n *Node) captions() (lines []string) {
	if caption := n.Caption(); caption != string(n.Kind) {
		lines = append(lines, caption)
	}
	if n.Limit != nil {
		lines = append(lines, "limit "+n.Limit.Name)
	}
	if n.AsksFirst() {
		lines = append(lines, "asks first")
	}
	if n.Defer {
		lines = append(lines, "deferred")
	}
	if n.InterruptBefore {
		lines = append(lines, "interrupt before")
	}
	if n.InterruptAfter {
		lines = append(lines, "interrupt after")
	}
	return lines
}

func (d *drawing) edge(index int, e *Edge) {
	switch {
	case e.Routed:
		d.arrows(d.ids[e.From[0]], "-.->", e.To)
	case e.plain():
		d.arrows(d.ids[e.From[0]], "-->", e.To)
	default:
		join := fmt.Sprint("join", index+1)
		d.line("%s((%v))", join, e.wait())
		for _, from := range e.From {
			d.line("%s --> %s", d.ids[from], join)
		}
		d.arrows(join, "-->", e.To)
	}
}

func (d *drawing) arrows(from, arrow string, targets []string) {
	for _, to := range targets {
		d.line("%s %s %s", from, arrow, d.ids[to])
	}
}

// mermaidText writes as an entity whatever Mermaid, HTML or Markdown could read
// as syntax. An underscore is safe only inside a word.
func mermaidText(text string) string {
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }
	runes := []rune(printable(text))
	var b strings.Builder
	for i, r := range runes {
		joins := i > 0 && i+1 < len(runes) && inWord(runes[i-1]) && inWord(runes[i+1])
		if inWord(r) || r == ' ' || joins && strings.ContainsRune("_-.", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
