package fold

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// wiring indexes a definition's edges by their source.
type wiring struct {
	plain   map[string][]string
	routers map[string][]*graph.Edge
	joins   []join
	// leads holds every node that a node can lead to, by any means.
	leads map[string][]string
}

type join struct {
	key     string // names it in a barrier
	sources []string
	target  string
	taken   bool
}

func wire(g *graph.Graph) wiring {
	w := wiring{plain: map[string][]string{}, routers: map[string][]*graph.Edge{}}
	for _, edge := range g.Edges {
		from := edge.From[0]
		switch {
		case edge.Routed:
			w.routers[from] = append(w.routers[from], edge)
		case edge.Quorum > 0: // its sources name their race
		case len(edge.From) == 1:
			w.plain[from] = append(w.plain[from], edge.To...)
		default:
			w.addJoins(edge)
		}
	}
	if slices.ContainsFunc(w.joins, func(j join) bool { return j.taken }) {
		w.leads = leads(g)
	}
	return w
}

func (w *wiring) addJoins(edge *graph.Edge) {
	sources := slices.Compact(slices.Sorted(slices.Values(edge.From)))
	for _, target := range edge.To {
		if target == graph.End {
			continue
		}
		key := joinKey(sources, target, edge.Taken)
		if !slices.ContainsFunc(w.joins, func(j join) bool { return j.key == key }) {
			w.joins = append(w.joins, join{key, sources, target, edge.Taken})
		}
	}
}

