package foldgraph

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
)

// Func is the code of a node, or of a queue's worker.
//
// In is a struct of the fields that it reads, or the input of a Send. It is the
// function's own copy. Out is a struct of the fields that it writes: each is
// written, zero or not, unless it is a nil pointer or its omitempty or omitzero
// tag leaves it out. Either may be a map[string]any, which stands for any field,
// or struct{}, which stands for none.
//
// A task runs at least once, so use [Task.Key] to make its effects idempotent.
type Func[In, Out any] = func(ctx context.Context, t *Task, in In) (Out, error)

// nodeFunc is a [Func] without its types. state is nil for a Send.
type nodeFunc func(ctx context.Context, t *Task, state events.State, input any) (*events.Write, error)

// node is one node of a draft.
type node struct {
	draft      *draft
	name       string
	definition map[string]any
	stops      []string // interrupt_before and interrupt_after
	when       func(map[string]any) (bool, error)
	subgraph   *program

	run     nodeFunc
	in, out *govalue.Plan // nil for a tool, which has no part in the state
}

func (d *draft) add(name, kind string, value any, options []NodeOption) *node {
	n := &node{draft: d, name: name, definition: map[string]any{kind: value}}
	for _, option := range options {
		option(n)
	}
	if slices.ContainsFunc(d.nodes, func(other *node) bool { return other.name == name }) {
		d.fault("%v: another node has this name", n)
	} else {
		d.nodes = append(d.nodes, n)
	}
	return n
}

func (n *node) String() string { return fmt.Sprintf("node %q", n.name) }

// Node adds a node that runs a Go function. What it reads follows from In, and
// what it writes from Out; see [Func].
func Node[S, In, Out any](b *Builder[S], name string, run Func[In, Out], options ...NodeOption) Ref[In] {
	n := b.draft.add(name, "func", name, options)
	n.run, n.in, n.out = adapt(run), planOf[In]().Deref(), planOf[Out]().Deref()
	if run == nil {
		b.draft.fault("%v: its function is nil", n)
	}
	return Ref[In](name)
}

func (b *Builder[S]) add(name, kind string, value any, options []NodeOption) Name {
	return Name(b.draft.add(name, kind, value, options).name)
}

// Script adds a node that runs a Starlark script.
func (b *Builder[S]) Script(name, source string, options ...NodeOption) Name {
	return b.add(name, "script", source, options)
}

// Subgraph adds a node that runs another graph, as a child thread. That starts
// from the fields that both graphs declare, or from a Send's input, and hands
// back its writes to the fields that both declare.
func (b *Builder[S]) Subgraph(name string, g AnyGraph, options ...NodeOption) Name {
	p := programOf(g)
	if p == nil {
		b.draft.fault("node %q: its subgraph is nil; build that first", name)
		return b.add(name, "func", name, options)
	}
	b.draft.add(name, "graph", p.graph, options).subgraph = p
	return Name(name)
}

// Queue adds a node whose tasks any worker may pull from a durable queue. See [Work].
func (b *Builder[S]) Queue(name, queue string, options ...NodeOption) Name {
	return b.add(name, "queue", queue, options)
}

// Service adds a node that calls a NATS request/reply service.
func (b *Builder[S]) Service(name, subject string, options ...NodeOption) Name {
	return b.add(name, "service", subject, options)
}

// Publish adds a node that publishes to a subject of one of your own streams.
func (b *Builder[S]) Publish(name, subject string, options ...NodeOption) Name {
	return b.add(name, "publish", subject, options)
}

// Sleep adds a node that waits on a durable timer.
func (b *Builder[S]) Sleep(name string, d time.Duration, options ...NodeOption) Name {
	return b.add(name, "sleep", d.String(), options)
}

// SleepUntil adds a node that waits, durably, until the time that a script returns from state and task.
func (b *Builder[S]) SleepUntil(name, script string, options ...NodeOption) Name {
	return b.add(name, "sleep", map[string]any{"until": script}, options)
}

// Signal adds a node that waits for [Engine.Signal]. The signal's value is its update.
func (b *Builder[S]) Signal(name, signal string, options ...NodeOption) Name {
	return b.add(name, "signal", signal, options)
}

// Endpoint is what an HTTP node calls. ${NAME} in the URL or a header is read
// from the environment at each call, and is never stored.
type Endpoint struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitempty"` // POST by default
	Headers map[string]string `json:"headers,omitempty"`
	Params  string            `json:"params,omitempty"` // a script that fills {name} in the URL
	Accept  []int             `json:"accept,omitempty"` // good statuses besides 2xx
}

