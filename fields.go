package foldgraph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

// addFields declares each field of the state struct.
func (a *assembly) addFields() {
	fields, used := map[string]any{}, map[string]bool{}
	for i := range a.state.Fields {
		f := &a.state.Fields[i]
		definition := map[string]any{"type": f.Kind()}
		fields[f.Name] = definition
		if f.Plan.Unfit != nil {
			a.fault("field %q: %v", f.Name, f.Plan.Unfit)
		}
		if f.Twice {
			a.fault("field %q: two fields of %v have this name", f.Name, a.state.Type)
		}
		reducer, start, hasDefault := cutDefault(f.Tag.Get("fold"))
		if name, isFunc := strings.CutPrefix(reducer, "func="); isFunc {
			used[name] = true
			a.addReducer(f, name, definition)
		} else if reducer != "" {
			a.addBuiltin(f, reducer, definition)
		}
		if hasDefault {
			a.addDefault(f, start, definition)
		}
	}
	a.definition["state"] = fields
	for _, name := range slices.Sorted(maps.Keys(a.reducers)) {
		if !used[name] {
			a.fault("reducer %q: no field uses it; tag one `fold:\"func=%[1]s\"`", name)
		}
	}
	for f := range a.state.Type.Fields() {
		if _, tagged := f.Tag.Lookup("fold"); tagged && (!f.IsExported() || f.Tag.Get("json") == "-") {
			a.fault("field %s: it has a fold tag, but is not part of the state; export it, and give it a json name",
				f.Name)
		}
	}
}

// cutDefault splits a tag such as "sum,default=10". The default may hold commas.
func cutDefault(tag string) (reducer, start string, found bool) {
	reducer, start, found = strings.Cut(tag, "default=")
	return strings.Trim(reducer, ", "), start, found
}

func (a *assembly) addBuiltin(f *govalue.Field, reducer string, definition map[string]any) {
	known := graph.BuiltinReducers()
	if !slices.Contains(known, reducer) {
		a.fault("field %q: unknown fold tag %q%s; use one of %s, or func=NAME",
			f.Name, reducer, phrase.Suggest(reducer, known), strings.Join(known, ", "))
		return
	}
	definition["reducer"] = reducer
}

func (a *assembly) addReducer(f *govalue.Field, name string, definition map[string]any) {
	switch r := a.reducers[name]; {
	case r == nil:
		a.fault("field %q: there is no reducer %q%s; add it with foldgraph.Reducer",
			f.Name, name, phrase.Suggest(name, slices.Sorted(maps.Keys(a.reducers))))
	case r.of.Deref() != f.Plan.Deref():
		a.fault("field %q: it is a %v, and the reducer %q takes a %v", f.Name, f.Plan.Type, name, r.of.Type)
	default:
		definition["reducer"], a.code.Batches[name] = map[string]any{"func": name}, r.reduce
		a.code.Reducers[name] = func(old, next any) (any, error) { return r.reduce(old, []any{next}) }
	}
}

func (a *assembly) addDefault(f *govalue.Field, text string, definition map[string]any) {
	value, err := events.ParseValue([]byte(text))
	if _, isText := value.(string); f.Kind() == "string" && !isText {
		value, err = text, nil
	}
	if err == nil {
		err = f.Check(value)
	}
	if err != nil {
		a.fault("field %q: the default %s is not JSON that fits a %v: %v", f.Name, text, f.Plan.Type, err)
		return
	}
	definition["default"] = value
}

func fieldNames(p *govalue.Plan) []string {
	names := make([]string, len(p.Fields))
	for i, f := range p.Fields {
		names[i] = f.Name
	}
	return names
}

// takesWhole reports whether a type takes every field of a state, whatever they are.
func takesWhole(p *govalue.Plan) bool {
	return !p.IsStruct && (p.Kind == "object" || p.Kind == "any")
}

// misfits says why the state cannot be read as in.
func misfits(in, state *govalue.Plan) (problems []string) {
	in = in.Deref()
	if !in.IsStruct && !takesWhole(in) {
		return []string{
			fmt.Sprintf("it takes a %v, and is given the state; take a struct of the fields that it reads", in.Type),
		}
	}
	for _, f := range in.Fields {
		switch declared := state.Field(f.Name); {
		case declared == nil:
			problems = append(problems, lacks("reads", in, f, state))
		case !declared.Plan.Fits(f.Plan):
			problems = append(problems,
				fmt.Sprintf("it reads %q as a %v, and the state has a %v", f.Name, f.Plan.Type, declared.Plan.Type))
		}
	}
	return problems
}

func lacks(verb string, of *govalue.Plan, f govalue.Field, state *govalue.Plan) string {
	return fmt.Sprintf("it %s %q (%s of %v), which the state lacks%s",
		verb, f.Name, f.GoName, of.Type, phrase.Suggest(f.Name, fieldNames(state)))
}
