// Package govalue converts between Go values and the JSON values of package
// events, by a plan that it makes once for each type. No result shares memory
// that either side could change.
//
// It follows encoding/json's tags and interfaces, but a nil slice or map is
// empty and not null, names match exactly, integers stay exact at any size, and
// invalid UTF-8 is an error.
package govalue

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/foldgraph/foldgraph/events"
)

// Plan converts the values of one type.
type Plan struct {
	Type reflect.Type
	// Kind is what the values are in a graph file's words, or "any" if that varies.
	Kind string
	// Elem is the plan of a list's or map's items, or of what a pointer points to.
	Elem *Plan
	// IsStruct is set for a struct that has no marshalling of its own.
	IsStruct bool
	Fields   []Field
	// Unfit says why JSON can hold no value of the type.
	Unfit error

	encode func(v reflect.Value, depth int) (any, error)
	decode func(value any, into reflect.Value) error // into is zero, and value is not null
}

var (
	plans    sync.Map // reflect.Type to *Plan
	planning sync.Mutex
)

// For returns the plan of a type.
func For(t reflect.Type) *Plan {
	if p, found := plans.Load(t); found {
		return p.(*Plan)
	}
	planning.Lock()
	defer planning.Unlock()
	made := planner{}
	p := made.plan(t)
	for t, p := range made { // only now are those of a recursive type whole
		plans.Store(t, p)
	}
	return p
}

// Encode returns v as a JSON value.
func Encode(v any) (any, error) {
	if v == nil {
		return nil, nil
	}
	return For(reflect.TypeOf(v)).Encode(reflect.ValueOf(v))
}

// Encode returns v, which has the plan's type, as a JSON value.
func (p *Plan) Encode(v reflect.Value) (any, error) { return p.encode(v, 0) }

// Decode returns a JSON value as a T. Null is the zero value.
func Decode[T any](value any) (result T, err error) {
	err = For(reflect.TypeFor[T]()).Decode(value, reflect.ValueOf(&result).Elem())
	return result, err
}

// DecodeInto replaces what a pointer points to.
func DecodeInto(value, pointer any) error {
	v := reflect.ValueOf(pointer)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return fmt.Errorf("want a pointer to decode into, such as &value, and got %T", pointer)
	}
	v.Elem().SetZero()
	return For(v.Type().Elem()).Decode(value, v.Elem())
}

// Decode sets into, which is zero and has the plan's type.
func (p *Plan) Decode(value any, into reflect.Value) error {
	if value == nil && p.Type != rawType {
		return nil
	}
	return p.decode(value, into)
}

// DecodeState returns a state as a T. For a struct it reads only the fields that T has.
func DecodeState[T any](state events.State) (result T, err error) {
	p, into := For(reflect.TypeFor[T]()), reflect.ValueOf(&result).Elem()
	if p.Type.Kind() == reflect.Pointer && p.Elem != nil {
		into.Set(reflect.New(p.Elem.Type))
		p, into = p.Elem, into.Elem()
	}
	if p.IsStruct {
		err = p.decodeFields(state, into)
	} else {
		err = p.Decode(events.Values(state), into)
	}
	return result, err
}

// Deref returns the plan of what a pointer leads to, or else p.
func (p *Plan) Deref() *Plan {
	for hops := 0; p.Type.Kind() == reflect.Pointer && p.Elem != nil && hops < events.MaxDepth; hops++ {
		p = p.Elem
	}
	return p
}

// Fits reports whether values of p's type can be read as the other's, as far as
// the types tell.
func (p *Plan) Fits(other *Plan) bool { return fits(p, other, map[[2]*Plan]bool{}) }

func fits(from, to *Plan, seen map[[2]*Plan]bool) bool {
	from, to = from.Deref(), to.Deref()
	if from == to || seen[[2]*Plan{from, to}] || from.Kind == "any" || to.Kind == "any" {
		return true
	}
	seen[[2]*Plan{from, to}] = true
	if from.Kind != to.Kind {
		return from.Kind == "integer" && to.Kind == "number"
	}
	if from.Elem != nil && to.Elem != nil {
		return fits(from.Elem, to.Elem, seen)
	}
	return !slices.ContainsFunc(from.Fields, func(f Field) bool {
		theirs := to.Field(f.Name)
		return theirs != nil && f.quoted == theirs.quoted && !fits(f.Plan, theirs.Plan, seen)
	})
}

// placed is an error inside a value.
type placed struct {
	steps []string // from the inside out
	cause error
}

func (e *placed) Unwrap() error { return e.cause }

func (e *placed) Error() string {
	const most = 8
	steps := slices.Clone(e.steps[max(0, len(e.steps)-most):])
	slices.Reverse(steps)
	path := strings.TrimPrefix(strings.Join(steps, ""), ".")
	if len(e.steps) > most {
		path += "…"
	}
	return fmt.Sprintf("at %s: %v", strings.ToValidUTF8(path, "\uFFFD"), e.cause)
}

// within adds a step to the path of an error.
func within(step string, err error) error {
	inner, ok := errors.AsType[*placed](err)
	if !ok {
		inner = &placed{cause: err}
	}
	inner.steps = append(inner.steps, step)
	return inner
}

var errTooDeep = fmt.Errorf("the value holds itself, or nests deeper than the limit of %d", events.MaxDepth)

func mismatch(value any, t reflect.Type) error {
	switch value.(type) {
	case []any, map[string]any:
		return fmt.Errorf("a JSON %s does not fit the Go type %v", events.Kind(value), t)
	}
	text, _ := events.AppendValue(nil, value)
	return fmt.Errorf("the %s %.60s does not fit the Go type %v", events.Kind(value), text, t)
}
