package sim

import (
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

type object = map[string]any

// fields is the state of every graph. Each input, update, signal and task appends
// a token of its own to log, from which the monitor knows what was folded.
var fields = object{
	"log":    object{"reducer": "append"},
	"count":  object{"reducer": "sum"},
	"set":    object{"reducer": "union"},
	"most":   object{"reducer": "max"},
	"least":  object{"reducer": "min"},
	"keys":   object{"reducer": "merge"},
	"chat":   object{"reducer": "messages"},
	"pad":    object{"reducer": "last"},
	"mixed":  object{"reducer": object{"script": "(old * 31 + new) % 1009"}},
	"window": object{"reducer": object{"func": "window"}},
	"single": object{},

	graph.MessagesField: object{"reducer": "messages"},
}

// window keeps the last three items.
func window(old, more any) (any, error) { //nolint:unparam // graph.Code fixes the signature
	all := slices.Concat(old.([]any), more.([]any))
	return all[max(0, len(all)-3):], nil
}

// sketch is a random graph in the making. Its edges lead to later nodes, but for one loop.
type sketch struct {
	dice
	program *program
	name    string
	depth   int
	names   []string
	nodes   map[string]object
	edges   []any
	sent    map[string]bool // the targets of Sends, which send nothing, so that tasks stay few
	code    graph.Code
}

func (p *program) draw(name string, depth int) *graph.Graph {
	s := &sketch{
		dice: p.w.dice, program: p, name: name, depth: depth, nodes: map[string]object{}, sent: map[string]bool{},
	}
	s.code = graph.Code{
		Reducers: map[string]func(old, next any) (any, error){"window": window},
		Routers:  map[string]func(events.State) (events.Targets, error){},
	}
	for i := range 2 + s.IntN(5-2*min(depth, 2)) {
		s.names = append(s.names, fmt.Sprint(name, i))
	}
	nodes := object{}
	for i, node := range s.names {
		s.nodes[node] = s.node(node, s.names[i+1:])
		nodes[node] = s.nodes[node]
	}
	for i := range s.names {
		s.lead(i)
	}
	s.race()
	s.loop()
	s.undos(nodes)
	s.agent(nodes)
	definition := object{
		"name": name, "code_version": "1", "state": fields, "nodes": nodes, "edges": s.edges,
		"max_steps": 6 + s.IntN(10),
	}
	for _, breakpoint := range []string{"interrupt_before", "interrupt_after"} {
		if s.chance(0.12) {
			definition[breakpoint] = []string{pick(s.dice, s.names...)}
		}
	}
	g, err := graph.Define(definition, s.code)
	if err != nil {
		panic(fmt.Sprintf("the graph %v is not valid: %v", definition, err))
	}
	p.graphs = append(p.graphs, g)
	return g
}

func (s *sketch) node(name string, later []string) object {
	node := s.kind(name)
	if node["sleep"] != nil {
		return node
	}
	s.limit(node)
	if s.chance(0.1) {
		node["defer"] = true
	}
	if len(later) > 0 && s.chance(0.25) {
		handler := object{"to": pick(s.dice, later...)}
		if s.chance(0.5) {
			handler["when"] = `error["code"] == "node_error"`
		}
		node["on_error"] = handler
	}
	if len(later) > 0 && (node["func"] != nil || node["queue"] != nil) && s.chance(0.15) {
		s.program.habits[name].goTo = pick(s.dice, later...)
		node["goto"] = []string{s.program.habits[name].goTo}
	}
	return node
}

func (s *sketch) limit(node object) {
	if s.chance(0.4) {
		node["retry"] = object{"attempts": 2 + s.IntN(2), "backoff": pick(s.dice, "1ms", "200ms", "2s")}
	}
	if s.chance(0.25) {
		node["timeout"] = pick(s.dice, "200ms", "2s", "8s")
	}
	if s.chance(0.4) {
		node["concurrency"] = 1 + s.IntN(2)
	}
}

func (s *sketch) kind(name string) object {
	switch roll := s.IntN(100); {
	case roll < 8:
		return object{"sleep": pick(s.dice, "50ms", "1500ms", "6s")}
	case roll < 18:
		return object{"signal": pick(s.dice, signalNames...)}
	case roll < 34 && s.depth < 2:
		return object{"graph": s.program.draw(name+"x", s.depth+1)}
	case roll < 55:
		s.program.addHabit(name)
		return object{"queue": "work"}
	}
	s.program.addHabit(name)
	return object{"func": name}
}

// lead adds the edge that reaches a node.
func (s *sketch) lead(at int) {
	to, earlier := s.names[at], s.names[:at]
	from := graph.Start
	if at > 0 && s.chance(0.8) {
		from = pick(s.dice, earlier...)
	}
	switch roll := s.IntN(100); {
	case roll < 25 && at >= 2:
		pair := s.Perm(at)
		join := object{"from": []string{earlier[pair[0]], earlier[pair[1]]}, "to": to}
		if s.chance(0.5) {
			join["wait"] = "taken"
		}
		s.edges = append(s.edges, join)
	case roll < 45 && !s.sent[from]:
		s.sent[to] = true
		const sends = `[Send(%q, {"count": i}) for i in range(%d + len(state["log"]) %% 2)]`
		s.route(from, to, fmt.Sprintf(sends, to, 1+s.IntN(3)))
	case roll < 55 && at > 0:
		s.route(from, to, fmt.Sprintf(`%q if state["count"] %% 3 else END`, to))
	case roll < 60:
		s.route(from, to, fmt.Sprintf(`fail("no way") if len(state["log"]) %% 4 == %d else %q`, s.IntN(4), to))
	default:
		s.edges = append(s.edges, object{"from": from, "to": to})
	}
}

func (s *sketch) route(from, to string, router any) {
	s.edges = append(s.edges, object{"from": from, "to": []string{to, graph.End}, "route": router})
}

func (s *sketch) loop() {
	if !s.chance(0.4 / float64(1+3*s.depth)) {
		return
	}
	from := s.IntN(len(s.names))
	to := s.names[s.IntN(from+1)]
	//nolint:unparam // graph.Code fixes the signature
	s.code.Routers["again"] = func(state events.State) (events.Targets, error) {
		if log, _ := state.Get("log"); len(log.([]any))%3 == 0 {
			return nil, nil
		}
		return events.Targets{{Node: to}}, nil
	}
	s.route(s.names[from], to, object{"func": "again"})
}
