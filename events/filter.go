package events

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Filter is a list of conditions on a JSON object, all of which must hold. Searches of memory and of threads take one.
type Filter []Condition

// Condition compares the value at a path with an operand.
type Condition struct {
	Path     []string
	Operator string // $eq, $ne, $gt, $gte, $lt or $lte
	Operand  any
}

// CompileFilter reads a filter such as {"amount": {"$gt": 5}, "kind": "loan"}. An empty one gives nil.
func CompileFilter(source map[string]any) (Filter, error) {
	if len(source) == 0 {
		return nil, nil
	}
	if err := CheckValue(source); err != nil {
		return nil, fmt.Errorf("the filter is not JSON: %w", err)
	}
	return Filter(nil).with(nil, source)
}

// with adds what a part of the source asks of the field at path.
func (f Filter) with(path []string, source any) (_ Filter, err error) {
	object, _ := source.(map[string]any)
	if len(object) == 0 {
		return append(f, Condition{path, "$eq", source}), nil
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if strings.HasPrefix(name, "$") {
			c := Condition{path, name, object[name]}
			f, err = append(f, c), c.check()
		} else {
			f, err = f.with(append(slices.Clip(path), name), object[name])
		}
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (c Condition) check() error {
	switch c.Operator {
	case "$eq", "$ne":
		return nil
	case "$gt", "$gte", "$lt", "$lte":
		if _, ordered := compareOrdered(c.Operand, c.Operand); !ordered {
			return fmt.Errorf("the filter's %s on %q needs a number or a string, not %s",
				c.Operator, strings.Join(c.Path, "."), Kind(c.Operand))
		}
		return nil
	}
	return fmt.Errorf("the filter has the unknown operator %.40q; use $eq, $ne, $gt, $gte, $lt or $lte", c.Operator)
}

// Matches reports whether every condition holds of a value.
func (f Filter) Matches(value any) bool {
	return !slices.ContainsFunc(f, func(c Condition) bool { return !c.holds(value) })
}

// Reads reports whether the filter's answer can depend on a key of the outermost object.
func (f Filter) Reads(key string) bool {
	return slices.ContainsFunc(f, func(c Condition) bool {
		return len(c.Path) == 0 || c.Path[0] == key || strings.HasPrefix(c.Path[0], key+".")
	})
}

func (c Condition) holds(value any) bool {
	for _, name := range c.Path {
		value = fieldOf(value, name)
	}
	order, ordered := compareOrdered(value, c.Operand)
	switch c.Operator {
	case "$eq":
		return sameValue(value, c.Operand)
	case "$ne":
		return !sameValue(value, c.Operand)
	case "$gt":
		return ordered && order > 0
	case "$gte":
		return ordered && order >= 0
	case "$lt":
		return ordered && order < 0
	default:
		return ordered && order <= 0
	}
}

// fieldOf is null where there is none. A name that is not a key may be a dotted path.
func fieldOf(value any, name string) any {
	object, _ := value.(map[string]any)
	if found, ok := object[name]; ok || object == nil {
		return found
	}
	if outer, inner, dotted := strings.Cut(name, "."); dotted {
		return fieldOf(object[outer], inner)
	}
	return nil
}

func compareOrdered(a, b any) (order int, ordered bool) {
	if x, ok := a.(string); ok {
		y, ok := b.(string)
		return strings.Compare(x, y), ok
	}
	return CompareNumbers(a, b)
}

// sameValue is equality of JSON values, in which 1 is 1.0.
func sameValue(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameValue)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameValue)
	}
	if order, ordered := compareOrdered(a, b); ordered {
		return order == 0
	}
	return a == b
}
