package events

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"unicode/utf8"
)

// OverwriteKey marks a write that bypasses its field's reducer:
// {"__overwrite__": value}.
const OverwriteKey = "__overwrite__"

var errForeignType = errors.New("not a JSON value")

// Overwrite wraps v so that it bypasses the reducer.
func Overwrite(v any) map[string]any { return map[string]any{OverwriteKey: v} }

// AsOverwrite unwraps a write made by [Overwrite]. It returns any other write as it is.
func AsOverwrite(write any) (value any, ok bool) {
	if object, isObject := write.(map[string]any); isObject && len(object) == 1 {
		value, ok = object[OverwriteKey]
		if ok {
			return value, true
		}
	}
	return write, false
}

// Integer returns n as a JSON value: an int64 where it fits.
func Integer(n *big.Int) any {
	if n.IsInt64() {
		return n.Int64()
	}
	return n
}

// Kind names a value's type as a graph file does: null, boolean, string,
// integer, number, list or object.
func Kind(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case int64, *big.Int:
		return "integer"
	case float64, Decimal:
		return "number"
	case []any:
		return "list"
	case map[string]any, Members:
		return "object"
	}
	return fmt.Sprintf("%T", v)
}

// CheckValue reports why v is not a JSON value within the limit on nesting.
func CheckValue(v any) error { return checkValue(v, MaxDepth) }

func checkValue(v any, depth int) error {
	switch v := v.(type) {
	case nil, bool, int64, *big.Int, Decimal:
		return nil
	case float64:
		return checkFloat(v)
	case string:
		return checkText(v)
	case []any:
		if depth == 0 {
			return errTooDeep
		}
		for _, item := range v {
			if err := checkValue(item, depth-1); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		if depth == 0 {
			return errTooDeep
		}
		for key, item := range v {
			if err := cmp.Or(checkText(key), checkValue(item, depth-1)); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("%w: %T", errForeignType, v)
}

func checkFloat(f float64) error {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Errorf("JSON cannot hold the number %v", f)
	}
	return nil
}

func checkText(s string) error {
	if !utf8.ValidString(s) {
		return fmt.Errorf("the text %.40q is not valid UTF-8", s)
	}
	return nil
}

// Equal reports whether two values have the same encoding, so 1 is not 1.0.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, ok := b.([]any)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.EqualFunc(a, b, Equal))
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case *big.Int:
		b, ok := b.(*big.Int)
		return ok && a.Cmp(b) == 0
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	}
	return a == b
}
