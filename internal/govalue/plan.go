package govalue

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

var (
	rawType    = reflect.TypeFor[json.RawMessage]()
	numberType = reflect.TypeFor[json.Number]()
	bigType    = reflect.TypeFor[big.Int]()
	timeType   = reflect.TypeFor[time.Time]()
)

// planner holds the plans that are being made.
type planner map[reflect.Type]*Plan

func (made planner) plan(t reflect.Type) *Plan {
	if p, found := plans.Load(t); found {
		return p.(*Plan)
	}
	if made[t] != nil {
		return made[t]
	}
	p := &Plan{Type: t, Kind: "any"}
	made[t] = p
	switch kind := t.Kind(); {
	case t == numberType:
		p.forNumberText()
	case kind == reflect.String:
		p.forString()
	case kind == reflect.Bool:
		p.forBool()
	case reflect.Int <= kind && kind <= reflect.Uintptr:
		p.forInteger()
	case kind == reflect.Float32 || kind == reflect.Float64:
		p.forFloat()
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !marshals(t.Elem()):
		p.forBytes()
	case kind == reflect.Slice || kind == reflect.Array:
		p.forList(made)
	case kind == reflect.Map:
		p.forMap(made)
	case kind == reflect.Struct:
		p.forStruct(made)
	case kind == reflect.Pointer:
		p.forPointer(made)
	case kind == reflect.Interface:
		p.forInterface()
	default:
		p.refuse(fmt.Errorf("JSON cannot hold a %v", t))
	}
	p.useMethods()
	return p
}

func (p *Plan) refuse(err error) {
	p.Unfit = err
	p.encode = func(reflect.Value, int) (any, error) { return nil, err }
	p.decode = func(any, reflect.Value) error { return err }
}

// has reports whether a T can be called on a variable of the type.
func has[T any](t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[T]()) }

func marshals(t reflect.Type) bool { return has[json.Marshaler](t) || has[encoding.TextMarshaler](t) }

// as returns a pointer to v, or to a copy of it, as a T.
func as[T any](v reflect.Value) T {
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	return v.Addr().Interface().(T)
}

// useMethods lets a type's own marshalling take over.
func (p *Plan) useMethods() {
	t, kind := p.Type, "any"
	switch {
	case has[json.Marshaler](t):
		p.encode = encodeByMethod
	case has[encoding.TextMarshaler](t):
		p.encode, kind = encodeText, "string"
	case !has[json.Unmarshaler](t) && !has[encoding.TextUnmarshaler](t):
		return
	}
	switch {
	case has[json.Unmarshaler](t):
		p.decode, kind = decodeByMethod, "any"
	case has[encoding.TextUnmarshaler](t):
		p.decode = decodeText
	}
	switch t {
	case bigType:
		kind, p.decode = "integer", decodeBig
	case timeType:
		kind = "string"
	}
	if p.IsStruct && (!marshals(t) || !has[json.Unmarshaler](t) && !has[encoding.TextUnmarshaler](t)) {
		p.Kind, p.IsStruct = kind, false // the other direction still goes by its fields
		return
	}
	p.Kind, p.Fields, p.IsStruct, p.Elem, p.Unfit = kind, nil, false, nil, nil
}

func encodeByMethod(v reflect.Value, _ int) (any, error) {
	data, err := as[json.Marshaler](v).MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("%v.MarshalJSON: %w", v.Type(), err)
	}
	return events.ParseValue(data)
}

func decodeByMethod(value any, into reflect.Value) error {
	data, err := events.AppendValue(nil, value)
	if err != nil {
		return err
	}
	return as[json.Unmarshaler](into).UnmarshalJSON(data)
}

func encodeText(v reflect.Value, _ int) (any, error) {
	text, err := as[encoding.TextMarshaler](v).MarshalText()
	if err != nil {
		return nil, fmt.Errorf("%v.MarshalText: %w", v.Type(), err)
	}
	return checked(string(text))
}

func decodeText(value any, into reflect.Value) error {
	text, ok := value.(string)
	if !ok {
		return mismatch(value, into.Type())
	}
	return as[encoding.TextUnmarshaler](into).UnmarshalText([]byte(text))
}

func checked(value any) (any, error) { return value, events.CheckValue(value) }

func (p *Plan) forBytes() {
	p.Kind = "string"
	p.encode = func(v reflect.Value, _ int) (any, error) { return base64.StdEncoding.EncodeToString(v.Bytes()), nil }
	p.decode = func(value any, into reflect.Value) error {
		text, ok := value.(string)
		data, err := base64.StdEncoding.DecodeString(text)
		if !ok || err != nil {
			return fmt.Errorf("%w, which takes base64", mismatch(value, p.Type))
		}
		into.SetBytes(data)
		return nil
	}
}
