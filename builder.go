package foldgraph

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/govalue"
)

// Builder describes a graph whose state is the struct S. Its calls may come in
// any order, and none fails: [Builder.Build] reports every fault. It is not safe
// for concurrent use.
type Builder[S any] struct{ draft draft }

// draft is a builder without its type.
type draft struct {
	state    *govalue.Plan
	top      map[string]any // the definition's plain keys
	nodes    []*node
	edges    []edge
	triggers []any
	reducers map[string]*reducer
	faults   Faults
}

type edge struct {
	from, to []string
	wait     any // of a join that does not wait for all
	script   *string
	router   *router
}

// GraphOption is a setting of a whole graph.
type GraphOption func(*draft)

// CodeVersion stands for the graph's Go code in its version, which cannot see that
// code. Change it when the code changes in a way that a run in progress must not
// see. A graph with a Go reducer, router or condition needs one.
func CodeVersion(version string) GraphOption {
	return func(d *draft) { d.top["code_version"] = version }
}

// MaxSteps bounds the supersteps of one run or resume. The default is 10,000.
func MaxSteps(steps int) GraphOption { return func(d *draft) { d.top["max_steps"] = steps } }

// Description says what the graph is for.
func Description(text string) GraphOption { return func(d *draft) { d.top["description"] = text } }

// New starts a graph whose state is the struct S. Each field is named by its
// json tag, and its fold tag gives its reducer; see the package's overview.
func New[S any](name string, options ...GraphOption) *Builder[S] {
	b := &Builder[S]{draft{state: planOf[S](), top: map[string]any{"name": name}, reducers: map[string]*reducer{}}}
	for _, option := range options {
		option(&b.draft)
	}
	return b
}

func planOf[T any]() *govalue.Plan { return govalue.For(reflect.TypeFor[T]()) }

func (d *draft) fault(format string, args ...any) {
	d.faults = append(d.faults, graph.Fault{Message: fmt.Sprintf(format, args...)})
}

// names returns the nodes that targets name, where a Send has no place.
func (d *draft) names(where string, targets ...Target) []string {
	names := make([]string, 0, len(targets))
	for _, target := range targets {
		if target == nil {
			d.fault("%s: a target is nil", where)
			continue
		}
		h := target.target()
		names = append(names, h.node)
		if h.sends {
			d.fault("%s: a Send to %q belongs in the Next that a router or node returns; here, name the node itself",
				where, h.node)
		}
	}
	return names
}

func (d *draft) edge(e edge, from, to []Target) {
	where := fmt.Sprint("edge ", len(d.edges)+1)
	e.from, e.to = d.names(where, from...), d.names(where, to...)
	d.edges = append(d.edges, e)
}

// Edge runs each of the nodes to, in parallel, after the node from.
func (b *Builder[S]) Edge(from Target, to ...Target) { b.draft.edge(edge{}, Next{from}, to) }

// Join runs the node to once all of the nodes from have run, in whichever supersteps.
func (b *Builder[S]) Join(from []Target, to Target) { b.draft.edge(edge{}, from, Next{to}) }

// JoinTaken is [Builder.Join] on the branches that were taken: it does not wait
// for a node that nothing can still lead to.
func (b *Builder[S]) JoinTaken(from []Target, to Target) {
	b.draft.edge(edge{wait: "taken"}, from, Next{to})
}

// JoinAny is a race: it runs the node to once the first task of the nodes from has succeeded,
// and abandons their other tasks in that superstep.
func (b *Builder[S]) JoinAny(from []Target, to Target) { b.JoinFirst(1, from, to) }

// JoinFirst is [Builder.JoinAny] for the first n tasks, which may be Sends to one node.
func (b *Builder[S]) JoinFirst(n int, from []Target, to Target) {
	b.draft.edge(edge{wait: n}, from, Next{to})
}

// RouteScript is [Route] with a script as the router.
func (b *Builder[S]) RouteScript(from Target, script string, to ...Target) {
	b.draft.edge(edge{script: &script}, Next{from}, to)
}

