package govalue

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strconv"

	"github.com/foldgraph/foldgraph/events"
)

// A list or an object is a level deep. A pointer is a part of one, so that only
// a cycle of pointers is too deep.
const (
	level    = 16
	maxDepth = events.MaxDepth*level + events.MaxDepth*level/2
)

func index(i int) string { return "[" + strconv.Itoa(i) + "]" }

func (p *Plan) forList(made planner) {
	p.Kind = "list"
	elem := made.plan(p.Type.Elem())
	p.Elem, p.Unfit = elem, elem.Unfit
	p.encode = func(v reflect.Value, depth int) (_ any, err error) {
		if depth > maxDepth {
			return nil, errTooDeep
		}
		items := make([]any, v.Len())
		for i := range items {
			items[i], err = elem.encode(v.Index(i), depth+level)
			if err != nil {
				return nil, within(index(i), err)
			}
		}
		return items, nil
	}
	p.decode = func(value any, into reflect.Value) error {
		items, ok := value.([]any)
		if !ok || into.Kind() == reflect.Array && len(items) != into.Len() {
			return mismatch(value, p.Type)
		}
		if into.Kind() == reflect.Slice {
			into.Set(reflect.MakeSlice(p.Type, len(items), len(items)))
		}
		for i, item := range items {
			if err := elem.Decode(item, into.Index(i)); err != nil {
				return within(index(i), err)
			}
		}
		return nil
	}
}

func (p *Plan) forMap(made planner) {
	p.Kind = "object"
	keyType, elem := p.Type.Key(), made.plan(p.Type.Elem())
	p.Elem, p.Unfit = elem, elem.Unfit
	kind := keyType.Kind()
	isInteger := reflect.Int <= kind && kind <= reflect.Uintptr
	if kind != reflect.String && !isInteger && !has[encoding.TextMarshaler](keyType) {
		p.refuse(fmt.Errorf("JSON cannot hold a %v: its keys are neither strings nor integers", p.Type))
		return
	}
	p.encode = func(v reflect.Value, depth int) (any, error) {
		if depth > maxDepth {
			return nil, errTooDeep
		}
		object := make(map[string]any, v.Len())
		for entry := v.MapRange(); entry.Next(); {
			key, err := encodeKey(entry.Key())
			if err != nil {
				return nil, err
			}
			object[key], err = elem.encode(entry.Value(), depth+level)
			if err != nil {
				return nil, within("."+key, err)
			}
		}
		return object, nil
	}
	p.decode = func(value any, into reflect.Value) error {
		object, ok := value.(map[string]any)
		if !ok {
			return mismatch(value, p.Type)
		}
		into.Set(reflect.MakeMapWithSize(p.Type, len(object)))
		key, item := reflect.New(keyType).Elem(), reflect.New(elem.Type).Elem()
		for name, value := range object {
			key.SetZero()
			item.SetZero()
			err := decodeKey(name, key)
			if err == nil {
				err = elem.Decode(value, item)
			}
			if err != nil {
				return within("."+name, err)
			}
			into.SetMapIndex(key, item)
		}
		return nil
	}
}

func encodeKey(key reflect.Value) (string, error) {
	switch {
	case key.Kind() == reflect.String:
		return key.String(), events.CheckValue(key.String())
	case has[encoding.TextMarshaler](key.Type()):
		value, err := encodeText(key, 0)
		text, _ := value.(string)
		return text, err
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10), nil
	}
	return strconv.FormatUint(key.Uint(), 10), nil
}

func decodeKey(name string, key reflect.Value) error {
	switch {
	case key.Type().PkgPath() != "" && has[encoding.TextUnmarshaler](key.Type()):
		return decodeText(name, key)
	case key.Kind() == reflect.String:
		key.SetString(name)
		return nil
	}
	n, ok := new(big.Int).SetString(name, 10)
	if !ok {
		return mismatch(name, key.Type())
	}
	return For(key.Type()).Decode(events.Integer(n), key)
}

func (p *Plan) forPointer(made planner) {
	elem := made.plan(p.Type.Elem())
	p.Kind, p.Elem, p.Unfit = elem.Kind, elem, elem.Unfit
	p.encode = func(v reflect.Value, depth int) (any, error) {
		switch {
		case v.IsNil():
			return nil, nil
		case depth > maxDepth:
			return nil, errTooDeep
		}
		return elem.encode(v.Elem(), depth+1)
	}
	p.decode = func(value any, into reflect.Value) error {
		into.Set(reflect.New(elem.Type))
		return elem.decode(value, into.Elem())
	}
}

func (p *Plan) forInterface() {
	p.encode = func(v reflect.Value, depth int) (any, error) {
		if v.IsNil() {
			return nil, nil
		}
		return For(v.Elem().Type()).encode(v.Elem(), depth)
	}
	p.decode = func(value any, into reflect.Value) error {
		if p.Type.NumMethod() > 0 {
			return fmt.Errorf("JSON does not say which %v to make; use a concrete type", p.Type)
		}
		into.Set(reflect.ValueOf(Clone(value)))
		return nil
	}
}

// Clone returns a JSON value as a Go program gets it: it shares nothing that can
// be changed, and a number that a float64 would round is a [json.Number].
func Clone(value any) any {
	switch v := value.(type) {
	case *big.Int:
		return new(big.Int).Set(v)
	case events.Decimal:
		return json.Number(v.String())
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = Clone(item)
		}
		return items
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			object[key] = Clone(item)
		}
		return object
	}
	return value
}
