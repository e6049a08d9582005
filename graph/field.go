package graph

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

const anyType Type = "any"

var (
	fieldKeys   = []string{"type", "reducer", "default", "description"}
	reducerKeys = []string{"script", "func"}
	types       = []Type{anyType, "string", "number", "integer", "boolean", "list", "object"}
	builtins    = []Reducer{Last, Append, Union, Sum, Max, Min, Merge, Messages}
)

// BuiltinReducers names the reducers that need no code.
func BuiltinReducers() []string { return stringsOf(builtins) }

// reduces lists the types that a reducer works on, where that is not all of them.
var reduces = map[Reducer][]Type{
	Append:   {"list"},
	Union:    {"list"},
	Messages: {"list"},
	Merge:    {"object"},
	Sum:      {"number", "integer"},
	Max:      {"number", "integer", "string", "boolean", "list"},
	Min:      {"number", "integer", "string", "boolean", "list"},
}

// Fits reports whether a JSON value has this type. Null fits only any. An
// integer is a number, and a number without a fraction is an integer.
func (t Type) Fits(v any) bool {
	switch kind := Type(events.Kind(v)); t {
	case anyType, kind:
		return true
	case "number":
		return kind == "integer"
	case "integer":
		return events.WholeNumber(v) != nil
	}
	return false
}

func (r Reducer) start() events.Optional {
	switch r {
	case Append, Union, Messages:
		return events.Some([]any{})
	case Sum:
		return events.Some(int64(0))
	case Merge:
		return events.Some(map[string]any{})
	default:
		return events.Optional{}
	}
}

// holds lists the types that a field's values can have, or nil for any.
func (f *Field) holds() []Type {
	switch f.Type {
	case anyType:
		return reduces[f.Reducer]
	case "number", "integer":
		return []Type{"number", "integer"}
	}
	return []Type{f.Type}
}

func (s section) readFields() {
	for _, e := range s.entries("state", "{count: {type: integer}}") {
		f := &Field{Name: e.key, Type: anyType}
		s.graph.Fields[f.Name] = f
		s.fieldNames = append(s.fieldNames, f.Name)
		if !e.value.absent() && slices.Contains(types, Type(e.value.text)) {
			s.fault(e.value.at, "field %q: write {type: %s}", f.Name, e.value.text)
		} else if field, ok := s.enter(e, label("field", f.Name), "state/"+f.Name, fieldKeys); ok {
			field.readField(f)
		}
	}
}

func (s section) readField(f *Field) {
	if err := checkName(f.Name); err != nil {
		s.lint(s.at, "its name %v", err)
	}
	f.Type = choice(s, "type", types)
	f.description = s.prose("description")
	s.readReducer(f)
	if works := reduces[f.Reducer]; works != nil && f.Type != anyType && !slices.Contains(works, f.Type) {
		s.lint(s.valueAt("reducer"), "the reducer %s does not work on type %s; use type %s, or another reducer",
			f.Reducer, f.Type, oneOf(works))
	}
	f.Start = f.Reducer.start()
	if it := s.body.get("default"); it != nil {
		f.Start = events.Some(it.value())
		s.checkDefault(f, it)
	}
}

func (s section) readReducer(f *Field) {
	it := s.body.get("reducer")
	if it.absent() {
		return
	}
	if it.shape != objectShape {
		f.Reducer = choice(s, "reducer", builtins)
		return
	}
	custom, _ := s.option("reducer", reducerKeys)
	if it.has("func") {
		custom.refuse("and func exclude each other", "script")
		f.Reducer, f.funcName = GoReducer, custom.function()
		f.Reduce = bind(s, f.funcName, "reducer", s.functions().Reducers)
		f.ReduceAll = s.functions().Batches[f.funcName]
		return
	}
	f.Reducer = Scripted
	if custom.require("script", "write {script: ...}, a function of old and new") {
		custom.compileReducer(f)
	}
}

func (s section) checkDefault(f *Field, it *item) {
	v := f.Start.Value
	fits := func(t Type) bool { return t.Fits(v) }
	switch works := reduces[f.Reducer]; {
	case v == nil && f.Reducer == NoReducer:
	case !f.Type.Fits(v) && f.Type == "string" && it.shape == scalarShape && v != nil:
		s.lint(it.at, "the default %s does not fit type string; put it in quotes", it)
	case !f.Type.Fits(v):
		s.lint(it.at, "the default, %s, does not fit type %s", it, f.Type)
	case works != nil && !slices.ContainsFunc(works, fits):
		s.lint(it.at, "the default, %s, does not fit the reducer %s, which works on type %s",
			it, f.Reducer, oneOf(works))
	case f.Reducer == Messages:
		for _, message := range it.items {
			if message.shape != objectShape {
				s.lint(message.at, "the default holds %s, but each message is an object", message)
			}
		}
	}
}