var joinEscaper = strings.NewReplacer(`\`, `\\`, "+", `\+`, "|", `\|`, ">", `\>`)

// joinKey is "a+b>c", or "a|b>c" for a join on the branches taken.
func joinKey(sources []string, target string, taken bool) string {
	separator := "+"
	if taken {
		separator = "|"
	}
	escaped := make([]string, len(sources))
	for i, source := range sources {
		escaped[i] = joinEscaper.Replace(source)
	}
	return strings.Join(escaped, separator) + ">" + joinEscaper.Replace(target)
}

func leads(g *graph.Graph) map[string][]string {
	leads := map[string][]string{}
	for _, edge := range g.Edges {
		for _, from := range edge.From {
			leads[from] = append(leads[from], edge.To...)
		}
	}
	for name, node := range g.Nodes {
		leads[name] = append(leads[name], node.Goto...)
		if node.OnError != nil {
			leads[name] = append(leads[name], node.OnError.To)
		}
	}
	return leads
}

// plan is what a checkpoint schedules, and what it still waits for.
type plan struct {
	next     events.Targets
	joins    map[string][]string
	deferred []string
	aborts   bool // the rest is then empty
}

func planOf(r *events.Record) plan { return plan{next: r.Next, joins: r.Joins, deferred: r.Deferred} }

func (p plan) into(r *events.Record) { r.Next, r.Joins, r.Deferred = p.next, p.joins, p.deferred }

func (p plan) equal(other plan) bool {
	return p.aborts == other.aborts && slices.EqualFunc(p.next, other.next, func(a, b events.Target) bool {
		return a.Node == b.Node && a.IsSend() == b.IsSend() && events.Equal(a.Input.Value, b.Input.Value) &&
			sameCall(a.Call, b.Call)
	}) && maps.EqualFunc(p.joins, other.joins, slices.Equal) && slices.Equal(p.deferred, other.deferred)
}

// targets leaves out what the plan still waits for.
func (p plan) targets() plan { return plan{next: p.next, aborts: p.aborts} }

func (p plan) nodes() []string {
	nodes := make([]string, len(p.next))
	for i, target := range p.next {
		nodes[i] = target.Node
	}
	return nodes
}

// planner works out one plan from the last.
type planner struct {
	*layout
	now, later []string // the triggered nodes that run now, and the deferred ones
	sends      events.Targets
	seen       map[string][]string
	aborts     bool
}

// schedule follows the edges of the routed contributions.
func (l *layout) schedule(before plan, ran []*Contribution) (plan, *events.Error) {
	if len(ran) == 1 && ran[0].Undoes != nil { // an undo follows no edge
		return plan{}, nil
	}
	p := planner{layout: l, later: slices.Clone(before.deferred)}
	finished := make(map[string]bool, 1)
	var sent events.Size
	for _, c := range ran {
		if c.followsEdges() && !finished[c.Node] {
			finished[c.Node] = true
			p.trigger(l.plain[c.Node]...)
		}
		for _, target := range c.targets {
			if !target.IsSend() || l.graph.Aborts(target.Node) {
				p.trigger(target.Node)
				continue
			}
			p.sends = append(p.sends, target)
			sent = sent.Plus(events.Measure(target.Input.Value))
			if failure := checkSent(sent); failure != nil {
				return plan{}, failure
			}
		}
	}
	p.followRaces(ran)
	p.meetJoins(before.joins, finished)
	return p.finish()
}

// sendsTooMuch counts a value that Sends share each time, since it is no longer shared once it is read from the log.
func sendsTooMuch(inputs events.Size) bool {
	return inputs.JSON > events.MaxStateBytes || inputs.Memory > events.MaxStateMemory
}

func checkSent(inputs events.Size) *events.Error {
	if !sendsTooMuch(inputs) {
		return nil
	}
	return events.Errorf(events.TooLarge,
		"the inputs of one superstep's Sends are over the limit of %d MiB as JSON, or %d MiB of memory; "+
			"send keys, not whole values",
		events.MaxStateBytes>>20, events.MaxStateMemory>>20)
}

func (p *planner) trigger(nodes ...string) {
	for _, name := range nodes {
		if name == graph.End {
			continue
		}
		if p.graph.Aborts(name) {
			p.aborts = true
			continue
		}
		waiting := &p.now
		if p.graph.Nodes[name].Defer {
			waiting = &p.later
		}
		if at, found := slices.BinarySearch(*waiting, name); !found {
			*waiting = slices.Insert(*waiting, at, name)
		}
	}
}

func (p *planner) finish() (plan, *events.Error) {
	if p.aborts {
		return plan{aborts: true}, nil
	}
	for _, caller := range p.callers() { // it runs after its calls, and not beside them as well
		p.now = slices.DeleteFunc(p.now, func(name string) bool { return name == caller })
	}
	if len(p.now) == 0 && len(p.sends) == 0 {
		p.now, p.later = p.later, nil
	}
	if tasks := len(p.now) + len(p.sends); tasks > events.MaxTasks {
		return plan{}, tooManyTasks(tasks)
	}
	var next plan
	for _, name := range p.now {
		next.next = append(next.next, events.Target{Node: name})
	}
	next.next = append(next.next, p.sends...)
	if failure := p.checkEntrants(next.next); failure != nil {
		return plan{}, failure
	}
	if len(p.later) > 0 {
		next.deferred = p.later
	}
	for _, j := range p.joins {
		if p.isMet(j) && slices.Contains(p.now, j.target) {
			delete(p.seen, j.key)
		}
	}
	if len(p.seen) > 0 {
		next.joins = p.seen
	}
	return next, nil
}

func tooManyTasks(tasks int) *events.Error {
	return events.Errorf(events.TooLarge,
		"the superstep would have %d tasks, and the limit is %d; send the items in batches", tasks, events.MaxTasks)
}

// halfMet names each join that a finished run leaves waiting.
func (l *layout) halfMet(p plan) (warnings []string) {
	for _, j := range l.joins {
		if seen := p.joins[j.key]; seen != nil {
			warnings = append(warnings, fmt.Sprintf(
				"the join into %q did not run: it waits for %s; "+
					"if that branch may be skipped, give the join wait: taken",
				j.target, listOf(j.missing(seen))))
		}
	}
	return warnings
}
