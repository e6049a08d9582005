package fold

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// reduce applies one write that fits the field. old is nil if the field is absent.
func (s *state) reduce(field *graph.Field, old content, write any) (content, error) {
	if field.Reducer == graph.Messages && !s.format1 {
		if kept, clears := afterRemoveAll(write.([]any)); clears {
			old, write = holdMessages(nil), kept
		}
	}
	if growing, ok := old.(collection); ok {
		return growing.add(write)
	}
	v := write
	if old != nil {
		var err error
		v, err = combine(field, old.value(), write)
		if err != nil {
			return nil, err
		}
	}
	if err := fitsField(field, v); err != nil {
		return nil, fmt.Errorf("its result does not fit: %w", err)
	}
	return hold(field, v), nil
}

func combine(field *graph.Field, old, write any) (any, error) {
	switch field.Reducer {
	case graph.Sum:
		if field.Type == "integer" {
			old, write = asInteger(old), asInteger(write)
		}
		return add(old, write)
	case graph.Max, graph.Min:
		order, err := compare(write, old)
		if order != 0 && (order > 0) == (field.Reducer == graph.Max) {
			return write, err
		}
		return old, err
	case graph.Scripted, graph.GoReducer:
		if field.Reduce == nil {
			return nil, errors.New("it is a Go function, which this process lacks")
		}
		return field.Reduce(old, write)
	}
	return write, nil
}

func add(a, b any) (any, error) {
	x, xSmall := a.(int64)
	y, ySmall := b.(int64)
	if sum := x + y; xSmall && ySmall && (sum > x) == (y > 0) {
		return sum, nil
	}
	if x, y := bigInteger(a), bigInteger(b); x != nil && y != nil {
		return events.Integer(new(big.Int).Add(x, y)), nil
	}
	sum := float(a) + float(b)
	if math.IsInf(sum, 0) || math.IsNaN(sum) {
		return nil, errors.New("the sum is beyond a 64-bit float")
	}
	return sum, nil
}

// asInteger keeps a sum exact after a write such as 2.0, which fits an integer field.
func asInteger(v any) any {
	if events.Kind(v) == "integer" {
		return v
	}
	return events.Integer(events.WholeNumber(v))
}

func bigInteger(v any) *big.Int {
	if small, ok := v.(int64); ok {
		return big.NewInt(small)
	}
	n, _ := v.(*big.Int)
	return n
}

func float(v any) float64 {
	if f, ok := events.Rounded(v).(float64); ok {
		return f
	}
	f, _ := bigInteger(v).Float64()
	return f
}

// compare orders numbers, strings, booleans and lists of them, as Python does.
func compare(a, b any) (int, error) {
	if order, ok := events.CompareNumbers(a, b); ok {
		return order, nil
	}
	if events.Kind(a) == events.Kind(b) {
		switch a := a.(type) {
		case string:
			return cmp.Compare(a, b.(string)), nil
		case bool:
			return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)), nil
		case []any:
			b := b.([]any)
			for i := range min(len(a), len(b)) {
				if events.Equal(a[i], b[i]) {
					continue
				}
				if order, err := compare(a[i], b[i]); order != 0 || err != nil {
					return order, err
				}
			}
			return cmp.Compare(len(a), len(b)), nil
		}
	}
	return 0, fmt.Errorf("%s cannot be compared with %s", describe(a), describe(b))
}

// identity is the same text for the values that the union and messages reducers
// take for one. Here 1 equals 1.0.
func identity(v any) string {
	text, _ := events.AppendValue(nil, inOneSpelling(v)) // stored values always encode
	return string(text)
}

func inOneSpelling(v any) any {
	switch v := v.(type) {
	case float64:
		if n := events.WholeNumber(v); n != nil {
			return n
		}
	case events.Decimal:
		if n := v.Int(); n != nil {
			return n
		}
		return v.Normalized()
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = inOneSpelling(item)
		}
		return items
	case map[string]any:
		keys := make(map[string]any, len(v))
		for key, item := range v {
			keys[key] = inOneSpelling(item)
		}
		return keys
	}
	return v
}