// Trigger starts, signals or cancels a thread for each message of a stream or
// tick of a schedule, while an engine serves the deployed graph.
type Trigger struct {
	Name string `json:"name,omitzero"` // names its position, which outlives a version

	Stream     string `json:"stream,omitzero"`
	Subject    string `json:"subject,omitzero"`
	DeliverAll bool   `json:"-"` // a first deploy starts at the stream's first message
	Cron       string `json:"cron,omitzero"`
	Timezone   string `json:"timezone,omitzero"`

	// These are scripts over message, which for a schedule is {"time": ...}.
	Thread  string `json:"thread,omitzero"`
	Input   string `json:"input,omitzero"`
	Context string `json:"context,omitzero"`
	Value   string `json:"value,omitzero"` // of the signal

	SkipIfExists bool   `json:"-"`               // start only on a new thread
	Signal       string `json:"signal,omitzero"` // send this in place of starting a run
	Cancel       bool   `json:"cancel,omitzero"` // or cancel
}

// Trigger adds a trigger.
func (b *Builder[S]) Trigger(trigger Trigger) {
	value, err := govalue.Encode(trigger)
	if err != nil {
		b.draft.fault("trigger %q: %v", trigger.Name, err)
		return
	}
	definition := value.(map[string]any)
	if trigger.DeliverAll {
		definition["deliver"] = "all"
	}
	if trigger.SkipIfExists {
		definition["if_exists"] = "skip"
	}
	b.draft.triggers = append(b.draft.triggers, definition)
}

// Build checks the graph and returns it. The error is [Faults].
func (b *Builder[S]) Build() (*Graph[S], error) {
	d := b.draft // its faults are this call's alone
	d.faults = slices.Clone(d.faults)
	p, err := d.build()
	if err != nil {
		return nil, err
	}
	return &Graph[S]{p}, nil
}

// assembly is a definition and its code, while they are put together.
type assembly struct {
	*draft
	definition map[string]any
	code       graph.Code
	program    *program
}

func (d *draft) build() (*program, error) {
	if !d.state.IsStruct {
		d.fault("the state is a %v, and must be a struct that has no JSON methods of its own", d.state.Type)
		return nil, d.faults
	}
	a := &assembly{draft: d, definition: maps.Clone(d.top)}
	a.program = &program{state: d.state, funcs: map[string]nodeFunc{}}
	a.code = graph.Code{
		Reducers:   map[string]func(old, next any) (any, error){},
		Batches:    map[string]func(old any, writes []any) (any, error){},
		Routers:    map[string]func(events.State) (events.Targets, error){},
		Conditions: map[string]func(map[string]any) (bool, error){},
	}
	a.addFields()
	a.addNodes()
	a.addEdges()
	if d.triggers != nil {
		a.definition["triggers"] = d.triggers
	}
	version, _ := d.top["code_version"].(string)
	if version == "" && len(a.code.Reducers)+len(a.code.Routers)+len(a.code.Conditions) > 0 {
		d.fault(`a graph with a Go reducer, router or condition needs a code version, ` +
			`since its version cannot see that code; give New foldgraph.CodeVersion("1")`)
		a.definition["code_version"] = "missing"
	}
	g, err := graph.Define(a.definition, a.code)
	more, _ := errors.AsType[Faults](err)
	if faults := slices.Concat(d.faults, more); len(faults) > 0 {
		return nil, faults
	}
	a.program.graph = g
	return a.program, err
}

func (a *assembly) addEdges() {
	edges := make([]any, len(a.edges))
	for i, e := range a.edges {
		definition := map[string]any{"from": e.from, "to": e.to}
		if len(e.from) == 1 {
			definition["from"] = e.from[0]
		}
		switch {
		case e.wait != nil:
			definition["wait"] = e.wait
		case e.script != nil:
			definition["route"] = *e.script
		case e.router != nil && len(e.from) == 1:
			name := fmt.Sprint(e.from[0], "#", i+1)
			definition["route"], a.code.Routers[name] = map[string]any{"func": name}, e.router.route
			if problems := misfits(e.router.in, a.state); problems != nil {
				a.faultEach(fmt.Sprintf("the router after %q", e.from[0]), problems)
			}
		}
		edges[i] = definition
	}
	a.definition["edges"] = edges
}

func (d *draft) faultEach(where string, problems []string) {
	for _, problem := range problems {
		d.fault("%s: %s", where, problem)
	}
}