// HTTP adds a node that calls an HTTP endpoint.
func (b *Builder[S]) HTTP(name string, endpoint Endpoint, options ...NodeOption) Name {
	return b.add(name, "http", b.draft.encodeKeys(name, endpoint), options)
}

// encodeKeys converts a struct or a map to keys of a node's definition. The result is never nil.
func (d *draft) encodeKeys(node string, keys any) map[string]any {
	value, err := govalue.Encode(keys)
	if err != nil {
		d.fault("node %q: %v", node, err)
		return map[string]any{}
	}
	return value.(map[string]any)
}

func (a *assembly) addNodes() {
	nodes := map[string]any{}
	for _, n := range a.nodes {
		definition := maps.Clone(n.definition)
		nodes[n.name] = definition
		for _, key := range n.stops {
			stopped, _ := a.definition[key].([]string)
			a.definition[key] = append(stopped, n.name)
		}
		if n.when != nil {
			a.code.Conditions[n.name] = n.when
		}
		if n.subgraph != nil {
			a.program.subgraphs = append(a.program.subgraphs, n.subgraph)
		}
		if n.run != nil {
			a.program.funcs[n.name] = n.run
		}
		if n.in != nil {
			a.program.funcs[n.name] = a.addReads(n, definition)
			a.addWrites(n, definition)
		}
	}
	a.definition["nodes"] = nodes
}

// addReads derives reads from the type that a node takes. A type that is not
// part of the state is in order as long as only Sends reach the node.
func (a *assembly) addReads(n *node, definition map[string]any) nodeFunc {
	if n.in.Unfit != nil {
		a.fault("%v: what it takes: %v", n, n.in.Unfit)
	}
	if _, given := definition["reads"]; !given && !takesWhole(n.in) {
		undeclared := func(name string) bool { return a.state.Field(name) == nil }
		definition["reads"] = slices.DeleteFunc(fieldNames(n.in), undeclared)
	}
	problems, run := misfits(n.in, a.state), n.run
	if problems == nil {
		return run
	}
	leadsHere := func(e edge) bool { return e.router == nil && e.script == nil && slices.Contains(e.to, n.name) }
	if slices.ContainsFunc(a.edges, leadsHere) {
		a.faultEach(n.String(), problems)
	}
	return func(ctx context.Context, t *Task, state events.State, input any) (*events.Write, error) {
		if state != nil {
			return nil, events.Errorf(events.BadRoute, "the node was named, and only a Send can run it: %s",
				problems[0])
		}
		return run(ctx, t, nil, input)
	}
}

// addWrites derives writes from the type that a node returns.
func (a *assembly) addWrites(n *node, definition map[string]any) {
	writes, leads := []string{}, n.out.Type == nextType
	if err := checkResult(n.out); err != nil {
		a.fault("%v: %v", n, err)
	}
	for _, f := range n.out.Fields {
		declared := a.state.Field(f.Name)
		switch {
		case f.Plan.Type == nextType:
			leads = true
		case declared == nil:
			a.fault("%v: %s", n, lacks("writes", n.out, f, a.state))
		default:
			writes = append(writes, f.Name)
			a.checkWrite(n, f, declared)
		}
	}
	if _, given := definition["writes"]; !given && !takesWhole(n.out) {
		definition["writes"] = writes
	}
	if _, declares := definition["goto"]; leads && !declares {
		a.fault("%v: it returns a Next; list the nodes that it may name with foldgraph.Goto", n)
	}
}

func (a *assembly) checkWrite(n *node, f govalue.Field, declared *govalue.Field) {
	written := f.Plan
	if inner := written.Deref().Field(events.OverwriteKey); inner != nil {
		written = inner.Plan
	}
	reducer, _, _ := cutDefault(declared.Tag.Get("fold"))
	switch {
	case !written.Fits(declared.Plan):
		a.fault("%v: it writes %q as a %v, and the state has a %v", n, f.Name, written.Type, declared.Plan.Type)
	case n.in == a.state && n.out == a.state && (reducer == "append" || reducer == "sum"):
		a.fault("%v: it takes and returns the whole state, which would %s %q a second time; "+
			"return a struct of what it changes", n, reducer, f.Name)
	}
}
