package graph

import "github.com/foldgraph/foldgraph/events"

// The canonical definition is the graph file's own shape with one spelling for
// each meaning: defaults left out, sets sorted, durations as Go prints them.
// Versions are hashes of it, so what it gives for a graph must never change.

// object is a JSON object under construction.
type object = map[string]any

// put sets a key unless the value is its default.
func put[T comparable](o object, key string, value, standard T) {
	if value != standard {
		o[key] = value
	}
}

// putList sets a key unless the list is empty.
func putList(o object, key string, list []any) {
	if len(list) > 0 {
		o[key] = list
	}
}

func (r *reader) putScripts(o object, scripts map[string]*Script) {
	for key, compiled := range scripts {
		if compiled != nil {
			o[key] = r.texts[compiled]
		}
	}
}

// putCallable sets a key that holds a script or a Go function.
func (r *reader) putCallable(o object, key string, compiled *Script, function string) {
	if function != "" {
		o[key] = object{"func": function}
	} else if compiled != nil {
		o[key] = r.texts[compiled]
	}
}

func (r *reader) canonicalGraph() object {
	g := r.graph
	state, nodes := object{}, object{}
	var edges, triggers, before, after []any
	for name, f := range g.Fields {
		state[name] = r.canonicalField(f)
	}
	for _, name := range sortedKeys(g.Nodes) {
		n := g.Nodes[name]
		nodes[name] = r.canonicalNode(n)
		if n.InterruptBefore {
			before = append(before, name)
		}
		if n.InterruptAfter {
			after = append(after, name)
		}
	}
	for _, e := range g.Edges {
		edges = append(edges, r.canonicalEdge(e))
	}
	for _, t := range g.Triggers {
		triggers = append(triggers, r.canonicalTrigger(t))
	}
	o := object{"name": g.Name, "state": state, "nodes": nodes}
	put(o, "description", g.Description, "")
	put(o, "code_version", g.codeVersion, "")
	put(o, "max_steps", int64(g.MaxSteps), defaultMaxSteps)
	if len(g.Limits) > 0 {
		o["limits"] = canonicalLimits(g.Limits)
	}
	putList(o, "edges", edges)
	putList(o, "triggers", triggers)
	putList(o, "interrupt_before", before)
	putList(o, "interrupt_after", after)
	return o
}

func (r *reader) canonicalField(f *Field) object {
	o := object{}
	put(o, "type", string(f.Type), string(anyType))
	put(o, "description", f.description, "")
	switch f.Reducer {
	case Scripted:
		o["reducer"] = object{"script": r.texts[f.script]}
	case GoReducer:
		o["reducer"] = object{"func": f.funcName}
	default:
		put(o, "reducer", string(f.Reducer), "")
	}
	if start := f.Reducer.start(); f.Start.Present && (!start.Present || !events.Equal(start.Value, f.Start.Value)) {
		o["default"] = f.Start.Value
	}
	return o
}

func (r *reader) canonicalEdge(e *Edge) object {
	o := object{"from": valuesOf(e.From), "to": valuesOf(e.To)}
	put(o, "wait", e.wait(), "all")
	r.putCallable(o, "route", e.script, e.funcName)
	return o
}

func (r *reader) canonicalTrigger(t *Trigger) object {
	o := object{"name": t.Name}
	put(o, "stream", t.Stream, "")
	put(o, "subject", t.Subject, "")
	put(o, "signal", t.Signal, "")
	put(o, "cancel", t.Cancel, false)
	if t.Cron != "" {
		o["cron"] = t.Cron
		put(o, "timezone", t.Timezone, defaultTimezone)
	}
	if t.DeliverAll {
		o["deliver"] = "all"
	}
	if t.SkipIfExists {
		o["if_exists"] = "skip"
	}
	r.putScripts(o, map[string]*Script{"thread": t.Thread, "input": t.Input, "context": t.Context, "value": t.Value})
	return o
}
