package memory

import (
	"maps"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// filter is a list of conditions, all of which must hold.
type filter []condition

type condition struct {
	path     []string
	operator string
	operand  any
}

func compileFilter(source map[string]any) (filter, error) {
	if len(source) == 0 {
		return nil, nil
	}
	value, err := jsonValue(source)
	if err != nil {
		return nil, refusal.WrongCall("the filter is not JSON: %w", err)
	}
	return filter(nil).with(nil, value)
}

// with adds what a part of the source asks of the field at path.
func (f filter) with(path []string, source any) (_ filter, err error) {
	object, _ := source.(map[string]any)
	if len(object) == 0 {
		return append(f, condition{path, "$eq", source}), nil
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if strings.HasPrefix(name, "$") {
			c := condition{path, name, object[name]}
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

func (c condition) check() error {
	switch c.operator {
	case "$eq", "$ne":
		return nil
	case "$gt", "$gte", "$lt", "$lte":
		if _, ordered := compare(c.operand, c.operand); !ordered {
			return refusal.WrongCall("the filter's %s on %q needs a number or a string, not %s",
				c.operator, strings.Join(c.path, "."), events.Kind(c.operand))
		}
		return nil
	}
	return refusal.WrongCall("the filter has the unknown operator %.40q; use $eq, $ne, $gt, $gte, $lt or $lte",
		c.operator)
}

func (f filter) matches(value any) bool {
	return !slices.ContainsFunc(f, func(c condition) bool { return !c.holds(value) })
}

func (c condition) holds(value any) bool {
	for _, name := range c.path {
		value = field(value, name)
	}
	order, ordered := compare(value, c.operand)
	switch c.operator {
	case "$eq":
		return same(value, c.operand)
	case "$ne":
		return !same(value, c.operand)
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

// field is null where there is none. A name that is not a key may be a dotted path.
func field(value any, name string) any {
	object, _ := value.(map[string]any)
	if found, ok := object[name]; ok || object == nil {
		return found
	}
	if outer, inner, dotted := strings.Cut(name, "."); dotted {
		return field(object[outer], inner)
	}
	return nil
}

func compare(a, b any) (order int, ordered bool) {
	if x, ok := a.(string); ok {
		y, ok := b.(string)
		return strings.Compare(x, y), ok
	}
	return events.CompareNumbers(a, b)
}

// same is equality of JSON values, in which 1 is 1.0.
func same(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, same)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, same)
	}
	if order, ordered := compare(a, b); ordered {
		return order == 0
	}
	return a == b
}
