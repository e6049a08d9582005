package graph

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/script"
)

var (
	approvalKeys = []string{"show", "group", "not", "need", "form", "expires", "signed"}
	replyKeys    = []string{"approved", "expired", "by", "answers"}
)

// Approval is what a node's task needs from people before it may finish.
type Approval struct {
	Group   string
	Need    int
	Form    any           // a JSON Schema, or nil
	Expires time.Duration // 0: never
	Signed  bool

	// The fold runs these only in an audit.

	Show *Script           // makes the question; nil: the task's state
	Not  *Script           // lists those who may not answer; may be nil
	Kept map[string]string // for a node without a response: the key of the reply that each field takes

	definition any // canonical
}

// SameAs reports whether two approvals ask the same of the same people. Either may be nil.
func (a *Approval) SameAs(other *Approval) bool {
	if a == nil || other == nil {
		return a == other
	}
	return events.Equal(a.definition, other.definition)
}

func (s section) readApproval(n *Node) {
	rules, _ := s.option("approval", approvalKeys)
	n.Approval = rules.readApprovalRules()
	s.refuse("does not bound the wait for an approval; give it expires, as in approval: {expires: 3d}", "timeout")
	if s.body.entry("response").value == nil {
		s.keepReply(n)
	}
}

func (s section) readApprovalRules() *Approval {
	a := &Approval{}
	a.Group, a.Need, a.Signed = s.name("group", checkName), s.count("need", 1), s.flag("signed")
	s.refuseEmpty("group", "name one, or leave it out")
	s.refuseEmpty("not", "give it a script that lists names, or leave it out")
	s.refuseEmpty("need", "give it a number, or leave it out")
	s.refuseEmpty("show", "give it a script, such as '{}'")
	s.refuseEmpty("form", "give it a JSON Schema, or leave it out")
	a.Expires = s.duration("expires", -1)
	if a.Expires == 0 {
		s.lint(s.valueAt("expires"), "expires: must be more than 0; leave it out to wait for ever")
	}
	a.Expires = max(a.Expires, 0)
	if s.body.has("show") {
		a.Show = s.compile("show", script.Request)
	}
	if s.body.has("not") {
		a.Not = s.compile("not", script.Request)
	}
	if s.body.has("form") {
		a.Form = s.readForm()
	}
	a.definition = s.canonicalApproval(a)
	return a
}

// keepReply lets a node without a response write those keys of its reply that are fields of
// the state. Case does not count, since a Go struct's fields begin with a capital.
func (s section) keepReply(n *Node) {
	n.Approval.Kept = map[string]string{}
	keepsDecision := false
	for _, field := range s.fieldNames {
		key := strings.ToLower(field)
		if slices.Contains(replyKeys, key) && (n.Writes == nil || slices.Contains(n.Writes, field)) {
			n.Approval.Kept[field], keepsDecision = key, keepsDecision || key == "approved"
			s.written[n.Name] = append(s.written[n.Name], field)
		}
	}
	if !keepsDecision && n.Tool == nil && !s.stored && !s.misspelt("response") {
		s.graph.Warnings = append(s.graph.Warnings, s.report(s.at,
			`nothing keeps its decision, so the run goes on alike after a yes and a no; `+
				`give it a response, such as '{"approved": reply["approved"]}', and route on that`))
	}
}

func (r *reader) canonicalApproval(a *Approval) any {
	o := object{}
	put(o, "group", a.Group, "")
	put(o, "need", int64(a.Need), 1)
	put(o, "expires", a.Expires.String(), "0s")
	put(o, "signed", a.Signed, false)
	if a.Form != nil {
		o["form"] = a.Form
	}
	r.putScripts(o, map[string]*Script{"show": a.Show, "not": a.Not})
	return o
}

func approvalCaption(n *Node) string {
	caption := "by " + strconv.Itoa(n.Approval.Need)
	if n.Approval.Group != "" {
		caption += " in " + n.Approval.Group
	}
	if n.Approval.Signed {
		caption += ", signed"
	}
	return caption
}

// HasApproval reports whether the graph or a subgraph has an approval.
func (g *Graph) HasApproval() bool {
	for _, n := range g.Nodes {
		if n.hasApproval() {
			return true
		}
	}
	return false
}

func (n *Node) hasApproval() bool {
	return n.Approval != nil || n.Tool != nil && n.Tool.Approval != nil || n.Subgraph != nil && n.Subgraph.HasApproval()
}

// ChangedApproval names an approval of g that a later version removes, changes or opens a way
// around, or is empty. A subgraph's is "outer/inner". next and laterNext are the nodes
// that a thread has scheduled under each.
func (g *Graph) ChangedApproval(later *Graph, next, laterNext []string) string {
	for _, name := range sortedKeys(g.Nodes) {
		node, successor := g.Nodes[name], later.Nodes[name]
		switch {
		case !node.hasApproval():
			continue
		case successor == nil, node.Subgraph != nil && successor.Subgraph == nil:
			return name
		case node.Tool != nil && (successor.Tool == nil || !node.Tool.Approval.SameAs(successor.Tool.Approval)):
			return name
		case node.Subgraph != nil:
			if inner := node.Subgraph.ChangedApproval(successor.Subgraph, nil, nil); inner != "" {
				return name + "/" + inner
			}
		case !events.Equal(g.nodeDefinition(name), later.nodeDefinition(name)):
			return name
		}
		unguarded := g.reachedWithout(name, next)
		for reached := range later.reachedWithout(name, laterNext) {
			if g.Nodes[reached] != nil && !unguarded[reached] {
				return name
			}
		}
	}
	return ""
}

// reachedWithout finds the nodes that can run, from the start or from next, although one node has not finished.
func (g *Graph) reachedWithout(blocked string, next []string) map[string]bool {
	reached := map[string]bool{}
	for waiting := append([]string{Start}, next...); len(waiting) > 0; waiting = waiting[1:] {
		name := waiting[0]
		if reached[name] {
			continue
		}
		reached[name] = true
		if name == blocked {
			continue
		}
		for _, e := range g.Edges {
			if slices.Contains(e.From, name) {
				waiting = append(waiting, e.To...)
			}
		}
		if n := g.Nodes[name]; n != nil {
			waiting = append(append(waiting, n.Goto...), n.Calls...)
			if n.OnError != nil {
				waiting = append(waiting, n.OnError.To)
			}
		}
	}
	return reached
}
