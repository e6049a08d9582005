package govalue

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// Field is one field of a struct, or of a struct that it embeds.
type Field struct {
	Name   string // in JSON
	GoName string
	Tag    reflect.StructTag
	Plan   *Plan
	// Optional is set by omitempty or omitzero.
	Optional bool
	// Twice marks a name that two fields have with equal right. The first has it.
	Twice bool

	index                       []int
	named                       bool
	omitEmpty, omitZero, quoted bool
}

// Field returns the field with a JSON name, or nil.
func (p *Plan) Field(name string) *Field {
	if at := slices.IndexFunc(p.Fields, func(f Field) bool { return f.Name == name }); at >= 0 {
		return &p.Fields[at]
	}
	return nil
}

func (p *Plan) forStruct(made planner) {
	p.Kind, p.IsStruct = "object", true
	if !marshals(p.Type) || !has[interface{ UnmarshalJSON([]byte) error }](p.Type) {
		p.Fields = dominant(made.fields(p.Type, nil, nil))
	}
	for _, f := range p.Fields {
		if f.Plan.Unfit != nil && p.Unfit == nil {
			p.Unfit = fmt.Errorf("%w (its field %s; tag that `json:\"-\"`)", f.Plan.Unfit, f.GoName)
		}
	}
	p.encode = func(v reflect.Value, depth int) (any, error) {
		if depth > maxDepth {
			return nil, errTooDeep
		}
		object := make(map[string]any, len(p.Fields))
		for i := range p.Fields {
			f := &p.Fields[i]
			if inner, present := f.In(v); present {
				value, err := f.encode(inner, depth+level)
				if err != nil {
					return nil, err
				}
				object[f.Name] = value
			}
		}
		return object, nil
	}
	p.decode = func(value any, into reflect.Value) error {
		object, ok := value.(map[string]any)
		if !ok {
			return mismatch(value, p.Type)
		}
		return p.decodeFields(events.Object(object), into)
	}
}

// fields lists every candidate. outer holds the structs that embed t.
func (made planner) fields(t reflect.Type, at []int, outer []reflect.Type) (fields []Field) {
	for i := range t.NumField() {
		declared := t.Field(i)
		name, rest, _ := strings.Cut(declared.Tag.Get("json"), ",")
		options, place, inner := strings.Split(rest, ","), append(slices.Clip(at), i), declared.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case declared.Tag.Get("json") == "-":
		case declared.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			if inner != t && !slices.Contains(outer, inner) {
				fields = append(fields, made.fields(inner, place, append(slices.Clip(outer), t))...)
			}
		case declared.IsExported():
			f := Field{
				Name: name, GoName: declared.Name, Tag: declared.Tag, Plan: made.plan(declared.Type), index: place,
				named: name != "",
			}
			if !f.named {
				f.Name = declared.Name
			}
			f.omitEmpty, f.omitZero = slices.Contains(options, "omitempty"), slices.Contains(options, "omitzero")
			f.Optional = f.omitEmpty || f.omitZero
			isScalar := inner.Kind() <= reflect.Float64 || inner.Kind() == reflect.String
			f.quoted = slices.Contains(options, "string") && !marshals(inner) && isScalar
			fields = append(fields, f)
		}
	}
	return fields
}

// dominant keeps, of the fields with one name, the shallowest, and of those the tagged.
func dominant(all []Field) (fields []Field) {
	rank := func(f Field) int {
		if f.named {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	for _, f := range all {
		switch at := slices.IndexFunc(fields, func(kept Field) bool { return kept.Name == f.Name }); {
		case at < 0:
			fields = append(fields, f)
		case rank(f) < rank(fields[at]):
			fields[at] = f
		case rank(f) == rank(fields[at]):
			fields[at].Twice = true
		}
	}
	return fields
}

// Kind is what the field's values are, as [Plan.Kind].
func (f *Field) Kind() string {
	if f.quoted {
		return "string"
	}
	return f.Plan.Deref().Kind
}

// In returns the field of a struct, and false if its tag or a nil embedded
// pointer leaves it out.
func (f *Field) In(v reflect.Value) (reflect.Value, bool) {
	inner, err := v.FieldByIndexErr(f.index)
	return inner, err == nil && (!f.omitEmpty || !isEmpty(inner)) && (!f.omitZero || !isZero(inner))
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map, reflect.Array:
		return v.Len() == 0
	case reflect.Struct:
		return false
	}
	return v.IsZero()
}

func isZero(v reflect.Value) bool {
	type zeroer interface{ IsZero() bool }
	return v.IsZero() || has[zeroer](v.Type()) && as[zeroer](v).IsZero()
}

// Encode returns what [Field.In] gave as a JSON value.
func (f *Field) Encode(inner reflect.Value) (any, error) { return f.encode(inner, level) }

func (f *Field) encode(inner reflect.Value, depth int) (any, error) {
	value, err := f.Plan.encode(inner, depth)
	if err != nil {
		return nil, within("."+f.Name, err)
	}
	if f.quoted && value != nil {
		text, err := events.AppendValue(nil, value)
		return string(text), err
	}
	return value, nil
}

// Check reports why a JSON value is not one of the field's.
func (f *Field) Check(value any) error { return f.decode(value, reflect.New(f.Plan.Type).Elem()) }

func (f *Field) decode(value any, into reflect.Value) (err error) {
	if text, isText := value.(string); f.quoted && isText {
		value, err = events.ParseValue([]byte(text))
	}
	if err == nil {
		err = f.Plan.Decode(value, into)
	}
	if err != nil {
		return within("."+f.Name, err)
	}
	return nil
}

func (p *Plan) decodeFields(from events.State, into reflect.Value) error {
	for i := range p.Fields {
		f := &p.Fields[i]
		value, present := from.Get(f.Name)
		if !present {
			continue
		}
		inner := into
		for _, at := range f.index {
			if inner.Kind() == reflect.Pointer && inner.IsNil() {
				if !inner.CanSet() {
					return fmt.Errorf("%v embeds a pointer to an unexported struct, which cannot be made", p.Type)
				}
				inner.Set(reflect.New(inner.Type().Elem()))
			}
			inner = reflect.Indirect(inner).Field(at)
		}
		if err := f.decode(value, inner); err != nil {
			return err
		}
	}
	return nil
}
