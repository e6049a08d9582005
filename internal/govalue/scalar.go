package govalue

import (
	"math"
	"math/big"
	"reflect"
	"strconv"

	"github.com/foldgraph/foldgraph/events"
)

func (p *Plan) forString() {
	p.Kind = "string"
	p.encode = func(v reflect.Value, _ int) (any, error) { return checked(v.String()) }
	p.decode = func(value any, into reflect.Value) error {
		text, ok := value.(string)
		if !ok {
			return mismatch(value, p.Type)
		}
		into.SetString(text)
		return nil
	}
}

func (p *Plan) forBool() {
	p.Kind = "boolean"
	p.encode = func(v reflect.Value, _ int) (any, error) { return v.Bool(), nil }
	p.decode = func(value any, into reflect.Value) error {
		truth, ok := value.(bool)
		if !ok {
			return mismatch(value, p.Type)
		}
		into.SetBool(truth)
		return nil
	}
}

func (p *Plan) forInteger() {
	p.Kind = "integer"
	p.encode = func(v reflect.Value, _ int) (any, error) {
		switch {
		case v.CanInt():
			return v.Int(), nil
		case v.Uint() <= math.MaxInt64:
			return int64(v.Uint()), nil
		}
		return new(big.Int).SetUint64(v.Uint()), nil
	}
	p.decode = func(value any, into reflect.Value) error {
		if n, ok := value.(int64); ok && into.CanInt() && !into.OverflowInt(n) {
			into.SetInt(n)
			return nil
		}
		switch n := events.WholeNumber(value); {
		case n != nil && into.CanInt() && n.IsInt64() && !into.OverflowInt(n.Int64()):
			into.SetInt(n.Int64())
		case n != nil && into.CanUint() && n.IsUint64() && !into.OverflowUint(n.Uint64()):
			into.SetUint(n.Uint64())
		default:
			return mismatch(value, p.Type)
		}
		return nil
	}
}

func decodeBig(value any, into reflect.Value) error {
	n := events.WholeNumber(value)
	if n == nil {
		return mismatch(value, bigType)
	}
	as[*big.Int](into).Set(n)
	return nil
}

func (p *Plan) forFloat() {
	p.Kind = "number"
	p.encode = func(v reflect.Value, _ int) (any, error) {
		f := v.Float()
		if v.Kind() == reflect.Float32 { // so that 0.1 stays 0.1
			f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64)
		}
		return checked(f)
	}
	p.decode = func(value any, into reflect.Value) error {
		f := math.Inf(1)
		switch v := value.(type) {
		case float64:
			f = v
		case events.Decimal:
			f = v.Float()
		case int64:
			f = float64(v)
		case *big.Int:
			f, _ = v.Float64()
		}
		if into.SetFloat(f); math.IsInf(into.Float(), 0) {
			return mismatch(value, p.Type)
		}
		return nil
	}
}

// forNumberText is for json.Number.
func (p *Plan) forNumberText() {
	p.Kind = "number"
	p.encode = func(v reflect.Value, _ int) (any, error) {
		if v.String() == "" {
			return int64(0), nil
		}
		if value, err := events.ParseValue([]byte(v.String())); err == nil && events.IsNumber(value) {
			return value, nil
		}
		return nil, mismatch(v.String(), p.Type)
	}
	p.decode = func(value any, into reflect.Value) error {
		if !events.IsNumber(value) {
			return mismatch(value, p.Type)
		}
		text, err := events.AppendValue(nil, value)
		into.SetString(string(text))
		return err
	}
}
